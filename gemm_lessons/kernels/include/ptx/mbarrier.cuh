// An mbarrier lives in shared memory and counts arrivals and bytes. When all that it expects have
// come, its phase completes and it starts to count again.
#pragma once

#include "ptx/cluster.cuh"
#include "common.cuh"

using Mbarrier = uint64;

__device__ inline void mbarrier_init(Mbarrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               :
               : "r"(shared_address(&barrier)), "r"(arrivals)
               : "memory");
}

// Publishes this thread's mbarrier_init calls to the cluster. A barrier must follow.
__device__ inline void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ inline void mbarrier_arrive(Mbarrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
               :
               : "r"(shared_address(&barrier))
               : "memory");
}

// Arrives, and makes the current phase wait for `bytes` of asynchronous copies as well.
__device__ inline void mbarrier_arrive_expect(Mbarrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

// Arrives at the barrier that has the same place in block `rank` of this cluster.
__device__ inline void mbarrier_arrive_at(Mbarrier& barrier, int rank) {
  const uint32 remote = address_in_block(&barrier, rank);
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(remote) : "memory");
}

// Stores four floats at the same place in block `rank` of a cluster of several, and counts their
// bytes on that block's barrier when they have landed. The thread does not wait.
__device__ inline void store_in_block(float4& place, float4 x, Mbarrier& barrier, int rank) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
               " [%0], {%1, %2, %3, %4}, [%5];"
               :
               : "r"(address_in_block(&place, rank)), "f"(x.x), "f"(x.y), "f"(x.z), "f"(x.w),
                 "r"(address_in_block(&barrier, rank))
               : "memory");
}

// Waits until the phase with this parity (0 or 1) has completed. A new barrier is in phase 0 and
// counts the phase before it as complete, so a first wait for parity 1 passes at once.
__device__ inline void mbarrier_wait(Mbarrier& barrier, int parity) {
  asm volatile("{\n"
               ".reg .pred done;\n"
               "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra again;\n"
               "}"
               :
               : "r"(shared_address(&barrier)), "r"(parity)
               : "memory");
}

// A position in a circular buffer of STAGES stages. On each pass through it the stages' barriers
// are in their next phase, whose parity is `phase`.
template <int STAGES>
struct PipelineState {
  int stage = 0;
  int phase = 0;

  __device__ void advance() {
    if (++stage == STAGES) {
      stage = 0;
      phase ^= 1;
    }
  }

  __device__ int previous_stage() const { return (stage == 0 ? STAGES : stage) - 1; }
};
