// WMMA, CUDA's own C++ interface to the Tensor Cores: its fragment types, and their stores.
#pragma once

#include <mma.h>

#include "epilogue/epilogue.cuh"
#include "tile/fragment.cuh"
#include "tile/matrix.cuh"

using namespace nvcuda::wmma;

// What the Tensor Cores multiply. For floats that is TF32, with 10 of their 23 fraction bits.
template <typename T>
struct Multiplied {
  using Type = T;
};
#if __CUDA_ARCH__ >= 800
template <>
struct Multiplied<float> {
  using Type = precision::tf32;
};
#endif

constexpr int WMMA_ALIGNMENT = 32;
constexpr int WMMA_K = 32 / sizeof(In);  // a fragment is 32 bytes deep

using AFragment = fragment<matrix_a, FRAGMENT, FRAGMENT, WMMA_K, Multiplied<In>::Type, row_major>;
using BFragment = fragment<matrix_b, FRAGMENT, FRAGMENT, WMMA_K, Multiplied<In>::Type, col_major>;
template <typename Acc>
using AccFragment = fragment<accumulator, FRAGMENT, FRAGMENT, WMMA_K, Acc>;

// Left to themselves, the Tensor Cores would cut a float's extra bits off and not round them.
template <typename T, int WIDTH>
__device__ inline Vector<T, WIDTH> rounded_for_wmma(Vector<T, WIDTH> vector) {
  if constexpr (sizeof(T) == sizeof(float)) {
    for (T& value : vector.values) {
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(reinterpret_cast<uint32&>(value)) : "f"(value));
    }
  }
  return vector;
}

template <typename Acc, int DOWN, int ACROSS>
__device__ inline void clear(AccFragment<Acc> (&acc)[DOWN][ACROSS]) {
#pragma unroll
  for (int i = 0; i < DOWN * ACROSS; ++i) {
    fill_fragment(acc[i / ACROSS][i % ACROSS], Acc(0.0f));
  }
}

// WMMA does not say which lane holds which value, but the epilogue and the edges need to know. So
// each fragment is laid out in the warp's own `scratch`, from which two lanes take each row.
template <typename Acc, int DOWN, int ACROSS>
__device__ inline void store_accumulators(AccFragment<Acc> (&acc)[DOWN][ACROSS],
                                          Acc (&scratch)[FRAGMENT][FRAGMENT], Matrix<Out> out,
                                          const Epilogue& epilogue, int top, int left) {
  constexpr int WIDTH = FRAGMENT / 2;
  const int lane_row = threadIdx.x % WARP_SIZE / 2;
  const int lane_col = threadIdx.x % 2 * WIDTH;
#pragma unroll
  for (int i = 0; i < DOWN * ACROSS; ++i) {
    store_matrix_sync(&scratch[0][0], acc[i / ACROSS][i % ACROSS], FRAGMENT, mem_row_major);
    __syncwarp();
    const auto own = *reinterpret_cast<Vector<Acc, WIDTH>*>(&scratch[lane_row][lane_col]);
    const int row = top + i / ACROSS * FRAGMENT + lane_row;
    const int col = left + i % ACROSS * FRAGMENT + lane_col;
    out.store(row, col, epilogue.vector<WIDTH>(own.values, row, col));
    __syncwarp();
  }
}
