// persistent, with a producer that gathers a from the images. That takes all 128 of its threads,
// and cp.async. The filters still come by TMA, and one barrier counts both.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES
#include "epilogue/finished_rows.cuh"
#include "mainloop/roles.cuh"
#include "scheduler/tile_scheduler.cuh"
#include "tile/im2col.cuh"

// The producer needs more registers than TMA's did: it keeps a window for each of its rows.
constexpr int GATHERING_REGISTERS = 120;
constexpr int MULTIPLYING_REGISTERS = 192;

// The producer's threads swizzle this themselves, as TMA would have.
struct PixelTile : OperandTile<BLOCK_M, true> {
  __device__ In* at(uint32 row, uint32 col) { return swizzled(data, row, col); }
};

// cp.async's writes are ordinary ones, whatever its name suggests, so WGMMA needs a proxy fence.
struct GatherPipeline : Pipeline<> {
  __device__ void consumer_wait(State state) {
    Pipeline::consumer_wait(state);
    fence_proxy_async();
  }
};

struct Shared {
  PixelTile a[STAGES];
  OperandTile<BLOCK_N, true> b[STAGES];
  Box out[CONSUMER_WARPS];
  Mbarrier full[STAGES];
  Mbarrier empty[STAGES];

  __device__ GatherPipeline pipeline() { return {{full, empty}}; }
};

// In plain row order, since tiles side by side gather the same pixels. It also saves divisions.
struct Scheduler : TileScheduler</*GROUP=*/1> {
  using TileScheduler::TileScheduler;

  __device__ Tile corner() const {
    return {index / order.cols * BLOCK_M, index % order.cols * BLOCK_N};
  }
};

// Arrives for this thread once all the copies that it has started have landed. It does not wait.
__device__ inline void cp_async_arrive(Mbarrier& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];"
               :
               : "r"(shared_address(&barrier))
               : "memory");
}

__device__ inline void produce(Shared& shared, const Im2col& a, const TensorMap& b, int N,
                               int begin, int end) {
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  State state;
  for (Scheduler tiles(a.rows, N); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    Gather<BLOCK_M, BLOCK_K, WARPGROUP_SIZE> gather(a, tile.row, begin);
    for (int k = begin; k < end; k += BLOCK_K, state.advance()) {
      Mbarrier& full = shared.full[state.stage];
      shared.pipeline().producer_acquire(state);
      if (warp == 0 && elect_one()) {
        mbarrier_arrive_expect(full, sizeof(shared.b[0]));
        tma_load(shared.b[state.stage].data, b, tile.col, k, full);
      }
      gather.copy_next(shared.a[state.stage], a);
      cp_async_arrive(full);
    }
  }
  cp_async_commit();
  cp_async_wait<0>();  // a thread must outlive its copies
}

__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue, int K) {
  const int warp = consumer_warp();
  const int lane = threadIdx.x % WARP_SIZE;
  const int consumer = warp / WARPGROUP_WARPS;
  State state;
  Accumulator acc[SLABS] = {};
  for (Scheduler tiles(out.rows, out.cols); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    epilogue.prefetch(tile.col + lane * BLOCK_N / WARP_SIZE);
    mainloop(shared.pipeline(), state, acc, K, lane, [&](int stage, int k, bool accumulate) {
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab) {
        const int row = (consumer * SLABS + slab) * WGMMA_M;
        multiply_step(acc[slab], shared.a[stage], row, shared.b[stage], k, accumulate);
      }
    });
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      const int row = (consumer * SLABS + slab) * WGMMA_M + warp % WARPGROUP_WARPS * FRAGMENT;
      store_rows(acc[slab], shared.out[warp], out, epilogue, {tile.row + row, tile.col}, lane);
    }
  }
}

// b has a row for each filter, and out has a row for each pixel. Each row of the grid takes a
// split-K slice of `slice_k` elements, and has its own matrix in `out`.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    implicit_conv_kernel(Im2col a, const __grid_constant__ TensorMap b, Matrix<Out> out,
                         int slice_k, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(b);
  }
  // A stage is full when every producer thread's copies have landed, and so has b.
  shared.pipeline().set_up(CONSUMER_WARPS, WARPGROUP_SIZE + 1);

  const int begin = blockIdx.y * slice_k;
  slice_k = min(slice_k, a.cols - begin);
  out.data += blockIdx.y * (out.rows * out.stride);
  if (threadIdx.x < WARPGROUP_SIZE) {
    if constexpr (CONSUMERS > 1) {
      shrink_registers<GATHERING_REGISTERS>();
    }
    produce(shared, a, b, out.cols, begin, begin + slice_k);
  } else {
    if constexpr (CONSUMERS > 1) {
      grow_registers<MULTIPLYING_REGISTERS>();
    }
    consume(shared, out, epilogue, slice_k);
  }
}
