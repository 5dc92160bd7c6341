// Schedulers that keep neighbouring tiles in one GPC, whose SMs share a link to the L2. The host
// knows the order in which the GPU deals out clusters, and writes a table of each one's first tile.
// Should they land elsewhere, every tile is still computed once.
#pragma once

#include "scheduler/tile_scheduler.cuh"

struct Placement {
  struct Start {
    unsigned char index;  // in the order of the tiles, if there are several waves
    unsigned char row;    // or else where the tile is, counted in clusters
    unsigned char col;
  } of[144];  // no Hopper GPU has more SMs
};

template <int GROUP, int DOWN, int ACROSS, bool ONE_WAVE>
struct PlacedScheduler : TileScheduler<GROUP, DOWN, ACROSS> {
  __device__ PlacedScheduler(int M, int N, const Placement& placement)
      : TileScheduler<GROUP, DOWN, ACROSS>(M, N) {
    this->index = placement.of[this->index].index;
  }
};

// With only one tile, a block needs no loop, and no division to find where that tile is.
template <int GROUP, int DOWN, int ACROSS>
struct PlacedScheduler<GROUP, DOWN, ACROSS, true> {
  Placement::Start start;
  bool finished = false;

  __device__ PlacedScheduler(int M, int N, const Placement& placement)
      : start(placement.of[blockIdx.x / (DOWN * ACROSS)]) {}
  __device__ bool done() const { return finished; }
  __device__ void advance() { finished = true; }
  __device__ static Tile place() { return TileScheduler<GROUP, DOWN, ACROSS>::place(); }

  __device__ Tile corner() const {
    return {(start.row * DOWN + place().row) * BLOCK_M,
            (start.col * ACROSS + place().col) * BLOCK_N};
  }
};
