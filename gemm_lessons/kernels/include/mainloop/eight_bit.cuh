// multicast.cu for 8-bit numbers, but for its mainloop. Both operands must be K-major.
#pragma once

#include "config.cuh"  // Out, BLOCK_N, CLUSTER, GROUP
#include "epilogue/tma_store.cuh"
#include "mainloop/roles.cuh"
#include "scheduler/tile_scheduler.cuh"

using Shared = SharedStorage<true, true, StoreBuffers, CLUSTER>;
using Scheduler = TileScheduler<GROUP, CLUSTER>;

// `multiply(shared, state, acc, consumer, lane)` is a tile's mainloop.
template <typename Multiply>
__device__ inline void eight_bit_gemm(const TensorMap& a, const TensorMap& b, const TensorMap& out,
                                      const RaggedEdge<Out>& edge, int M, int N, int K,
                                      const Epilogue& epilogue, Multiply multiply) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(a);
    tma_prefetch(b);
    tma_prefetch(out);
  }
  shared.pipeline().set_up(CONSUMER_WARPS);

  const auto produce = [&] {
    const Source<CLUSTER> from_b = {b, Scheduler::place().row, (1 << CLUSTER) - 1};
    State state;
    for (Scheduler tiles(M, N); !tiles.done(); tiles.advance()) {
      shared.load_tile(state, Source<>{a}, from_b, tiles.corner(), K);
    }
    shared.pipeline().producer_tail(state);
  };
  const auto consume = [&] {
    const int warp = consumer_warp();
    const int lane = threadIdx.x % WARP_SIZE;
    State state;
    Accumulator acc = {};
    for (Scheduler tiles(M, N); !tiles.done(); tiles.advance()) {
      epilogue.prefetch(tiles.corner().col + lane * (BLOCK_N / WARP_SIZE));
      multiply(shared, state, acc, warp / WARPGROUP_WARPS, lane);
      const Tile tile = tiles.corner();
      store_by_tma(acc, shared.out[warp], out, edge, epilogue,
                   {tile.row + warp * FRAGMENT, tile.col}, lane);
    }
    tma_store_wait<0>();  // shared memory must outlive the stores that read it
  };
  run_roles(produce, consume);
}
