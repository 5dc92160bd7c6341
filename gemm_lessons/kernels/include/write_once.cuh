// A result that this kernel will not read need not linger in the L2. Include this before any code
// that stores to a Matrix<Out>, and its whole chunks become streaming stores.
#pragma once

#include "config.cuh"  // Out
#include "matrix.cuh"

constexpr int OUT_CHUNK = sizeof(uint4) / sizeof(Out);

template <>
template <>
__device__ inline void Matrix<Out>::store(int row, int col, Vector<Out, OUT_CHUNK> chunk) const {
  if (aligned<OUT_CHUNK>() && holds(row, col, 1, OUT_CHUNK)) {
    __stcs(reinterpret_cast<uint4*>(at(row, col)), reinterpret_cast<uint4&>(chunk));
  } else {
#pragma unroll
    for (int i = 0; i < OUT_CHUNK; ++i) {
      store(row, col + i, chunk.values[i]);
    }
  }
}
