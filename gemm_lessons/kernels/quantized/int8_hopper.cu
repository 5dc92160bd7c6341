// multicast, for 8-bit integers. A stage is still 128 bytes wide, and a WGMMA still takes 32 of
// them, so only the instruction and the type of its sums have changed.
#include "multicast_parts.cuh"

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
      multiply_tile(shared, ring, acc, warp / WARPGROUP_WARPS, lane, K);
      store_tile(shared, acc, out, edge, epilogue, tiles.corner(), warp, lane);
    }
    tma_store_wait<0>();  // shared memory must outlive the stores that read it
  }
}
