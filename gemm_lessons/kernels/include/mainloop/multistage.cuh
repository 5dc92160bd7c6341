// The two cp.async mainloops. Both keep a circular buffer of STAGES k-tiles in shared memory. A
// kernel supplies the copies that fill a stage, and the arithmetic that uses it.
#pragma once

#include "config.cuh"  // BLOCK_K, STAGES
#if __CUDA_ARCH__ >= 800
#include "ptx/cp_async.cuh"
#else
#include "ptx/turing.cuh"
#endif

// After the mainloop, the stages' memory may be used for something else.
__device__ inline void drain_stages() {
  cp_async_wait<0>();
  __syncthreads();
}

// The plain one, as in cp_async.cu. Both functions are given the number of a k-tile, whose stage is
// that number modulo STAGES. Copies past the last k-tile must read nothing.
template <typename Copy, typename Multiply>
__device__ inline void multistage_mainloop(int K, Copy start_copies, Multiply multiply) {
  for (int k_tile = 0; k_tile < STAGES - 1; ++k_tile) {
    start_copies(k_tile);
    cp_async_commit();
  }
  for (int k_tile = 0; k_tile < ceil_div(K, BLOCK_K); ++k_tile) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();  // this k-tile's stage is full, and no one still reads the last one's
    start_copies(k_tile + STAGES - 1);
    cp_async_commit();
    multiply(k_tile);
  }
  drain_stages();
}

// The software-pipelined one, as in swizzled.cu, in which each step of a k-tile also loads the next
// step's operands into registers. This is its prologue, which fills every stage.
template <typename Copy>
__device__ inline void fill_stages(Copy start_copies) {
  for (int stage = 0; stage < STAGES; ++stage) {
    start_copies(stage);
    cp_async_commit();
  }
  cp_async_wait<STAGES - 1>();
  __syncthreads();  // the first stage is full
}

// And this is one iteration. Before the last step, all that is left of stage `current` is in
// registers. So that stage is refilled, and the step loads from the next one.
template <int STEPS, typename Copy, typename Step>
__device__ inline void pipelined_k_tile(int& current, Copy refill, Step multiply_and_load) {
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (step == STEPS - 1) {
      cp_async_wait<STAGES - 2>();
      __syncthreads();  // the next stage is full, and no one still reads this one
      refill(current);
      cp_async_commit();
      current = (current + 1) % STAGES;
    }
    multiply_and_load(step);
  }
}
