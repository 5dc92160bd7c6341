// One block copies tile after tile to shared memory, and does nothing with them. It goes through
// them twice, so that they come first from DRAM and then from the L2.
#include "config.cuh"  // ASYNC_COPY, BYTES, IN_FLIGHT, TILE_BYTES, ITERATIONS
#include "ptx/cp_async.cuh"

constexpr int THREADS = 128;
constexpr int PASSES = TILE_BYTES / BYTES / THREADS;
using Piece = Vector<uint32, BYTES / sizeof(uint32)>;

__device__ inline void start_copies(Piece* tile, const Piece* from) {
  Piece pieces[PASSES];
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    const int i = pass * THREADS + threadIdx.x;
    if constexpr (!ASYNC_COPY) {
      pieces[pass] = from[i];  // all the loads first, so that they wait together
    } else if constexpr (BYTES == CHUNK_BYTES) {
      cp_async(&tile[i], &from[i], BYTES);
    } else {  // only the widest copy may bypass the L1
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                   :
                   : "r"(shared_address(&tile[i])), "l"(&from[i]), "n"(BYTES)
                   : "memory");
    }
  }
#pragma unroll
  for (int pass = 0; !ASYNC_COPY && pass < PASSES; ++pass) {
    tile[pass * THREADS + threadIdx.x] = pieces[pass];
  }
  cp_async_commit();
}

extern "C" __global__ void __launch_bounds__(THREADS)
    tile_copies_kernel(int64* cycles, uint32* sink, const Piece* source) {
  __shared__ Piece tiles[IN_FLIGHT][TILE_BYTES / BYTES];
  for (int round = 0; round < 2; ++round) {
    const int64 start = clock64();
#pragma unroll 1
    for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
      start_copies(tiles[iteration % IN_FLIGHT], source + iteration * (TILE_BYTES / BYTES));
      cp_async_wait<IN_FLIGHT - 1>();
      __syncthreads();
    }
    cp_async_wait<0>();
    __syncthreads();
    if (threadIdx.x == 0) {
      cycles[round] = clock64() - start;
    }
  }
  sink[threadIdx.x] = tiles[(ITERATIONS - 1) % IN_FLIGHT][THREADS - 1 - threadIdx.x].values[0];
}
