// multicast with nothing fixed: a tile has one of many shapes, a cluster shares a and b, they lie
// either way, and K may be split. A tile's stores wait for the next tile's K loop, and hide in it.
#include "config.cuh"  // In, Out, TRANSPOSED_A/B, and each field of Config in flexible.py
#include "cluster.cuh"
#include "dependent_launch.cuh"
#include "finished_rows.cuh"
#include "instruction.cuh"  // wgmma, for this BLOCK_N
#include "mbarrier.cuh"
#include "operand_tile.cuh"
#include "tile_order.cuh"

constexpr int CONSUMERS = BLOCK_M / WGMMA_M;
constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP_WARPS;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP_SIZE;
constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;

// A lone consumer has all the registers that it needs. Two or three take the producer's.
constexpr int PRODUCER_REGISTERS = CONSUMERS == 3 ? 32 : 40;
constexpr int CONSUMER_REGISTERS = CONSUMERS == 3 ? 160 : 232;
constexpr int SUMS = WGMMA_M * BLOCK_N / WARPGROUP_SIZE;  // in each thread
constexpr int SPARE = CONSUMER_REGISTERS - SUMS - 40;     // less addresses, counters and the like

// Whether a finished tile can wait in the spare registers, and whether it must be rounded to fit.
constexpr bool DEFERRED = DEFER && SUMS * sizeof(Out) / sizeof(float) <= SPARE;
constexpr bool ROUNDED = DEFERRED && SUMS > SPARE;

using Accumulator = float[SUMS];

// Blocks side by side need the same a, and blocks one above the other the same b.
struct Shared {
  OperandTile<BLOCK_M, !TRANSPOSED_A, CLUSTER_N> a[STAGES];
  OperandTile<BLOCK_N, TRANSPOSED_B, CLUSTER_M> b[STAGES];
  Box out[CONSUMER_WARPS];
  Mbarrier full[STAGES];   // the stage's a and b have landed
  Mbarrier empty[STAGES];  // every consumer warp of the cluster has finished with the stage
};

// This block's place among its cluster's tiles. Ranks run down and then across.
__device__ inline Tile place() {
  return {cluster_rank() % CLUSTER_M, cluster_rank() / CLUSTER_M % CLUSTER_N};
}

// The tiles of this block. Clusters take turns through the order.
struct Schedule {
  GroupedOrder<GROUP> order;
  int index = blockIdx.x / CLUSTER;

  __device__ Schedule(int M, int N)
      : order{ceil_div(M, CLUSTER_M * BLOCK_M), ceil_div(N, CLUSTER_N * BLOCK_N)} {}
  __device__ bool done() const { return index >= order.size(); }
  __device__ void advance() { index += gridDim.x / CLUSTER; }

  __device__ Tile corner() const {
    const Tile tile = order[index];
    return {(tile.row * CLUSTER_M + place().row) * BLOCK_M,
            (tile.col * CLUSTER_N + place().col) * BLOCK_N};
  }
};

// TMA is slower at making up a row of zeros than at loading a real one. So a tile that overhangs
// the last row moves up by whole warps' rows. Those warps repeat another tile's, and store nothing.
__device__ inline int moved_up(int row, int M) {
  return min(row, max(0, ceil_div(M, FRAGMENT) * FRAGMENT - BLOCK_M));
}

// Brings the first tile's first turns as far as the L2, while the previous kernel is still ending.
__device__ inline void head_start(Shared& shared, const TensorMap& a, const TensorMap& b, int M,
                                  int N, int begin, int end) {
  const Tile tile = Schedule(M, N).corner();
  for (int k = begin; k < min(end, begin + HEAD_START * BLOCK_K); k += BLOCK_K) {
    shared.a[0].prefetch({a, place().col}, moved_up(tile.row, M), k);
    shared.b[0].prefetch({b, place().row}, tile.col, k);
  }
}

// One thread starts every load, a stage at a time, as stages fall empty.
__device__ inline void produce(Shared& shared, const TensorMap& a_map, const TensorMap& b_map,
                               int M, int N, int begin, int end) {
  constexpr int COLUMN = (1 << CLUSTER_M) - 1;  // the ranks of the first column, as bits
  constexpr int ROW = ((1 << CLUSTER) - 1) / COLUMN;
  const auto [down, across] = place();
  const Source<CLUSTER_N> a = {a_map, across, uint16(ROW << down)};
  const Source<CLUSTER_M> b = {b_map, down, uint16(COLUMN << across * CLUSTER_M)};

  Ring<STAGES> ring;
  for (Schedule tiles(M, N); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    for (int k = begin; k < end; k += BLOCK_K, ring.advance()) {
      Mbarrier& full = shared.full[ring.stage];
      mbarrier_wait(shared.empty[ring.stage], ring.parity ^ 1);  // the previous lap's release
      mbarrier_arrive_expect(full, sizeof(shared.a[0]) + sizeof(shared.b[0]));
      shared.a[ring.stage].load(a, moved_up(tile.row, M), k, full);
      shared.b[ring.stage].load(b, tile.col, k, full);
    }
  }
  // One more lap of waits keeps this block alive until the others' last arrivals have come.
  for (int stage = 0; CLUSTER > 1 && stage < STAGES; ++stage, ring.advance()) {
    mbarrier_wait(shared.empty[ring.stage], ring.parity ^ 1);
  }
}

