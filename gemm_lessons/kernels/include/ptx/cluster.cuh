// A cluster is a few blocks that run at the same time and can reach each other's shared memory.
#pragma once

#include "common.cuh"

// This block's position in its cluster.
__device__ inline int cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

// The place in block `rank`'s shared memory that matches this one in our own.
__device__ inline uint32 address_in_block(const void* own, int rank) {
  uint32 remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(shared_address(own)), "r"(rank));
  return remote;
}

// The halves of a barrier for every thread of the cluster. Whatever comes before an arrival that
// releases is over when any thread's wait ends. A relaxed arrival promises nothing of the kind.
__device__ inline void cluster_arrive() {
  asm volatile("barrier.cluster.arrive.release;" ::: "memory");
}

__device__ inline void cluster_arrive_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ inline void cluster_wait() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// Waits for every thread of the cluster. Unlike __syncthreads it makes no write visible, which
// saves waiting for those to global memory. A fence before it says what the others must see.
__device__ inline void cluster_sync() {
  cluster_arrive_relaxed();
  cluster_wait();
}

// The same, with a fence for all that this thread has done in its own block's shared memory.
__device__ inline void cluster_sync_shared() {
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  cluster_sync();
}
