// A mainloop for WGMMAs that read registers besides their accumulators.
#pragma once

#include "config.cuh"  // BLOCK_K
#include "mainloop/pipeline.cuh"

// As wgmma_hold, for what a WGMMA reads: this keeps the arithmetic that makes it before the fence.
template <int WORDS>
__device__ inline void wgmma_hold(uint32 (&words)[WORDS]) {
#pragma unroll
  for (int i = 0; i < WORDS; ++i) {
    asm volatile("" : "+r"(words[i]) : : "memory");
  }
}

// A WGMMA may read its registers until it is waited for, so there are two sets of WORDS, each for
// SET_K elements along K. While the Tensor Cores use one, `prepare(words, stage, k)` fills the
// other. `multiply(words, stage, k)` then starts its WGMMAs, which add to `acc`. A stage is
// released only when finished WGMMAs have used all that was read from it, so TMA may refill it with
// no proxy fence.
template <int WORDS, int SET_K, typename Pipeline, typename Accumulator, typename Prepare,
          typename Multiply>
__device__ inline void register_fed_mainloop(Pipeline pipeline, State& state, Accumulator& acc,
                                             int k_tiles, int lane, Prepare prepare,
                                             Multiply multiply) {
  static_assert(BLOCK_K % (2 * SET_K) == 0, "each k-tile starts with the first set");
  if (k_tiles <= 0) {
    return;
  }
  uint32 sets[2][WORDS];
  wgmma_hold(acc);
#pragma unroll 1
  for (int k_tile = 0; k_tile < k_tiles; ++k_tile, state.advance()) {
    pipeline.consumer_wait(state);
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += SET_K) {
      auto& words = sets[k / SET_K % 2];
      prepare(words, state.stage, k);
      wgmma_hold(words);
      if (k + SET_K == BLOCK_K) {
        __syncwarp();  // every lane's own reads of the stage are over, so one lane may release it
      }
      wgmma_fence();
      multiply(words, state.stage, k);
      wgmma_commit();
      wgmma_wait<1>();  // the other set is free
      if (k == 0 && k_tile > 0) {
        pipeline.consumer_release(state.previous_stage(), lane);
      }
    }
  }
  wgmma_wait<0>();
  wgmma_hold(acc);
  pipeline.consumer_release(state.previous_stage(), lane);
}
