// A warp's 16 rows of a finished tile, which wait in registers and leave a box at a time.
#pragma once

#include "config.cuh"  // Out, BLOCK_N
#include "epilogue/epilogue.cuh"
#include "tile/fragment.cuh"
#include "scheduler/tile_order.cuh"

constexpr int BOX_N = SWIZZLE_BYTES / sizeof(Out);
constexpr int BOXES = ceil_div(BLOCK_N, BOX_N);
using Box = Out[FRAGMENT][BOX_N];  // swizzled

constexpr int OUT_CHUNK = CHUNK_BYTES / sizeof(Out);

__device__ inline bool has_whole_chunks(Matrix<Out> out) {
  return out.aligned<OUT_CHUNK>() && out.cols % OUT_CHUNK == 0;
}

// The warp copies the first `width` columns of a box to `out`, whose rows may start anywhere.
__device__ inline void copy_out(Box& box, Matrix<Out> out, Tile corner, int width, int lane) {
  constexpr int ACROSS = BOX_N / OUT_CHUNK;
  constexpr int DOWN = WARP_SIZE / ACROSS;
  if (has_whole_chunks(out)) {
    const int row = lane / ACROSS;
    const int col = lane % ACROSS * OUT_CHUNK;
    if (col < width && out.holds(corner.row + row, corner.col + col)) {
      uint4 chunks[FRAGMENT / DOWN];  // all are loaded first, so that no store waits for its own
#pragma unroll
      for (int pass = 0; pass < FRAGMENT / DOWN; ++pass) {
        chunks[pass] = *reinterpret_cast<uint4*>(swizzled(box, row + pass * DOWN, col));
      }
      Out* to = out.at(corner.row + row, corner.col + col);
#pragma unroll
      for (int pass = 0; pass < FRAGMENT / DOWN; ++pass, to += DOWN * out.stride) {
        if (corner.row + row + pass * DOWN < out.rows) {
          *reinterpret_cast<uint4*>(to) = chunks[pass];
        }
      }
    }
  } else {  // neighbouring lanes take neighbouring elements, so that they still fill sectors
#pragma unroll 4
    for (int row = 0; row < FRAGMENT; ++row) {
#pragma unroll
      for (int first = 0; first < width; first += WARP_SIZE) {
        if (const int col = first + lane; col < width) {
          out.store(corner.row + row, corner.col + col, *swizzled(box, row, col));
        }
      }
    }
  }
}

// They wait as accumulators, so that the epilogue waits too. If there is no room for that they are
// ROUNDED: the epilogue runs at once, and its 16-bit results take half as many registers.
template <bool ROUNDED>
struct FinishedRows {
  using Accumulator = float[BLOCK_N / FRAGMENT * FRAGMENT_VALUES];
  Accumulator held;
  uint32 pairs[BLOCK_N / FRAGMENT][FRAGMENT_VALUES / 2];
  Tile corner;

  __device__ void take(const Accumulator& acc, const Epilogue& epilogue, Tile at, int lane) {
    corner = at;
#pragma unroll
    for (int i = 0; i < BLOCK_N / FRAGMENT * FRAGMENT_VALUES; ++i) {
      held[i] = acc[i];
    }
#pragma unroll
    for (int fragment = 0; ROUNDED && fragment < BLOCK_N / FRAGMENT; ++fragment) {
      const auto [values] = finish(fragment, epilogue, lane);
#pragma unroll
      for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
        pairs[fragment][i / 2] = pack<Out>(values[i], values[i + 1]);
      }
    }
  }

  __device__ void store(int index, Box& box, Matrix<Out> out, const Epilogue& epilogue,
                        int lane) const {
    const int left = index * BOX_N;
    const int width = min(BOX_N, BLOCK_N - left);
#pragma unroll
    for (int col = 0; col < width; col += FRAGMENT) {
      const int fragment = (left + col) / FRAGMENT;
      if constexpr (ROUNDED) {
        stmatrix(swizzled(box, lane % FRAGMENT, col + lane / FRAGMENT * 8), pairs[fragment]);
      } else {
        store_fragment(box, col, lane, finish(fragment, epilogue, lane).values);
      }
    }
    __syncwarp();
    copy_out(box, out, {corner.row, corner.col + left}, width, lane);
    __syncwarp();
  }

  // This lane's part of one fragment, after the epilogue.
  __device__ auto finish(int fragment, const Epilogue& epilogue, int lane) const {
    Vector<float, FRAGMENT_VALUES> result;
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
      const float* own = &held[fragment * FRAGMENT_VALUES + i];
      const int col = corner.col + fragment * FRAGMENT + fragment_col(lane, i);
      const auto pair =
          epilogue.visit<2>({own[0], own[1]}, corner.row + fragment_row(lane, i), col);
      result.values[i] = pair.values[0];
      result.values[i + 1] = pair.values[1];
    }
    return result;
  }
};

// The warp stores its rows at once.
__device__ inline void store_rows(const FinishedRows<false>::Accumulator& acc, Box& box,
                                  Matrix<Out> out, const Epilogue& epilogue, Tile corner,
                                  int lane) {
  FinishedRows<false> finished;
  finished.take(acc, epilogue, corner, lane);
#pragma unroll
  for (int index = 0; index < BOXES; ++index) {
    finished.store(index, box, out, epilogue, lane);
  }
}
