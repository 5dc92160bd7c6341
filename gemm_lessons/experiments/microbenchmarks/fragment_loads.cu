// Each warp loads operands of mma from a tile, by ldmatrix or by plain loads, and that is all.
#include "config.cuh"  // LDMATRIX, TRANSPOSE, SWIZZLE, ITERATIONS
#include "ptx/mma.cuh"

constexpr int ROWS = 128;
constexpr int COLS = 64;
using Tile = uint16[ROWS][COLS];

__device__ inline uint16* at(Tile& tile, int row, int col) {
  return SWIZZLE ? swizzled(tile, row, col) : &tile[row][col];
}

// Both ways give each lane the same values.
__device__ inline void load(Operand& operand, Tile& tile, int top, int left, int lane) {
  if constexpr (LDMATRIX) {
    const uint16* row = at(tile, lane % 16, left + lane / 16 * 8) + top * COLS;
    TRANSPOSE ? ldmatrix_trans(operand, row) : ldmatrix(operand, row);
  } else {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const int row = quarter % 2 * 8;
      const int col = left + quarter / 2 * 8;
      if constexpr (TRANSPOSE) {  // a register's two values lie in different rows
        const uint32 low = at(tile, row + lane % 4 * 2, col + lane / 4)[top * COLS];
        const uint32 high = at(tile, row + lane % 4 * 2 + 1, col + lane / 4)[top * COLS];
        operand[quarter] = __byte_perm(low, high, 0x5410);
      } else {
        const uint16* pair = at(tile, row + lane / 4, col + lane % 4 * 2) + top * COLS;
        operand[quarter] = *reinterpret_cast<const uint32*>(pair);
      }
    }
  }
}

// An iteration is 16 fragments: half of the tile.
extern "C" __global__ void fragment_loads_kernel(int64* cycles, uint32* sink) {
  __shared__ __align__(128) Tile tile;
  for (int i = threadIdx.x; i < ROWS * COLS; i += blockDim.x) {
    *at(tile, i / COLS, i % COLS) = i * i / 7;
  }

  __syncthreads();
  const int64 start = clock64();
  uint32 totals[2] = {};
#pragma unroll 1
  for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      Operand operand;
      load(operand, tile, (iteration % 2 * 4 + i / 4) * FRAGMENT, i % 4 * FRAGMENT,
           threadIdx.x % WARP_SIZE);
      totals[0] += operand[0] + operand[1];
      totals[1] += operand[2] + operand[3];
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    cycles[0] = clock64() - start;
  }
  sink[threadIdx.x] = totals[0] ^ totals[1];
}
