// The threads no longer move or multiply anything themselves. One of them has TMA copy whole tiles,
// and each warpgroup starts WGMMAs, which read those tiles where they lie.
#include "config.cuh"  // In, Out, BLOCK_M, BLOCK_N, BLOCK_K, STAGES, GROUP
#include "epilogue/epilogue.cuh"
#include "tile/fragment.cuh"
#include "instruction.cuh"  // wgmma, for this BLOCK_N
#include "ptx/mbarrier.cuh"
#include "scheduler/tile_order.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma.cuh"

constexpr int WARPGROUPS = BLOCK_M / WGMMA_M;
constexpr int THREADS = WARPGROUPS * WARPGROUP_SIZE;

using Accumulator = float[WGMMA_M * BLOCK_N / WARPGROUP_SIZE];

// Every tile here is swizzled. b is kept transposed, so that it is K-major, as a is.
struct Shared {
  In a[STAGES][BLOCK_M][BLOCK_K];
  In b[STAGES][BLOCK_N][BLOCK_K];
  Mbarrier full[STAGES];  // the stage's a and b have landed
};

// One thread starts the loads of one stage, unless K has run out.
__device__ inline void load_stage(Shared& shared, int stage, const TensorMap& a, const TensorMap& b,
                                  Tile tile, int k, int K) {
  if (threadIdx.x == 0 && k < K) {
    Mbarrier& full = shared.full[stage];
    mbarrier_arrive_expect(full, sizeof(shared.a[0]) + sizeof(shared.b[0]));
    tma_load(shared.a[stage], a, tile.row, k, full);
    tma_load(shared.b[stage], b, tile.col, k, full);
  }
}

// A warpgroup multiplies its 64 rows of a by all of b.
__device__ inline void multiply_tile(Shared& shared, Accumulator& acc, const TensorMap& a,
                                     const TensorMap& b, Tile tile, int warpgroup, int K) {
  for (int stage = 0; stage < STAGES; ++stage) {
    load_stage(shared, stage, a, b, tile, stage * BLOCK_K, K);
  }
  PipelineState<STAGES> state;
  for (int k = 0; k < K; k += BLOCK_K, state.advance()) {
    mbarrier_wait(shared.full[state.stage], state.phase);
    wgmma_fence();
#pragma unroll
    for (int step = 0; step < BLOCK_K; step += WGMMA_K) {
      const uint64 a_step = wgmma_descriptor(&shared.a[state.stage][warpgroup * WGMMA_M][step]);
      const uint64 b_step = wgmma_descriptor(&shared.b[state.stage][0][step]);
      wgmma(acc, a_step, b_step, /*accumulate=*/k + step > 0);
    }
    wgmma_commit();
    wgmma_wait<0>();
    __syncthreads();  // every warpgroup has finished reading the stage
    load_stage(shared, state.stage, a, b, tile, k + STAGES * BLOCK_K, K);
  }
  wgmma_hold(acc);
}

// A warp has 16 rows of the tile, and stores them straight from its registers.
__device__ inline void store_tile(const Accumulator& acc, Matrix<Out> out, const Epilogue& epilogue,
                                  Tile tile, int warp, int lane) {
#pragma unroll
  for (int i = 0; i < BLOCK_N / FRAGMENT * FRAGMENT_VALUES; i += 2) {
    const int value = i % FRAGMENT_VALUES;
    const int row = tile.row + warp * FRAGMENT + fragment_row(lane, value);
    const int col = tile.col + i / FRAGMENT_VALUES * FRAGMENT + fragment_col(lane, value);
    out.store(row, col, epilogue.vector<2>(&acc[i], row, col));
  }
}

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    wgmma_tma_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                     Matrix<Out> out, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == 0) {
    for (int stage = 0; stage < STAGES; ++stage) {
      mbarrier_init(shared.full[stage], 1);
    }
    fence_mbarrier_init();
  }
  __syncthreads();  // no one waits on a barrier before it exists

  const GroupedOrder<GROUP> order{ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)};
  const Tile tile = {order[blockIdx.x].row * BLOCK_M, order[blockIdx.x].col * BLOCK_N};
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  const int lane = threadIdx.x % WARP_SIZE;
  Accumulator acc = {};
  multiply_tile(shared, acc, a, b, tile, warp / WARPGROUP_WARPS, K);
  store_tile(acc, out, epilogue, tile, warp, lane);
}
