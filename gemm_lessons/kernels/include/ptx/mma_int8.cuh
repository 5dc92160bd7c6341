// The integer mma. Its registers are laid out as the 16-bit one's, with four values in each.
#pragma once

#include "ptx/mma.cuh"

// acc += a * b, where a is 16 x 32 and b is 32 x 8.
__device__ inline void mma_m16n8k32(int* acc, const Operand& a, const uint32* b) {
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
