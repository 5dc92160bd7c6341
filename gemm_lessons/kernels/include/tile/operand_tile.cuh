// One stage of one operand: SIDE rows of a, or SIDE columns of b, by BLOCK_K. WGMMA can read it
// whichever way it runs, so it is kept as it lies in global memory, and nothing is ever transposed.
#pragma once

#include "config.cuh"  // In, BLOCK_K
#include "tile/source.cuh"
#include "ptx/wgmma.cuh"

// SHARERS blocks of a cluster need the same tile. Each loads one slice of it for them all.
template <int SIDE, bool K_MAJOR, int SHARERS = 1>
struct OperandTile;

// K-major: neighbours in memory are neighbours along K. The tile is one box.
template <int SIDE, int SHARERS>
struct OperandTile<SIDE, true, SHARERS> {
  static constexpr bool K_MAJOR = true;
  In data[SIDE][BLOCK_K];

  template <typename Source>
  __device__ void load(const Source& source, int first, int k, Mbarrier& full) {
    const int row = source.slice * (SIDE / SHARERS);
    source.load(data[row], first + row, k, full);
  }

  // Moving along K only adds to the descriptor's lowest field, its start.
  __device__ uint64 descriptor(int first, int k) const {
    return wgmma_descriptor(data[first]) + k * sizeof(In) / CHUNK_BYTES;
  }
};

// MN-major: neighbours in memory are neighbours along M or N. A box can be no wider than the
// swizzle, so the tile is several, and the descriptor's leading offset is their distance apart.
template <int SIDE, int SHARERS>
struct OperandTile<SIDE, false, SHARERS> {
  static constexpr bool K_MAJOR = false;
  static constexpr int WIDTH = SWIZZLE_BYTES / sizeof(In);
  static constexpr int BOXES = ceil_div(SIDE, WIDTH);
  In data[BOXES][BLOCK_K][WIDTH];

  template <typename Source>
  __device__ void load(const Source& source, int first, int k, Mbarrier& full) {
    const int row = source.slice * (BLOCK_K / SHARERS);
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      source.load(data[box][row], k + row, first + box * WIDTH, full);
    }
  }

  __device__ uint64 descriptor(int first, int k) const {
    constexpr uint64 LEADING_OFFSET = sizeof(data[0]) / CHUNK_BYTES << 16;
    return wgmma_descriptor(data[first / WIDTH]) + LEADING_OFFSET + k * SWIZZLE_BYTES / CHUNK_BYTES;
  }
};
