// mma: a warp multiplies operands that are spread over its lanes' registers in a documented way.
// ldmatrix: a warp loads such operands from shared memory.
#pragma once

#include "common.cuh"
#include "tile/fragment.cuh"

// A 16 x 16 operand. Each register holds two neighbours from one 8 x 8 quarter.
using Operand = uint32[4];

// Reads four 8 x 8 matrices of 16-bit values. Lane l names the place of row l % 8 of matrix l / 8.
__device__ inline void ldmatrix(Operand& quarters, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(quarters[0]), "=r"(quarters[1]), "=r"(quarters[2]), "=r"(quarters[3])
               : "r"(shared_address(row))
               : "memory");
}

// The same, but each matrix is transposed on its way.
__device__ inline void ldmatrix_trans(Operand& quarters, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(quarters[0]), "=r"(quarters[1]), "=r"(quarters[2]), "=r"(quarters[3])
               : "r"(shared_address(row))
               : "memory");
}

// acc += a * b, where a is 16 x 16, b is 16 x 8, and each lane holds four of the 16 x 8 results.
template <typename T>
__device__ inline void mma_m16n8k16(float* acc, const Operand& a, const uint32* b) {
#define MMA(TYPE)                                                                 \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32"      \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (IS_BF16<T>) {
    MMA("bf16");
  } else {
    MMA("f16");
  }
#undef MMA
}

// Loads rows `row` and on, at `k`. mma wants a's quarters down and then across.
template <typename SharedTile>
__device__ inline void load_a(Operand& a, SharedTile& tile, int row, int k, int lane) {
  ldmatrix(a, tile.at(row + lane % 16, k + lane / 16 * 8));
}

// Loads columns `col` and on, at `k`. mma wants b's quarters along K and then along N.
template <bool TRANSPOSED, typename SharedTile>
__device__ inline void load_b(Operand& b, SharedTile& tile, int col, int k, int lane) {
  if constexpr (TRANSPOSED) {  // the tile is K-major, as a register's two values are
    ldmatrix(b, tile.at(col + lane % 8 + lane / 16 * 8, k + lane / 8 % 2 * 8));
  } else {
    ldmatrix_trans(b, tile.at(k + lane % 16, col + lane / 16 * 8));
  }
}

// acc += a * b for whole fragments: one mma for b's left half and one for its right.
template <typename T>
__device__ inline void multiply_fragments(float (&acc)[FRAGMENT_VALUES], const Operand& a,
                                          const Operand& b) {
  mma_m16n8k16<T>(&acc[0], a, &b[0]);
  mma_m16n8k16<T>(&acc[4], a, &b[2]);
}
