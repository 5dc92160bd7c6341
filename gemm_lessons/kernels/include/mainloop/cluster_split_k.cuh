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

// A piece of the tile is one vector from each lane of a warp: 8 rows by 16 columns of out. They are
// numbered warp by warp, and dealt to the cluster's blocks in turn, to be added up.
constexpr int WIDTH = 4;                      // floats in a vector
constexpr int PIECES = ACCUMULATORS / WIDTH;  // of each warp

// Gives `value` to the lane whose number differs in `bit`, and returns what that lane gave.
__device__ inline float exchange(float value, int bit) {
  return __shfl_xor_sync(ALL_LANES, value, bit);
}

// The accumulators' rows are out's columns, so a lane has two rows of two columns that lie 8 apart.
// These tiles can be tall, so it is worth trading values until it has four neighbours in one row.
__device__ inline void store_piece(const float* x, uint32 piece, int lane, Matrix<Out> out,
                                   const Epilogue& epilogue, Tile tile) {
  const bool lower = lane & 4;  // which row it keeps
  const bool right = lane & 8;  // and which half of the columns
  float pairs[2][2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float theirs = exchange(lower ? x[2 * half] : x[2 * half + 1], 4);
    pairs[half][0] = lower ? theirs : x[2 * half];
    pairs[half][1] = lower ? x[2 * half + 1] : theirs;
  }
  float four[WIDTH];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float theirs = exchange(right ? pairs[0][i] : pairs[1][i], 8);
    four[i] = right ? theirs : pairs[0][i];
    four[i + 2] = right ? pairs[1][i] : theirs;
  }
  const int row = tile.row + piece % PIECES * 8 + fragment_col(lane, lower);
  const int col = tile.col + piece / PIECES * FRAGMENT + right * 8 + lane / 16 * WIDTH;
  out.store(row, col, epilogue.vector<WIDTH>(four, row, col));
}

// The pieces that were dealt to this block, as each block of the cluster has computed them.
struct Partials {
  float4 data[CLUSTER][ceil_div(CONSUMER_WARPS * PIECES, CLUSTER)][WARP_SIZE];

  __device__ static int expected_bytes() {
    const int share = ceil_div(CONSUMER_WARPS * PIECES - cluster_rank(), CLUSTER);
    return (CLUSTER - 1) * share * WARP_SIZE * sizeof(float4);
  }

  __device__ void send(const Accumulator& acc, Mbarrier& gathered, int warp, int lane) {
#pragma unroll
    for (int i = 0; i < ACCUMULATORS; i += WIDTH) {
      const uint32 piece = warp * PIECES + i / WIDTH;
      const float4 part = {acc[i], acc[i + 1], acc[i + 2], acc[i + 3]};
      float4& place = data[cluster_rank()][piece / CLUSTER][lane];
      if (piece % CLUSTER == cluster_rank()) {
        place = part;
      } else {
        store_in_block(place, part, gathered, piece % CLUSTER);
      }
    }
  }

  __device__ void add_up(int warp, int lane, Matrix<Out> out, const Epilogue& epilogue,
                         Tile tile) const {
    const int first = ceil_div(warp * PIECES - cluster_rank(), CLUSTER);
#pragma unroll
    for (int i = 0; i < ceil_div(PIECES, CLUSTER); ++i) {
      if (const int piece = (first + i) * CLUSTER + cluster_rank(); piece < (warp + 1) * PIECES) {
        float totals[WIDTH] = {};
#pragma unroll
        for (int rank = 0; rank < CLUSTER; ++rank) {  // in the order of K, so the bits never vary
          const float4 part = data[rank][first + i][lane];
          totals[0] += part.x;
          totals[1] += part.y;
          totals[2] += part.z;
          totals[3] += part.w;
        }
        store_piece(totals, piece, lane, out, epilogue, tile);
      }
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
  Mbarrier gathered;  // the other blocks' partials have landed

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

  // Calls `prefetch_k_tile(k)` for the first few k-tiles. It need not wait for the previous kernel.
  template <typename Prefetch>
  __device__ void prefetch(Prefetch prefetch_k_tile) const {
    for (int k_tile = begin; k_tile < min(begin + HEAD_START, end); ++k_tile) {
      prefetch_k_tile(k_tile * BLOCK_K);
    }
  }
};

// The producer warp runs `produce()`, and each consumer warp runs `multiply(acc, warp, lane)`.
template <typename Stage, typename Produce, typename Multiply>
__device__ inline void split_k_gemm(SplitKStorage<Stage>& shared, Matrix<Out> out,
                                    const Epilogue& epilogue, Tile tile, Produce produce,
                                    Multiply multiply) {
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  const int lane = threadIdx.x % WARP_SIZE;
  const bool is_consumer = warp < CONSUMER_WARPS;

  Accumulator acc = {};
  if (is_consumer) {
    if (CLUSTER > 1 && threadIdx.x == 0) {
      mbarrier_init(shared.gathered, 1);
      mbarrier_arrive_expect(shared.gathered, Partials::expected_bytes());
    }
    multiply(acc, warp, lane);
  } else {
    produce();
  }
  if constexpr (CLUSTER > 1) {
    cluster_sync_shared();  // every block's stages may be reused
    if (is_consumer) {
      shared.partials.send(acc, shared.gathered, warp, lane);
      mbarrier_wait(shared.gathered, 0);
      shared.partials.add_up(warp, lane, out, epilogue, tile);
    }
  } else if (is_consumer) {
#pragma unroll
    for (int i = 0; i < ACCUMULATORS; i += WIDTH) {
      store_piece(&acc[i], warp * PIECES + i / WIDTH, lane, out, epilogue, tile);
    }
  }
}
