// The host never reads a grouped GEMM's offsets, so it cannot refuse bad ones. The kernel checks
// them, and answers bad ones with NaN, which no one can take for a result.
#pragma once

#include "common.cuh"

// Whether they never decrease, and lie from 0 to M. The whole warp calls this.
__device__ inline bool offsets_are_valid(const int* offsets, int groups, int M) {
  bool valid = true;
  for (int group = threadIdx.x % WARP_SIZE; group < groups; group += WARP_SIZE) {
    const int begin = group > 0 ? offsets[group - 1] : 0;
    const int end = offsets[group];
    valid &= begin <= end && end <= M;
  }
  return __all_sync(ALL_LANES, valid);
}

__device__ inline float not_a_number() {
  return __int_as_float(0x7fffffff);
}
