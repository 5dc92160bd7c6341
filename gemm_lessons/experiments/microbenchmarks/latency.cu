// One thread follows a chain of links, each of which says where the next one is, so that no read
// can start before the last has ended. It does so twice, and the second time the caches know them.
#include "config.cuh"  // ASYNC_COPY, BYPASS_L1, AHEAD, ITERATIONS
#include "ptx/cp_async.cuh"

constexpr int APART = 1024 / sizeof(uint32);  // too far for one link's fetch to bring in the next

__device__ inline uint32 follow(const uint32* link, uint32* landing) {
  if constexpr (AHEAD > 0) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(link + AHEAD * APART));
  }
  if constexpr (ASYNC_COPY) {
    cp_async(landing, link, CHUNK_BYTES);
    cp_async_commit();
    cp_async_wait<0>();
    return *landing;
  }
  return BYPASS_L1 ? __ldcg(link) : __ldca(link);
}

extern "C" __global__ void latency_kernel(int64* cycles, uint32* sink, const uint32* links) {
  __shared__ __align__(CHUNK_BYTES) uint32 landing[CHUNK_BYTES / sizeof(uint32)];
  uint32 place = 0;
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    const int64 start = clock64();
#pragma unroll 8
    for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
      place = follow(links + place, landing);
    }
    sink[round] = place;  // which waits for the last read
    cycles[round] = clock64() - start;
  }
}
