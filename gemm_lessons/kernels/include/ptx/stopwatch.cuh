// Notes the SM's clock, for the first thread of each warpgroup of block 0. Each has a row of TICKS.
#pragma once

#include "ptx/wgmma.cuh"

struct Stopwatch {
  static constexpr int TICKS = 64;
  int64* rows;
  int count = 0;

  __device__ void tick() {
    if (blockIdx.x == 0 && threadIdx.x % WARPGROUP_SIZE == 0 && count < TICKS) {
      rows[threadIdx.x / WARPGROUP_SIZE * TICKS + count] = clock64();
    }
    ++count;
  }
};
