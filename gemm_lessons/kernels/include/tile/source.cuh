// Where an operand's boxes come from, who else gets them, and how long the L2 should keep them.
#pragma once

#include "ptx/cache_policy.cuh"
#include "ptx/tma.cuh"

template <int SHARERS = 1, CachePolicy POLICY = CachePolicy::NORMAL>
struct Source {
  const TensorMap& map;
  int slice = 0;      // which of the sharers this block is
  uint16 blocks = 1;  // a bit for the rank of each

  // Neither a multicast to one block nor a hint of "normal" is as fast as the plain load.
  __device__ void load(void* box, int row, int col, Mbarrier& barrier) const {
    if constexpr (POLICY == CachePolicy::EVICT_FIRST && SHARERS > 1) {
      tma_load_multicast(box, map, row, col, barrier, blocks, evict_first_hint());
    } else if constexpr (POLICY == CachePolicy::EVICT_FIRST) {
      tma_load(box, map, row, col, barrier, evict_first_hint());
    } else if constexpr (SHARERS > 1) {
      tma_load_multicast(box, map, row, col, barrier, blocks);
    } else {
      tma_load(box, map, row, col, barrier);
    }
  }
};
