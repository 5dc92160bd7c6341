// mma.sp: an mma whose first operand keeps only two of every four elements.
#pragma once

#include "ptx/mma.cuh"

// acc += a * b, where b is 32 x 8, and a is 16 x 32 before its zeros are left out. The four lanes
// that share a row hold the metadata of two such instructions, and HALF says which this is.
template <typename T, int HALF>
__device__ inline void mma_sparse(float* acc, const Operand& a, const Operand& b, uint32 metadata) {
#define MMA(TYPE)                                                                                 \
  asm volatile("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32." TYPE "." TYPE ".f32" \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3},"       \
               " %12, %13;"                                                                       \
               : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]),     \
                 "r"(b[3]), "r"(metadata), "n"(HALF))
  if constexpr (IS_BF16<T>) {
    MMA("bf16");
  } else {
    MMA("f16");
  }
#undef MMA
}
