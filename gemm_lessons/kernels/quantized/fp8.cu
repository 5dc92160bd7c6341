// int8_hopper, for 8-bit floats. The Tensor Cores keep only about 14 bits of an accumulator for
// these, so it may be promoted: after each k-tile, the CUDA cores add it to a true fp32 total.
#include "config.cuh"  // PROMOTE
#include "mainloop/eight_bit.cuh"

// The totals take 128 of a thread's registers. That leaves room for half a tile's accumulators.
constexpr int PARTIALS = WGMMA_M * WGMMA_N / WARPGROUP_SIZE;

// While one consumer waits and adds, the Tensor Cores work for the other.
__device__ inline void multiply_and_promote(Shared& shared, State& state, Accumulator& totals,
                                            int consumer, int lane, int K) {
#pragma unroll
  for (float& total : totals) {
    total = 0.0f;
  }
#pragma unroll 1
  for (int tile_k = 0; tile_k < K; tile_k += BLOCK_K, state.advance()) {
    shared.pipeline().consumer_wait(state);
#pragma unroll
    for (int col = 0; col < BLOCK_N; col += WGMMA_N) {
      float partial[PARTIALS];
      wgmma_fence();
#pragma unroll
      for (int k = 0; k < BLOCK_K; k += STEP_K) {
        const uint64 a_step = shared.a[state.stage].descriptor(consumer * WGMMA_M, k);
        const uint64 b_step = shared.b[state.stage].descriptor(col, k);
        wgmma(partial, a_step, b_step, /*accumulate=*/k > 0);
      }
      wgmma_commit();
      wgmma_wait<0>();
      wgmma_hold(partial);
      if (col + WGMMA_N == BLOCK_N) {
        shared.pipeline().consumer_release(state.stage, lane);
      }
#pragma unroll
      for (int i = 0; i < PARTIALS; ++i) {
        totals[col / WGMMA_N * PARTIALS + i] += partial[i];
      }
    }
  }
}

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    fp8_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
               const __grid_constant__ TensorMap out, RaggedEdge<Out> edge, int M, int N, int K,
               Epilogue epilogue) {
  const auto multiply = [K](Shared& shared, State& state, Accumulator& acc, int consumer,
                            int lane) {
    if constexpr (PROMOTE) {
      multiply_and_promote(shared, state, acc, consumer, lane, K);
    } else {
      shared.multiply_tile(state, acc, consumer, lane, K);
    }
  };
  eight_bit_gemm(a, b, out, edge, M, N, K, epilogue, multiply);
}
