// int8_hopper, for 8-bit floats. The Tensor Cores keep only about 14 bits of a sum of these, so it
// may be promoted: after every stage the CUDA cores add it to a true fp32 total, and it starts
// anew.
#include "config.cuh"  // PROMOTE
#include "multicast_parts.cuh"

// The totals take 128 of a thread's registers. That leaves room for the sums of half a tile.
constexpr int PARTIAL_SUMS = WGMMA_M * WGMMA_N / WARPGROUP_SIZE;

// While one consumer waits and adds, the Tensor Cores work for the other.
__device__ inline void multiply_and_promote(Shared& shared, Ring<STAGES>& ring, Accumulator& totals,
                                            int consumer, int lane, int K) {
#pragma unroll
  for (float& total : totals) {
    total = 0.0f;
  }
#pragma unroll 1
  for (int k = 0; k < K; k += BLOCK_K, ring.advance()) {
    mbarrier_wait(shared.full[ring.stage], ring.parity);
#pragma unroll
    for (int col = 0; col < BLOCK_N; col += WGMMA_N) {
      float partial[PARTIAL_SUMS];
      wgmma_fence();
#pragma unroll
      for (int step = 0; step < BLOCK_K; step += STEP_K) {
        const uint64 a_step = wgmma_descriptor(&shared.a[ring.stage][consumer * WGMMA_M][step]);
        const uint64 b_step = wgmma_descriptor(&shared.b[ring.stage][col][step]);
        wgmma(partial, a_step, b_step, /*accumulate=*/step > 0);
      }
      wgmma_commit();
      wgmma_wait<0>();
      wgmma_hold(partial);
      if (col + WGMMA_N == BLOCK_N) {
        release_stage(shared, ring.stage, lane);
      }
#pragma unroll
      for (int i = 0; i < PARTIAL_SUMS; ++i) {
        totals[col / WGMMA_N * PARTIAL_SUMS + i] += partial[i];
      }
    }
  }
}

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
         const __grid_constant__ TensorMap out, RaggedEdge<Out> edge, int M, int N, int K,
         Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);
  set_up(shared, a, b, out);

  if (threadIdx.x < WARPGROUP_SIZE) {
    produce(shared, a, b, M, N, K);
  } else {
    grow_registers<CONSUMER_REGISTERS>();
    const int warp = uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
    const int lane = threadIdx.x % WARP_SIZE;
    Ring<STAGES> ring;
    Accumulator acc;
    for (Schedule tiles(M, N); !tiles.done(); tiles.advance()) {
      epilogue.prefetch(tiles.corner().col + lane * (BLOCK_N / WARP_SIZE));
      if constexpr (PROMOTE) {
        multiply_and_promote(shared, ring, acc, warp / WARPGROUP_WARPS, lane, K);
      } else {
        multiply_tile(shared, ring, acc, warp / WARPGROUP_WARPS, lane, K);
      }
      store_tile(shared, acc, out, edge, epilogue, tiles.corner(), warp, lane);
    }
    tma_store_wait<0>();  // shared memory must outlive the stores that read it
  }
}
