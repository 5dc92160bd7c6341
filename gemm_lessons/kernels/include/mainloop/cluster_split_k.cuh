// The split-K of skinny.cu, for the kernels that apply it. They compute out's transpose, and the
// blocks of a cluster add up their results in one another's shared memory.
#pragma once

#include "config.cuh"  // Out, BLOCK_M/N/K, STAGES, CLUSTER, GROUP, READ_ONCE, HEAD_START
#include "epilogue/epilogue.cuh"
#include "mainloop/pipeline.cuh"
#include "scheduler/tile_order.cuh"
#include "tile/fragment.cuh"
#include "tile/source.cuh"

constexpr int CONSUMER_WARPS = BLOCK_N / FRAGMENT;  // each takes 16 columns of out
constexpr int CONSUMER_THREADS = CONSUMER_WARPS * WARP_SIZE;
constexpr int THREADS = CONSUMER_THREADS + WARP_SIZE;  // the producer is the one last warp

constexpr int ACCUMULATORS = WGMMA_M * BLOCK_M / WARPGROUP_SIZE;  // in each thread
using Accumulator = float[ACCUMULATORS];

using Weights = Source<1, READ_ONCE ? CachePolicy::EVICT_FIRST : CachePolicy::NORMAL>;

// A block's results for its slice of K, which the whole cluster reads.
struct Partials {
  static constexpr int WIDTH = 4;  // floats in a vector
  static constexpr int ACROSS = BLOCK_N / WIDTH;
  static constexpr int PASSES = ceil_div(BLOCK_M * ACROSS, CLUSTER* CONSUMER_THREADS);
  using Total = Vector<float, WIDTH>;  // a consumer thread finishes one vector in each pass

  float data[BLOCK_M][BLOCK_N + WIDTH];  // padded against conflicts

  __device__ static Tile vector_at(int pass) {
    const int index = (pass * CLUSTER + cluster_rank()) * CONSUMER_THREADS + threadIdx.x;
    return {index / ACROSS, index % ACROSS * WIDTH};
  }

  // The accumulators' rows are out's columns. This turns the tile the right way round.
  __device__ void publish(const Accumulator& acc, int warp, int lane) {
#pragma unroll
    for (int i = 0; i < ACCUMULATORS; ++i) {
      data[fragment_col(lane, i)][warp * FRAGMENT + fragment_row(lane, i)] = acc[i];
    }
    if constexpr (CLUSTER > 1) {
      fence_shared_for_cluster();
    }
  }

  __device__ Total total(int pass) const {
    const auto [row, col] = vector_at(pass);
    const float* own = &data[min(row, BLOCK_M - 1)][col];
    Total sum = {};
#pragma unroll
    for (int rank = 0; rank < CLUSTER; ++rank) {  // in the order of K, so the bits never vary
      const float4 part =
          CLUSTER > 1 ? load_from_block(own, rank) : *reinterpret_cast<const float4*>(own);
      sum.values[0] += part.x;
      sum.values[1] += part.y;
      sum.values[2] += part.z;
      sum.values[3] += part.w;
    }
    return sum;
  }

  __device__ static void store(int pass, Total total, Matrix<Out> out, const Epilogue& epilogue,
                               Tile tile) {
    const auto [row, col] = vector_at(pass);
    if (row < BLOCK_M) {
      const Tile at = {tile.row + row, tile.col + col};
      out.store(at.row, at.col, epilogue.vector<WIDTH>(total.values, at.row, at.col));
    }
  }

  // Every thread of the block calls this, once the consumers have published.
  __device__ void finish(Matrix<Out> out, const Epilogue& epilogue, Tile tile,
                         bool is_consumer) const {
    if constexpr (CLUSTER == 1) {
      __syncthreads();
#pragma unroll 4
      for (int pass = 0; is_consumer && pass < PASSES; ++pass) {
        store(pass, total(pass), out, epilogue, tile);
      }
    } else {
      cluster_sync();
      Total totals[PASSES];
#pragma unroll
      for (int pass = 0; is_consumer && pass < PASSES; ++pass) {
        totals[pass] = total(pass);
      }
      // A release is slow, so the idle producer warp does it for the block while the others store.
      __syncthreads();
      is_consumer ? cluster_arrive_relaxed() : cluster_arrive();
#pragma unroll
      for (int pass = 0; is_consumer && pass < PASSES; ++pass) {
        store(pass, totals[pass], out, epilogue, tile);
      }
      cluster_wait();  // no block exits while another still reads its partials
    }
  }
};

template <typename Stage>
struct SplitKStorage {
  union {
    Stage stages[STAGES];
    Partials partials;  // after the mainloop
  };
  Mbarrier full[STAGES];
  Mbarrier empty[STAGES];

  __device__ Pipeline<> pipeline() { return {full, empty}; }
};

// This block's work. The last blocks of a cluster may have no k-tiles at all.
struct Slice {
  Tile tile;
  int begin;  // k-tiles
  int end;

  __device__ Slice(int M, int N, int K) {
    const GroupedOrder<GROUP> order = {ceil_div(M, BLOCK_M), ceil_div(N, BLOCK_N)};
    const auto [down, across] = order[blockIdx.x / CLUSTER];
    const int k_tiles = ceil_div(K, BLOCK_K);
    tile = {down * BLOCK_M, across * BLOCK_N};
    begin = cluster_rank() * ceil_div(k_tiles, CLUSTER);
    end = min(begin + ceil_div(k_tiles, CLUSTER), k_tiles);
  }

  // Calls `prefetch(k)` for the first few k-tiles. It need not wait for the previous kernel.
  template <typename Prefetch>
  __device__ void head_start(Prefetch prefetch) const {
    for (int k_tile = begin; k_tile < min(begin + HEAD_START, end); ++k_tile) {
      prefetch(k_tile * BLOCK_K);
    }
  }
};

// The producer warp runs `produce(lane)`, and each consumer warp runs `multiply(acc, warp, lane)`.
template <typename Stage, typename Produce, typename Multiply>
__device__ inline void split_k_gemm(SplitKStorage<Stage>& shared, Matrix<Out> out,
                                    const Epilogue& epilogue, Tile tile, Produce produce,
                                    Multiply multiply) {
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  const int lane = threadIdx.x % WARP_SIZE;
  const bool is_consumer = warp < CONSUMER_WARPS;

  Accumulator acc = {};
  if (is_consumer) {
    multiply(acc, warp, lane);
  } else {
    produce(lane);
  }
  __syncthreads();  // the stages may be reused
  if (is_consumer) {
    shared.partials.publish(acc, warp, lane);
  }
  shared.partials.finish(out, epilogue, tile, is_consumer);
}
