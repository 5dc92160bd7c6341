// The mbarrier pipeline and the WGMMA mainloop of warp_specialized.cu and multicast.cu, for the
// kernels that apply them. The pipeline's functions have the names that CUTLASS gives them.
#pragma once

#include "config.cuh"       // In, BLOCK_K, STAGES
#include "instruction.cuh"  // wgmma, for this tile's width
#include "ptx/cluster.cuh"
#include "ptx/dependent_launch.cuh"
#include "ptx/elect.cuh"
#include "ptx/mbarrier.cuh"

constexpr int STEP_K = 2 * CHUNK_BYTES / sizeof(In);  // the elements along K of one WGMMA

using State = PipelineState<STAGES>;

// A view of the stages' barriers, which lie in shared memory. The producers of BLOCKS blocks of a
// cluster multicast into one another's stages.
template <int BLOCKS = 1>
struct Pipeline {
  Mbarrier* full;   // the stage's a and b have landed
  Mbarrier* empty;  // every consumer warp of those blocks has finished with the stage

  // Every thread calls this first. Only after it may global memory be read.
  __device__ void set_up(int consumer_warps, int producer_arrivals = 1) {
    const int warp = uniform(threadIdx.x / WARP_SIZE);
    if (warp < 2 && elect_one()) {
      Mbarrier* barriers = warp == 0 ? full : empty;
#pragma unroll
      for (int stage = 0; stage < STAGES; ++stage) {
        mbarrier_init(barriers[stage], warp == 0 ? producer_arrivals : BLOCKS * consumer_warps);
      }
      fence_mbarrier_init();
    }
    BLOCKS > 1 ? cluster_sync() : __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
  }

  // Waits for the previous phase's release of the stage.
  __device__ void producer_acquire(State state) {
    mbarrier_wait(empty[state.stage], state.phase ^ 1);
  }

  // Keeps this block alive until the other blocks' last arrivals have come.
  __device__ void producer_tail(State state) {
    for (int stage = 0; BLOCKS > 1 && stage < STAGES; ++stage, state.advance()) {
      producer_acquire(state);
    }
  }

  __device__ void consumer_wait(State state) { mbarrier_wait(full[state.stage], state.phase); }

  // A warp tells each producer that writes into the stage.
  __device__ void consumer_release(int stage, int lane) {
    if (lane < BLOCKS) {
      BLOCKS > 1 ? mbarrier_arrive_at(empty[stage], lane) : mbarrier_arrive(empty[stage]);
    }
  }
};

// Starts acc = a * b, plus the old acc if `accumulate`, for the 64 rows of the tile `a` that begin
// at `row`, and the STEP_K elements that begin at `k`.
template <typename Accumulator, typename A, typename B>
__device__ inline void multiply_step(Accumulator& acc, const A& a, int row, const B& b, int k,
                                     bool accumulate) {
  wgmma<!A::K_MAJOR, !B::K_MAJOR>(acc, a.descriptor(row, k), b.descriptor(0, k), accumulate);
}

// One mainloop iteration, in which `multiply(stage, k)` starts the WGMMAs of a step. They are still
// running when this returns. Those of the iteration before are not, so its stage may be released.
template <typename Pipeline, typename Multiply>
__device__ inline void multiply_k_tile(Pipeline pipeline, State state, Multiply multiply) {
  pipeline.consumer_wait(state);
  wgmma_fence();
#pragma unroll
  for (int k = 0; k < BLOCK_K; k += STEP_K) {
    multiply(state.stage, k);
  }
  wgmma_commit();
  wgmma_wait<1>();
}

// A tile's whole mainloop. `multiply(stage, k, accumulate)` is told when to start `acc` afresh.
template <typename Pipeline, typename Accumulator, typename Multiply>
__device__ inline void mainloop(Pipeline pipeline, State& state, Accumulator& acc, int K, int lane,
                                Multiply multiply) {
  // With more than one way through this loop, ptxas may wait for each WGMMA as it is issued.
  __builtin_assume(K > 0);
  int previous = 0;
#pragma unroll 1
  for (int tile_k = 0; tile_k < K; tile_k += BLOCK_K, state.advance()) {
    multiply_k_tile(pipeline, state, [&](int stage, int k) { multiply(stage, k, tile_k + k > 0); });
    if (tile_k > 0) {
      pipeline.consumer_release(previous, lane);
    }
    previous = state.stage;
  }
  wgmma_wait<0>();
  wgmma_hold(acc);
  pipeline.consumer_release(previous, lane);
}
