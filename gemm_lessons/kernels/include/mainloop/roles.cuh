// A warp-specialized block whose first warpgroup loads both operands by TMA, and whose others each
// multiply a slab of 64 rows of the tile, or two slabs if the tile has four.
#pragma once

#include "config.cuh"  // BLOCK_M/N/K, STAGES
#include "mainloop/pipeline.cuh"
#include "scheduler/tile_order.cuh"
#include "tile/operand_tile.cuh"

constexpr int SLABS = BLOCK_M == 256 ? 2 : 1;  // of each consumer
constexpr int CONSUMERS = BLOCK_M / (SLABS * WGMMA_M);
constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP_WARPS;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP_SIZE;

// A lone consumer has all the registers that it needs. Two or three take the producer's.
constexpr int PRODUCER_REGISTERS = CONSUMERS == 3 ? 32 : 40;
constexpr int CONSUMER_REGISTERS = CONSUMERS == 3 ? 160 : 232;

constexpr int ACCUMULATORS = WGMMA_M * BLOCK_N / WARPGROUP_SIZE;  // in a thread, for each slab
using Accumulator = AccumulatorFor<In>[ACCUMULATORS];

// Blocks of a cluster that lie side by side share a, and blocks one above the other share b. Each
// consumer warp has a `Buffer` for its stores.
template <bool K_MAJOR_A, bool K_MAJOR_B, typename Buffer, int DOWN = 1, int ACROSS = 1>
struct SharedStorage {
  OperandTile<BLOCK_M, K_MAJOR_A, ACROSS> a[STAGES];
  OperandTile<BLOCK_N, K_MAJOR_B, DOWN> b[STAGES];
  Buffer out[CONSUMER_WARPS];
  Mbarrier full[STAGES];
  Mbarrier empty[STAGES];

  __device__ Pipeline<DOWN * ACROSS> pipeline() { return {full, empty}; }

  // The producer waits for a stage, and announces its transaction bytes, other blocks' included.
  __device__ Mbarrier& acquire_stage(State state) {
    pipeline().producer_acquire(state);
    mbarrier_arrive_expect(full[state.stage], sizeof(a[0]) + sizeof(b[0]));
    return full[state.stage];
  }

  template <typename A, typename B>
  __device__ void load_tile(State& state, const A& from_a, const B& from_b, Tile tile, int K) {
    for (int k = 0; k < K; k += BLOCK_K, state.advance()) {
      Mbarrier& landed = acquire_stage(state);
      a[state.stage].load(from_a, tile.row, k, landed);
      b[state.stage].load(from_b, tile.col, k, landed);
    }
  }

  // A consumer multiplies its 64 rows of a by all of b.
  __device__ void multiply_tile(State& state, Accumulator& acc, int consumer, int lane, int K) {
    mainloop(pipeline(), state, acc, K, lane, [&](int stage, int k, bool accumulate) {
      multiply_step(acc, a[stage], consumer * WGMMA_M, b[stage], k, accumulate);
    });
  }
};

// This warp's number among the consumers' warps.
__device__ inline int consumer_warp() {
  return uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
}

struct Idle {
  __device__ void operator()() const {}
};

// One thread runs `produce`, and each consumer warp runs `consume`. A kernel with something to load
// that TMA cannot has the producer's second warp run `assist`.
template <typename Produce, typename Consume, typename Assist = Idle>
__device__ inline void run_roles(Produce produce, Consume consume, Assist assist = {}) {
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  if (warp < WARPGROUP_WARPS) {
    if constexpr (CONSUMERS > 1) {
      shrink_registers<PRODUCER_REGISTERS>();
    }
    if (warp == 0 && elect_one()) {
      produce();
    } else if (warp == 1) {
      assist();
    }
  } else {
    if constexpr (CONSUMERS > 1) {
      grow_registers<CONSUMER_REGISTERS>();
    }
    consume();
  }
}
