// The TMA store of persistent.cu, for results of any type, integers included.
#pragma once

#include "config.cuh"  // Out, BLOCK_N
#include "epilogue/ragged_edge.cuh"
#include "epilogue/requantize.cuh"
#include "ptx/tma.cuh"
#include "scheduler/tile_order.cuh"
#include "tile/fragment.cuh"
#include "tile/tile_share.cuh"

constexpr int STORE_N = SWIZZLE_BYTES / sizeof(Out);  // the columns of one TMA store
constexpr int STORE_BUFFERS = 2;                      // one fills while the other is being stored
using StoreBuffers = Out[STORE_BUFFERS][FRAGMENT][STORE_N];  // of one warp; swizzled

// The whole warp writes a fragment into a swizzled box, starting at column `col`.
template <typename T>
__device__ inline void store_pairs(T (*box)[STORE_N], int col, int lane,
                                   const Vector<T, 2> (&pairs)[4]) {
  if constexpr (sizeof(T) == 2) {
    const uint32 words[] = {bit_cast<uint32>(pairs[0]), bit_cast<uint32>(pairs[1]),
                            bit_cast<uint32>(pairs[2]), bit_cast<uint32>(pairs[3])};
    stmatrix(swizzled(box, lane % FRAGMENT, col + lane / FRAGMENT * 8), words);
  } else {  // stmatrix has no other form
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
      T* place = swizzled(box, fragment_row(lane, i), col + fragment_col(lane, i));
      *reinterpret_cast<Vector<T, 2>*>(place) = pairs[i / 2];
    }
  }
}

// A warp stores its own 16 rows through its own buffers, and so waits for no other warp.
template <typename Accumulator>
__device__ inline void store_by_tma(const Accumulator& acc, StoreBuffers& buffers,
                                    const TensorMap& out, const RaggedEdge<Out>& edge,
                                    const Epilogue& epilogue, Tile corner, int lane) {
  constexpr int FRAGMENTS = STORE_N / FRAGMENT;  // in a box
  constexpr int PAIRS = FRAGMENT_VALUES / 2;
  constexpr int IN_FLIGHT = BLOCK_N == STORE_N ? 0 : STORE_BUFFERS - 1;  // a lone box: one buffer
  const int row = corner.row;
#pragma unroll
  for (int box = 0; box < BLOCK_N; box += STORE_N) {
    Vector<Out, 2> pairs[FRAGMENTS][PAIRS];  // all before any store, so that a scale is loaded once
#pragma unroll
    for (int i = 0; i < FRAGMENTS * FRAGMENT_VALUES; i += 2) {
      const int col =
          box + i / FRAGMENT_VALUES * FRAGMENT + fragment_col(lane, i % FRAGMENT_VALUES);
      pairs[i / FRAGMENT_VALUES][i / 2 % PAIRS] =
          round_pair(epilogue, &acc[box / 2 + i], row + fragment_row(lane, i), corner.col + col);
    }
    auto& buffer = buffers[box / STORE_N % STORE_BUFFERS];
    tma_store_wait<IN_FLIGHT>();  // lane 0's last store from this buffer has read it
    __syncwarp();
#pragma unroll
    for (int j = 0; j < FRAGMENTS; ++j) {
      store_pairs(buffer, j * FRAGMENT, lane, pairs[j]);
    }
    fence_proxy_async();
    __syncwarp();
    if (edge.crosses(corner.col + box + STORE_N)) {
      edge.store(row, corner.col + box, buffer, lane);
    } else if (lane == 0) {
      tma_store(out, row, corner.col + box, buffer);
    }
    tma_store_commit();
  }
}
