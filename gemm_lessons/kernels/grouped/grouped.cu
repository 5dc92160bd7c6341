// persistent, with the scheduler of pointer_array. The groups' weights are one tall matrix, so one
// tensor map serves them all, and the ring runs on from one group into the next.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, TRANSPOSED_B, READ_ONCE
#include "group_schedule.cuh"

constexpr bool TRANSPOSED_A = false;
#include "pipeline.cuh"

// A tile that overhangs its group loads the next group's rows or columns. Those sums are dropped.
__device__ inline void produce(Shared& shared, const TensorMap& a, const TensorMap& b,
                               GroupSchedule tiles, int K) {
  Ring<STAGES> ring;
  for (; tiles.find(); tiles.advance()) {
    const Tile tile = tiles.corner();
    const int first_col = TRANSPOSED_B ? tiles.group * tiles.N : 0;  // of this group's weights
    const int first_k = TRANSPOSED_B ? 0 : tiles.group * K;
    for (int k = 0; k < K; k += BLOCK_K, ring.advance()) {
      Mbarrier& full = shared.full[ring.stage];
      mbarrier_wait(shared.empty[ring.stage], ring.parity ^ 1);  // the previous lap's release
      mbarrier_arrive_expect(full, sizeof(shared.a[0]) + sizeof(shared.b[0]));
      shared.b[ring.stage].load({b}, first_col + tile.col, first_k + k, full);
      shared.a[ring.stage].load({a}, tile.row, k, full);
    }
  }
}

// A TMA store would stop only at the end of all the rows, so these are ordinary ones.
__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue,
                               GroupSchedule tiles, int K) {
  const int warp = uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
  const int lane = threadIdx.x % WARP_SIZE;
  Ring<STAGES> ring;
  for (; tiles.find(); tiles.advance()) {
    Accumulator acc;
    multiply_tile(shared, ring, acc, warp / WARPGROUP_WARPS, lane, K);
    const Tile tile = tiles.corner();
    FinishedRows<false> finished;
    finished.take(acc, epilogue, {tile.row + warp * FRAGMENT, tile.col}, lane);
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      finished.store(box, shared.out[warp], tiles.up_to_end(out), epilogue, lane);
    }
  }
  clear_rows(out, tiles, warp, CONSUMER_WARPS);
}

// a is M x K and out is M x N. b is every group's N x K, or K x N, one below the other.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Matrix<Out> out,
         const int* offsets, int groups, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  set_up(shared, a, b);  // the kernel before this one may be writing the offsets
  const GroupSchedule tiles = schedule_groups(offsets, groups, out);
  if (threadIdx.x < WARPGROUP_SIZE) {
    shrink_registers<PRODUCER_REGISTERS>();
    if (threadIdx.x == 0) {
      produce(shared, a, b, tiles, K);
    }
  } else {
    grow_registers<CONSUMER_REGISTERS>();
    consume(shared, out, epilogue, tiles, K);
  }
}
