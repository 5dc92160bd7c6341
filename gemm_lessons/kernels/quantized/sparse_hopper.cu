// sparse on WGMMA, in the form of multicast. TMA brings the values, their metadata and b. One
// sparse WGMMA covers 32 elements along K, and takes its metadata from a register.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, CLUSTER, GROUP
#include "epilogue/finished_rows.cuh"
#include "mainloop/register_fed.cuh"
#include "mainloop/roles.cuh"
#include "scheduler/tile_scheduler.cuh"

using Scheduler = TileScheduler<GROUP, CLUSTER>;

constexpr int SPARSE_K = 32;  // of one WGMMA

// A k-tile of a keeps only half of its elements, so its rows and its swizzle are 64 bytes wide.
struct ValueTile {
  In data[BLOCK_M][BLOCK_K / 2];

  __device__ uint64 descriptor(int first, int k) const {
    constexpr uint32 ADDRESS_MASK = (1 << 18) - 1;
    constexpr uint64 EIGHT_ROWS = SWIZZLE_ROWS * sizeof(data[0]) / CHUNK_BYTES;
    constexpr uint64 SWIZZLE_64B = 2;
    const uint64 start = (shared_address(&data[first][k / 2]) & ADDRESS_MASK) / CHUNK_BYTES;
    return start | EIGHT_ROWS << 32 | SWIZZLE_64B << 62;
  }
};

struct Stage {
  ValueTile values;
  OperandTile<BLOCK_N, true, CLUSTER> b;
  uint32 metadata[CONSUMER_WARPS][WARP_SIZE];  // 16 rows of a k-tile have 32 words
};

struct Shared {
  Stage stages[STAGES];
  Box out[CONSUMER_WARPS];
  Mbarrier full[STAGES];
  Mbarrier empty[STAGES];

  __device__ Pipeline<CLUSTER> pipeline() { return {full, empty}; }
};

__device__ inline void produce(Shared& shared, const TensorMap& values, const TensorMap& metadata,
                               const TensorMap& b, int M, int N, int k_tiles) {
  const Source<CLUSTER> from_b = {b, Scheduler::place().row, (1 << CLUSTER) - 1};
  State state;
  for (Scheduler tiles(M, N); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    for (int k_tile = 0; k_tile < k_tiles; ++k_tile, state.advance()) {
      Stage& stage = shared.stages[state.stage];
      Mbarrier& full = shared.full[state.stage];
      shared.pipeline().producer_acquire(state);
      mbarrier_arrive_expect(full, sizeof(stage));
      tma_load(&stage.values, values, tile.row, k_tile * (BLOCK_K / 2), full);
      tma_load(stage.metadata, metadata, tile.row / FRAGMENT, k_tile * WARP_SIZE, full);
      stage.b.load(from_b, tile.col, k_tile * BLOCK_K, full);
    }
  }
  shared.pipeline().producer_tail(state);
}

// Of the four lanes that share a row, the WGMMA asks the first two for its metadata. Below the last
// row TMA gives zeros, which are not legal metadata, so a warp there makes up its own.
__device__ inline void multiply_tile(Shared& shared, State& state, Accumulator& acc, int k_tiles,
                                     bool is_inside, int warp, int lane) {
  constexpr uint32 FIRST_TWO_OF_FOUR = 0x44444444;
  const auto load_metadata = [&](uint32(&word)[1], int stage, int k) {
    const int index = lane / 4 * 4 + k / SPARSE_K * 2 + lane % 2;
    word[0] = is_inside ? shared.stages[stage].metadata[warp][index] : FIRST_TWO_OF_FOUR;
  };
  const auto multiply = [&](uint32(&word)[1], int stage, int k) {
    const Stage& own = shared.stages[stage];
    const uint64 values = own.values.descriptor(warp / WARPGROUP_WARPS * WGMMA_M, k);
    wgmma_sparse(acc, values, own.b.descriptor(0, k), word[0]);
  };
  register_fed_mainloop<1, SPARSE_K>(shared.pipeline(), state, acc, k_tiles, lane, load_metadata,
                                     multiply);
}

__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue,
                               int k_tiles) {
  const int warp = consumer_warp();
  const int lane = threadIdx.x % WARP_SIZE;
  State state;
  for (Scheduler tiles(out.rows, out.cols); !tiles.done(); tiles.advance()) {
    const Tile corner = {tiles.corner().row + warp * FRAGMENT, tiles.corner().col};
    epilogue.prefetch(corner.col + lane * (BLOCK_N / WARP_SIZE));
    Accumulator acc = {};
    multiply_tile(shared, state, acc, k_tiles, corner.row < out.rows, warp, lane);
    store_rows(acc, shared.out[warp], out, epilogue, corner, lane);
  }
}

// The maps describe what sparse takes.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    sparse_hopper_kernel(const __grid_constant__ TensorMap values,
                         const __grid_constant__ TensorMap metadata,
                         const __grid_constant__ TensorMap b, Matrix<Out> out, int K,
                         Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(values);
    tma_prefetch(metadata);
    tma_prefetch(b);
  }
  shared.pipeline().set_up(CONSUMER_WARPS);

  const int k_tiles = ceil_div(K, BLOCK_K);
  run_roles([&] { produce(shared, values, metadata, b, out.rows, out.cols, k_tiles); },
            [&] { consume(shared, out, epilogue, k_tiles); });
}
