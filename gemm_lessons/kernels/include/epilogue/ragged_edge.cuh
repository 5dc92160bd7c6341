// A TMA store stops at the end of a row only to the nearest 16-byte chunk. Where a row ends in
// mid-chunk it would overwrite whatever comes next, so that box goes out by ordinary stores.
#pragma once

#include "common.cuh"
#include "tile/swizzle.cuh"

template <typename T>
struct RaggedEdge {
  T* data;
  int64 stride;
  int64 rows;
  int64 cols;

  // Whether a box that ends at column `end` holds such a chunk.
  __device__ bool crosses(int end) const {
    return end > int(cols) && cols * sizeof(T) % CHUNK_BYTES != 0;
  }

  // The whole warp stores the part of a swizzled box that lies inside the matrix.
  template <int ROWS, int COLS>
  __device__ void store(int row, int col, T (&box)[ROWS][COLS], int lane) const {
#pragma unroll 1
    for (int i = lane; i < ROWS * COLS; i += WARP_SIZE) {
      const int r = i / COLS;
      const int c = i % COLS;
      if (row + r < rows && col + c < cols) {
        data[(row + r) * stride + col + c] = *swizzled(box, r, c);
      }
    }
  }
};
