// persistent, with the scheduler of pointer_array. The groups' weights are one tall matrix, so one
// tensor map serves them all, and the pipeline runs on from one group into the next.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, TRANSPOSED_B, READ_ONCE
#include "epilogue/finished_rows.cuh"
#include "mainloop/roles.cuh"
#include "scheduler/group_schedule.cuh"

constexpr CachePolicy POLICY = READ_ONCE ? CachePolicy::EVICT_FIRST : CachePolicy::NORMAL;
using Shared = SharedStorage<true, TRANSPOSED_B, Box>;

// A tile that overhangs its group loads the next group's rows or columns. Those are not stored.
__device__ inline void produce(Shared& shared, Source<1, POLICY> a, Source<1, POLICY> b,
                               GroupSchedule tiles, int K) {
  State state;
  for (; tiles.find(); tiles.advance()) {
    const Tile tile = tiles.corner();
    const int first_col = TRANSPOSED_B ? tiles.group * tiles.N : 0;  // of this group's weights
    const int first_k = TRANSPOSED_B ? 0 : tiles.group * K;
    for (int k = 0; k < K; k += BLOCK_K, state.advance()) {
      Mbarrier& full = shared.acquire_stage(state);
      shared.b[state.stage].load(b, first_col + tile.col, first_k + k, full);
      shared.a[state.stage].load(a, tile.row, k, full);
    }
  }
}

// A TMA store would stop only at the end of all the rows, so these are ordinary ones.
__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue,
                               GroupSchedule tiles, int K) {
  const int warp = consumer_warp();
  const int lane = threadIdx.x % WARP_SIZE;
  State state;
  Accumulator acc = {};
  for (; tiles.find(); tiles.advance()) {
    shared.multiply_tile(state, acc, warp / WARPGROUP_WARPS, lane, K);
    const Tile tile = tiles.corner();
    const Tile corner = {tile.row + warp * FRAGMENT, tile.col};
    store_rows(acc, shared.out[warp], tiles.up_to_end(out), epilogue, corner, lane);
  }
  clear_rows(out, tiles, warp, CONSUMER_WARPS);
}

// a is M x K and out is M x N. b is every group's N x K, or K x N, one below the other.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    grouped_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   Matrix<Out> out, const int* offsets, int groups, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(a);
    tma_prefetch(b);
  }
  shared.pipeline().set_up(
      CONSUMER_WARPS);  // the kernel before this one may be writing the offsets
  const GroupSchedule tiles = schedule_groups(offsets, groups, out);
  run_roles([&] { produce(shared, {a}, {b}, tiles, K); },
            [&] { consume(shared, out, epilogue, tiles, K); });
}
