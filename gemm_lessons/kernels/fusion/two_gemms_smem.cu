// The block's rows of `hidden` go to shared memory, where every warp can read all of them. So the
// warps may lie side by side, and `hidden` may be wider than one warp's registers could hold.
#include "config.cuh"  // In, Out, BLOCK_M/N/K
#include "mainloop/block_tile.cuh"

constexpr int K_TILES = BLOCK_N / BLOCK_K;  // of the second GEMM's mainloop

using HiddenTile = SharedTile<BLOCK_M, BLOCK_N>;

struct Memory {
  Shared shared;
  HiddenTile hidden;
};

// The warp finishes and rounds its accumulators, and puts them in the tile.
__device__ inline void store_hidden(HiddenTile& hidden, const Accumulator& acc,
                                    const nodes::HiddenTree& first, int tile_row, int width) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int i = 0; i < DOWN * ACROSS; ++i) {
#pragma unroll
    for (int value = 0; value < FRAGMENT_VALUES; value += 2) {
      const int row = warp_corner().row + i / ACROSS * FRAGMENT + fragment_row(lane, value);
      const int col = warp_corner().col + i % ACROSS * FRAGMENT + fragment_col(lane, value);
      const float* own = &acc[i / ACROSS][i % ACROSS][value];
      const auto [x, y] = first.visit<2>({own[0], own[1]}, tile_row + row, col).values;
      const uint32 pair = pack<In>(col < width ? x : 0.0f, col + 1 < width ? y : 0.0f);
      *reinterpret_cast<uint32*>(hidden.at(row, col)) = pair;
    }
  }
}

// The second GEMM's mainloop. Its a is already here, so only b1 passes through two of the stages.
__device__ inline void multiply_hidden(Shared& shared, Accumulator& acc, HiddenTile& hidden,
                                       Matrix<In> b1, int tile_col) {
  const int lane = threadIdx.x % WARP_SIZE;
  copy_tile<THREADS>(shared.stages[0].b, b1, tile_col, 0);
  cp_async_commit();
#pragma unroll 1
  for (int k_tile = 0; k_tile < K_TILES; ++k_tile) {
    cp_async_wait<0>();
    __syncthreads();  // this stage and `hidden` are full, and no one still reads the other stage
    if (k_tile + 1 < K_TILES) {
      copy_tile<THREADS>(shared.stages[(k_tile + 1) % 2].b, b1, tile_col, (k_tile + 1) * BLOCK_K);
      cp_async_commit();
    }
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += FRAGMENT) {
      Operands operands;
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
        load_a(operands.a[i], hidden, warp_corner().row + i * FRAGMENT, k_tile * BLOCK_K + k, lane);
      }
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        const int col = warp_corner().col + j * FRAGMENT;
        load_b<true>(operands.b[j], shared.stages[k_tile % 2].b, col, k, lane);
      }
      operands.multiply(acc);
    }
  }
  __syncthreads();  // the stages may be reused
}

// a is M x K and out is M x N1. b0 and b1 are given transposed, as N x K and N1 x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    two_gemms_smem_kernel(Matrix<In> a, Matrix<In> b0, Matrix<In> b1, Matrix<Out> out,
                          nodes::HiddenTree first, Epilogue second) {
  extern __shared__ __align__(128) char shared_bytes[];
  auto& [shared, hidden] = *reinterpret_cast<Memory*>(shared_bytes);
  const int tile_row = blockIdx.x * BLOCK_M;

  Accumulator acc = {};
  multiply_tile(shared, acc, a, b0, {tile_row, 0}, 0, a.cols);
  store_hidden(hidden, acc, first, tile_row, b0.rows);

  for (int tile_col = 0; tile_col < out.cols; tile_col += BLOCK_N) {
    Accumulator out_acc = {};
    multiply_hidden(shared, out_acc, hidden, b1, tile_col);
    store_tile(shared, out_acc, out, second, {tile_row, tile_col});
    __syncthreads();  // the stages may be filled again
  }
}