// Hands back the stage before the ring's current one, to every producer of the cluster.
__device__ inline void release_previous(Shared& shared, Ring<STAGES> ring, int lane) {
  Mbarrier& empty = shared.empty[(ring.stage == 0 ? STAGES : ring.stage) - 1];
  if (lane < CLUSTER) {
    CLUSTER > 1 ? mbarrier_arrive_at(empty, lane) : mbarrier_arrive(empty);
  }
}

// One turn of the K loop. Its WGMMAs are still running when it returns.
__device__ inline void multiply_stage(Shared& shared, Ring<STAGES>& ring, Accumulator& acc,
                                      int consumer, int lane, bool first) {
  mbarrier_wait(shared.full[ring.stage], ring.parity);
  wgmma_fence();
#pragma unroll
  for (int step = 0; step < BLOCK_K; step += WGMMA_K) {
    const uint64 a_step = shared.a[ring.stage].descriptor(consumer * WGMMA_M, step);
    const uint64 b_step = shared.b[ring.stage].descriptor(0, step);
    wgmma<TRANSPOSED_A, !TRANSPOSED_B>(acc, a_step, b_step, /*accumulate=*/!first || step > 0);
  }
  wgmma_commit();
  wgmma_wait<1>();  // the group before this one has finished reading its stage
  if (!first) {
    release_previous(shared, ring, lane);
  }
  ring.advance();
}

// A consumer warp's whole life. Each of a tile's first turns stores one box of the tile before.
__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue,
                               int turns) {
  constexpr int FIRST_TURNS = DEFERRED ? BOXES : 1;
  const int warp = uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
  const int lane = threadIdx.x % WARP_SIZE;
  const int consumer = warp / WARPGROUP_WARPS;
  Ring<STAGES> ring;
  FinishedRows<ROUNDED> finished;
  bool waiting = false;  // whether `finished` has yet to be stored
  for (Schedule tiles(out.rows, out.cols); !tiles.done();) {
    const Tile tile = tiles.corner();
    epilogue.prefetch(tile.col + lane * BLOCK_N / WARP_SIZE);
    Accumulator acc;
#pragma unroll
    for (int turn = 0; turn < FIRST_TURNS; ++turn) {
      if (turn == 0 || turn < turns) {
        multiply_stage(shared, ring, acc, consumer, lane, turn == 0);
      }
      if (waiting) {
        finished.store(turn, shared.out[warp], out, epilogue, lane);
      }
    }
    for (int turn = FIRST_TURNS; turn < turns; ++turn) {
      multiply_stage(shared, ring, acc, consumer, lane, false);
    }
    wgmma_wait<0>();
    wgmma_hold(acc);
    release_previous(shared, ring, lane);

    const int row = moved_up(tile.row, out.rows) + warp * FRAGMENT;
    finished.take(acc, epilogue, {row < tile.row ? out.rows : row, tile.col}, lane);
    tiles.advance();
    waiting = DEFERRED && !tiles.done();
    if (!waiting) {
#pragma unroll
      for (int box = 0; box < BOXES; ++box) {
        finished.store(box, shared.out[warp], out, epilogue, lane);
      }
    }
  }
}

// A tensor map describes its operand as it lies in memory. Each row of the grid sums `terms` terms
// of K into its own layer of `out`.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Matrix<Out> out,
         int K, int terms, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int begin = blockIdx.y * terms;
  terms = min(terms, K - begin);
  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(a);
    tma_prefetch(b);
    head_start(shared, a, b, out.rows, out.cols, begin, begin + terms);
  }
  if (threadIdx.x < STAGES) {
    mbarrier_init(shared.full[threadIdx.x], 1);
    mbarrier_init(shared.empty[threadIdx.x], CLUSTER * CONSUMER_WARPS);
    fence_mbarrier_init();
  }
  CLUSTER > 1 ? cluster_sync() : __syncthreads();
  wait_for_previous_kernel();
  allow_next_kernel();

  out.data += blockIdx.y * (out.rows * out.stride);
  if (threadIdx.x < WARPGROUP_SIZE) {
    if constexpr (CONSUMERS > 1) {
      shrink_registers<PRODUCER_REGISTERS>();
    }
    if (threadIdx.x == 0) {
      produce(shared, a, b, out.rows, out.cols, begin, begin + terms);
    }
  } else {
    if constexpr (CONSUMERS > 1) {
      grow_registers<CONSUMER_REGISTERS>();
    }
    consume(shared, out, epilogue, ceil_div(terms, BLOCK_K));
  }
}
