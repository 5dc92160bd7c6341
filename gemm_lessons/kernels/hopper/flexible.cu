// multicast with nothing fixed: a tile has one of many shapes, a cluster shares a and b, they lie
// either way, and K may be split. A tile's stores are hidden in the next tile's mainloop.
#include "config.cuh"  // In, Out, TRANSPOSED_A/B, and each field of Config in flexible.py
#include "epilogue/finished_columns.cuh"
#include "epilogue/finished_rows.cuh"
#include "launch.cuh"  // ONE_WAVE and WHOLE_CHUNKS, which the host finds out
#include "mainloop/roles.cuh"
#include "scheduler/placement.cuh"
#include "tile/l2_prefetch.cuh"

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr CachePolicy POLICY = READ_ONCE ? CachePolicy::EVICT_FIRST : CachePolicy::NORMAL;
constexpr int IN_USE = SLABS * ACCUMULATORS;
constexpr int SPARE = CONSUMER_REGISTERS - IN_USE - 40;  // less addresses and counters

// Whether a finished tile can wait in the spare registers, and whether it must be rounded to fit.
constexpr bool DEFERRED = DEFER && !ONE_WAVE && int(IN_USE * sizeof(Out) / sizeof(float)) <= SPARE;
constexpr bool ROUNDED = DEFERRED && IN_USE > SPARE;

// With SWAP the host passes b' and a', so that a, b, M and N below are those of out's transpose.
// The stores turn it the right way round, and a whole warpgroup's rows then leave together.
constexpr bool K_MAJOR_A = SWAP ? TRANSPOSED_B : !TRANSPOSED_A;
constexpr bool K_MAJOR_B = SWAP ? !TRANSPOSED_A : TRANSPOSED_B;
constexpr int STORING_WARPS = SWAP ? WARPGROUP_WARPS : 1;
constexpr int STORED_ROWS = STORING_WARPS * FRAGMENT;

template <bool SWAPPED>
struct Finished : FinishedRows<ROUNDED> {};
template <>
struct Finished<true> : FinishedColumns<ROUNDED> {};

using Shared = SharedStorage<K_MAJOR_A, K_MAJOR_B, Box, CLUSTER_M, CLUSTER_N>;
using Scheduler = PlacedScheduler<GROUP, CLUSTER_M, CLUSTER_N, ONE_WAVE>;

// TMA is slower at making up a row of zeros than at loading a real one. So a tile that overhangs
// the last row moves up by whole warps' rows. Those warps repeat another tile's, and store nothing.
__device__ inline int moved_up(int row, int M) {
  return min(row, max(0, ceil_div(M, STORED_ROWS) * STORED_ROWS - BLOCK_M));
}

// Each block multicasts a slice of a along its cluster's row, and a slice of b down its column.
__device__ inline void produce(Shared& shared, const TensorMap& a_map, const TensorMap& b_map,
                               Scheduler tiles, int M, int begin, int end) {
  constexpr int COLUMN = (1 << CLUSTER_M) - 1;  // the ranks of the first column, as bits
  constexpr int ROW = ((1 << CLUSTER) - 1) / COLUMN;
  const auto [down, across] = Scheduler::place();
  const Source<CLUSTER_N, POLICY> a = {a_map, across, uint16(ROW << down)};
  const Source<CLUSTER_M, POLICY> b = {b_map, down, uint16(COLUMN << across * CLUSTER_M)};

  State state;
  for (; !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
#pragma unroll 1
    for (int k = begin; k < end; k += BLOCK_K, state.advance()) {
      Mbarrier& full = shared.acquire_stage(state);
      shared.a[state.stage].load(a, moved_up(tile.row, M), k, full);
      shared.b[state.stage].load(b, tile.col, k, full);
    }
  }
  shared.pipeline().producer_tail(state);
}

