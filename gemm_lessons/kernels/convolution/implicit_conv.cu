// persistent, with a producer that gathers a from the images. That takes all 128 of its threads,
// and cp.async. The filters still come by TMA, and one barrier counts both.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES
#include "dependent_launch.cuh"
#include "finished_rows.cuh"
#include "im2col.cuh"
#include "instruction.cuh"  // wgmma, for this BLOCK_N
#include "mbarrier.cuh"
#include "tma.cuh"

constexpr int CONSUMERS = 2;
constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP_WARPS;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP_SIZE;

// The producer needs more than TMA's did: it keeps a window for each of its rows.
constexpr int PRODUCER_REGISTERS = 120;
constexpr int CONSUMER_REGISTERS = 192;

// With few filters a tile cannot be wide. It is tall instead, and a consumer has two slabs of it.
constexpr int SLABS = BLOCK_M / WGMMA_M / CONSUMERS;
using Accumulator = float[SLABS][WGMMA_M * BLOCK_N / WARPGROUP_SIZE];

// The producer's threads swizzle this themselves, as TMA would have.
struct PixelTile {
  In data[BLOCK_M][BLOCK_K];

  __device__ In* at(uint32 row, uint32 col) { return swizzled(data, row, col); }
};

struct Shared {
  PixelTile a[STAGES];
  In b[STAGES][BLOCK_N][BLOCK_K];
  Box out[CONSUMER_WARPS];
  Mbarrier full[STAGES];   // every producer thread's copies have landed, and so has b
  Mbarrier empty[STAGES];  // every consumer warp has finished with the stage
};

// The tiles of this block, in row order: tiles side by side gather the same pixels.
struct Schedule {
  int across;
  int size;
  int index = blockIdx.x;

  __device__ Schedule(int M, int N)
      : across(ceil_div(N, BLOCK_N)), size(ceil_div(M, BLOCK_M) * across) {}
  __device__ bool done() const { return index >= size; }
  __device__ void advance() { index += gridDim.x; }
  __device__ Tile corner() const { return {index / across * BLOCK_M, index % across * BLOCK_N}; }
};

// Arrives for this thread once all the copies that it has started have landed. It does not wait.
__device__ inline void cp_async_arrive(Mbarrier& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];"
               :
               : "r"(shared_address(&barrier))
               : "memory");
}

__device__ inline void produce(Shared& shared, const Im2col& a, const TensorMap& b, int N) {
  Ring<STAGES> ring;
  for (Schedule tiles(a.rows, N); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    Gather<BLOCK_M, BLOCK_K, WARPGROUP_SIZE> gather(a, tile.row);
    for (int k = 0; k < a.cols; k += BLOCK_K, ring.advance()) {
      Mbarrier& full = shared.full[ring.stage];
      mbarrier_wait(shared.empty[ring.stage], ring.parity ^ 1);  // the previous lap's release
      if (threadIdx.x == 0) {
        mbarrier_arrive_expect(full, sizeof(shared.b[0]));
        tma_load(shared.b[ring.stage], b, tile.col, k, full);
      }
      gather.copy_next(shared.a[ring.stage], a);
      cp_async_arrive(full);
    }
  }
  cp_async_commit();
  cp_async_wait<0>();  // a thread must outlive its copies
}

__device__ inline void multiply_tile(Shared& shared, Ring<STAGES>& ring, Accumulator& acc,
                                     int consumer, int lane, int K) {
  __builtin_assume(K > 0);
  int previous_stage = 0;
#pragma unroll 1
  for (int k = 0; k < K; k += BLOCK_K, ring.advance()) {
    mbarrier_wait(shared.full[ring.stage], ring.parity);
    fence_proxy_async();  // cp.async's writes are ordinary ones, whatever its name suggests
    wgmma_fence();
#pragma unroll
    for (int step = 0; step < BLOCK_K; step += WGMMA_K) {
      const uint64 b_step = wgmma_descriptor(&shared.b[ring.stage][0][step]);
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab) {
        const int row = (consumer * SLABS + slab) * WGMMA_M;
        const uint64 a_step = wgmma_descriptor(&shared.a[ring.stage].data[row][step]);
        wgmma(acc[slab], a_step, b_step, /*accumulate=*/k + step > 0);
      }
    }
    wgmma_commit();
    wgmma_wait<1>();  // the group before this one has finished reading its stage
    if (k > 0 && lane == 0) {
      mbarrier_arrive(shared.empty[previous_stage]);
    }
    previous_stage = ring.stage;
  }
  wgmma_wait<0>();
  if (lane == 0) {
    mbarrier_arrive(shared.empty[previous_stage]);
  }
}

__device__ inline void consume(Shared& shared, Matrix<Out> out, const Epilogue& epilogue, int K) {
  const int warp = uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
  const int lane = threadIdx.x % WARP_SIZE;
  const int consumer = warp / WARPGROUP_WARPS;
  Ring<STAGES> ring;
  for (Schedule tiles(out.rows, out.cols); !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    epilogue.prefetch(tile.col + lane * BLOCK_N / WARP_SIZE);
    Accumulator acc;
    multiply_tile(shared, ring, acc, consumer, lane, K);
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      const int row = (consumer * SLABS + slab) * WGMMA_M + warp % WARPGROUP_WARPS * FRAGMENT;
      wgmma_hold(acc[slab]);
      FinishedRows<false> finished;
      finished.take(acc[slab], epilogue, {tile.row + row, tile.col}, lane);
#pragma unroll
      for (int box = 0; box < BOXES; ++box) {
        finished.store(box, shared.out[warp], out, epilogue, lane);
      }
    }
  }
}

// b has a row for each filter, and out has a row for each pixel.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm(Im2col a, const __grid_constant__ TensorMap b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == 0) {
    tma_prefetch(b);
    for (int stage = 0; stage < STAGES; ++stage) {
      mbarrier_init(shared.full[stage], WARPGROUP_SIZE + 1);
      mbarrier_init(shared.empty[stage], CONSUMER_WARPS);
    }
    fence_mbarrier_init();
  }
  __syncthreads();
  wait_for_previous_kernel();
  allow_next_kernel();

  if (threadIdx.x < WARPGROUP_SIZE) {
    shrink_registers<PRODUCER_REGISTERS>();
    produce(shared, a, b, out.cols);
  } else {
    grow_registers<CONSUMER_REGISTERS>();
    consume(shared, out, epilogue, a.cols);
  }
}
