// A fragment is a 16 x 16 piece of the result, spread over a warp with 8 values in each lane.
#pragma once

#include "common.cuh"
#include "tile/swizzle.cuh"

constexpr int FRAGMENT = 16;
constexpr int FRAGMENT_VALUES = FRAGMENT * FRAGMENT / WARP_SIZE;

// Where a lane's value `i` lies. A fragment is four 8 x 8 quarters, taken down and then across.
// In each quarter four lanes share a row, and each of them holds two neighbouring values.
__device__ constexpr int fragment_row(int lane, int i) {
  return lane / 4 + i / 2 % 2 * 8;
}

__device__ constexpr int fragment_col(int lane, int i) {
  return lane % 4 * 2 + i % 2 + i / 4 * 8;
}

// Writes four 8 x 8 matrices of 16-bit values. Lane l names the place of row l % 8 of matrix l / 8.
__device__ inline void stmatrix(void* row, const uint32 (&pairs)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(shared_address(row)), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]),
                 "r"(pairs[3])
               : "memory");
}

// Rounds two values to a 16-bit type and packs them into one register.
template <typename T>
__device__ inline uint32 pack(float low, float high) {
  uint32 pair;
  if constexpr (IS_BF16<T>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

// The whole warp writes a fragment into a swizzled tile, starting at column `col`.
template <typename T, int COLS>
__device__ inline void store_fragment(T (*tile)[COLS], int col, int lane,
                                      const float (&values)[FRAGMENT_VALUES]) {
  if constexpr (sizeof(T) == 2) {
    const uint32 pairs[] = {pack<T>(values[0], values[1]), pack<T>(values[2], values[3]),
                            pack<T>(values[4], values[5]), pack<T>(values[6], values[7])};
    stmatrix(swizzled(tile, lane % FRAGMENT, col + lane / FRAGMENT * 8), pairs);
  } else {  // stmatrix has no 32-bit form
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
      T* pair = swizzled(tile, fragment_row(lane, i), col + fragment_col(lane, i));
      *reinterpret_cast<float2*>(pair) = make_float2(values[i], values[i + 1]);
    }
  }
}
