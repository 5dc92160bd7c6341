// The node that reduces each row of the result to one number. A row crosses many warps and blocks,
// so each warp leaves its part in a workspace, and the last block to finish combines them.
#pragma once

#include "config.cuh"  // WARP_N
#include "epilogue/nodes.cuh"

namespace nodes {

template <typename T, auto COMBINE>
struct RowReduction {
  T* result;
  int64 stride;
  float* parts;  // a vector of `rows` for every WARP_N columns
  int rows;
  int cols;

  __device__ float* part(int row, int col) const {
    return parts + col / WARP_N * int64(rows) + row;
  }

  // The whole warp calls this together, with neighbouring lanes along a row.
  template <int WIDTH>
  __device__ void reduce(Values<WIDTH> x, int row, int col) const {
    float total = COMBINE == add ? 0.0f : __logf(0.0f);  // what changes nothing: 0 or -infinity
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      total = col + i < cols ? COMBINE(total, x.values[i]) : total;
    }
#pragma unroll
    for (int distance = 1; distance < WARP_N / WIDTH; distance *= 2) {
      total = COMBINE(total, __shfl_xor_sync(ALL_LANES, total, distance));
    }
    if (col % WARP_N == 0 && row < rows && col < cols) {
      *part(row, col) = total;
    }
  }

  __device__ void finish(int row) const {
    float total = __ldcg(part(row, 0));  // an L1 may be stale
    for (int col = WARP_N; col < cols; col += WARP_N) {
      total = COMBINE(total, __ldcg(part(row, col)));
    }
    result[row * stride] = T(total);
  }
};

}  // namespace nodes