// One mainloop iteration. Its WGMMAs are still running when it returns.
__device__ inline void multiply_stage(Shared& shared, State& state, Accumulator (&acc)[SLABS],
                                      int consumer, int lane, bool first) {
  multiply_k_tile(shared.pipeline(), state, [&](int stage, int k) {
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      const int row = (slab * CONSUMERS + consumer) * WGMMA_M;
      multiply_step(acc[slab], shared.a[stage], row, shared.b[stage], k, !first || k > 0);
    }
  });
  if (!first) {
    shared.pipeline().consumer_release(state.previous_stage(), lane);
  }
  state.advance();
}

// A consumer warp's whole life. Each of a tile's first iterations stores a box of the tile before.
__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue,
                               Scheduler tiles, int M, int k_tiles) {
  constexpr int UNROLLED = DEFERRED ? SLABS * BOXES : 1;
  const int warp = consumer_warp();
  const int lane = threadIdx.x % WARP_SIZE;
  const int consumer = warp / WARPGROUP_WARPS;
  __builtin_assume(!WHOLE_CHUNKS || has_whole_chunks(out));  // or the stores need a slow path
  State state;
  Finished<SWAP> finished[SLABS];
  bool waiting = false;  // whether `finished` has yet to be stored
  while (!tiles.done()) {
    const Tile tile = tiles.corner();
    epilogue.prefetch(SWAP ? tile.row + lane * BLOCK_M / WARP_SIZE
                           : tile.col + lane * BLOCK_N / WARP_SIZE);
    Accumulator acc[SLABS];
#pragma unroll
    for (int k_tile = 0; k_tile < UNROLLED; ++k_tile) {
      if (k_tile == 0 || k_tile < k_tiles) {
        multiply_stage(shared, state, acc, consumer, lane, k_tile == 0);
      }
      if (waiting) {
        finished[k_tile / BOXES].store(k_tile % BOXES, shared.out[warp], out, epilogue, lane);
      }
    }
#pragma unroll 1
    for (int k_tile = UNROLLED; k_tile < k_tiles; ++k_tile) {
      multiply_stage(shared, state, acc, consumer, lane, false);
    }
    wgmma_wait<0>();
    wgmma_hold(acc);
    shared.pipeline().consumer_release(state.previous_stage(), lane);

    const int top = moved_up(tile.row, M) + warp / STORING_WARPS * STORED_ROWS;
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      const int row = top + slab * CONSUMERS * WGMMA_M;
      finished[slab].take(acc[slab], epilogue, {row < tile.row ? M : row, tile.col}, lane);
    }
    tiles.advance();
    waiting = DEFERRED && !tiles.done();
    if (!waiting) {
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab) {
#pragma unroll
        for (int box = 0; box < BOXES; ++box) {
          finished[slab].store(box, shared.out[warp], out, epilogue, lane);
        }
      }
    }
  }
}

// A tensor map describes its operand as it lies in memory, and so does a Matrix. Each row of the
// grid takes a split-K slice of `slice_k` elements, and has its own matrix in `out`.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    flexible_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                    Matrix<Out> out, int K, int slice_k, Matrix<In> a_matrix, Matrix<In> b_matrix,
                    int head_start, const __grid_constant__ Placement placement,
                    Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int M = SWAP ? out.cols : out.rows;
  const int N = SWAP ? out.rows : out.cols;
  const int begin = blockIdx.y * slice_k;
  slice_k = min(slice_k, K - begin);
  if (threadIdx.x == 0) {
    tma_prefetch(a);
    tma_prefetch(b);
  } else if (threadIdx.x >= FIRST_PREFETCHING_WARP * WARP_SIZE) {
    prefetch_to_l2<K_MAJOR_A>(a_matrix, begin, head_start, blockIdx.x, gridDim.x);
    prefetch_to_l2<K_MAJOR_B>(b_matrix, begin, head_start, blockIdx.x, gridDim.x);
  }
  const Scheduler tiles(M, N, placement);
  shared.pipeline().set_up(CONSUMER_WARPS);

  out.data += blockIdx.y * (out.rows * out.stride);
  run_roles([&] { produce(shared, a, b, tiles, M, begin, begin + slice_k); },
            [=, &shared, &epilogue] {
              consume(shared, out, epilogue, tiles, M, ceil_div(slice_k, BLOCK_K));
            });
}
