// One 64 x 32 WGMMA. The descriptors are given, with addresses counted from the tile's start.
#include "variant.cuh"  // TYPES, A, OPTIONS
#include "ptx/tma.cuh"
#include "ptx/wgmma.cuh"

#define FOUR(i) "+f"(acc[i]), "+f"(acc[i + 1]), "+f"(acc[i + 2]), "+f"(acc[i + 3])

constexpr int CHUNKS = 2048;

extern "C" __global__ void probe(const uint4* in, uint64 a, uint64 b, float* out) {
  __shared__ __align__(1024) uint4 tile[CHUNKS];
  for (int i = threadIdx.x; i < CHUNKS; i += blockDim.x) {
    tile[i] = in[i];
  }
  fence_proxy_async();
  __syncthreads();
  const uint64 start = shared_address(tile) / CHUNK_BYTES;
  const uint4 held = in[threadIdx.x];
  float acc[16];
  for (int i = 0; i < 16; ++i) {
    acc[i] = i + (held.x ^ held.y ^ held.z ^ held.w) % 3;
  }
  wgmma_hold(acc);
  wgmma_fence();
  asm volatile("wgmma.mma_async.sync.aligned." TYPES
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, " A
               ", %17, " OPTIONS ";"
               : FOUR(0), FOUR(4), FOUR(8), FOUR(12)
               : "l"(a + start), "l"(b + start), "r"(held.x), "r"(held.y), "r"(held.z),
                 "r"(held.w));
  wgmma_commit();
  wgmma_wait<0>();
  wgmma_hold(acc);
  for (int i = 0; i < 16; ++i) {
    out[i * blockDim.x + threadIdx.x] = acc[i];
  }
}
