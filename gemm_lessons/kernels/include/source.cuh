// Where an operand's boxes come from, who else gets them, and how long the L2 should keep them.
#pragma once

#include "config.cuh"  // READ_ONCE
#include "tma.cuh"

template <int SHARERS>
struct Source {
  const TensorMap& map;
  int slice = 0;      // which of the sharers this block is
  uint16 blocks = 1;  // a bit for the rank of each

  // Neither a multicast to one block nor a hint of "normal" is as fast as the plain load.
  __device__ void load(void* box, int row, int col, Mbarrier& barrier) const {
    if constexpr (READ_ONCE) {
      load_once(box, row, col, barrier);
    } else if constexpr (SHARERS > 1) {
      tma_load_multicast(box, map, row, col, barrier, blocks);
    } else {
      tma_load(box, map, row, col, barrier);
    }
  }

  // Only asks the L2 to fetch the box. A later write still counts, so this may be done at any time.
  __device__ void prefetch(int row, int col) const {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];"
                 :
                 : "l"(&map), "r"(col), "r"(row));
  }

  // For a box that every block wants at about the same time, and never again. Its lines will be the
  // first that the L2 drops.
  __device__ void load_once(void* box, int row, int col, Mbarrier& barrier) const {
    uint64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    if constexpr (SHARERS > 1) {
      asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                   ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;"
                   :
                   : "r"(shared_address(box)), "l"(&map), "r"(col), "r"(row),
                     "r"(shared_address(&barrier)), "h"(blocks), "l"(policy)
                   : "memory");
    } else {
      asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                   ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;"
                   :
                   : "r"(shared_address(box)), "l"(&map), "r"(col), "r"(row),
                     "r"(shared_address(&barrier)), "l"(policy)
                   : "memory");
    }
  }
};
