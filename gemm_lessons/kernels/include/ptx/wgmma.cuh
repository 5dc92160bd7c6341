// WGMMA: four warps (a warpgroup) start a 64 x N x 16 GEMM on the Tensor Cores and carry on
// while it runs. Both operands are read from shared memory; the accumulators stay in registers. The
// instruction itself is in instruction.cuh, which is written for each N.
#pragma once

#include "common.cuh"
#include "tile/swizzle.cuh"

constexpr int WARPGROUP_WARPS = 4;
constexpr int WARPGROUP_SIZE = WARPGROUP_WARPS * WARP_SIZE;
constexpr int WGMMA_M = 64;
constexpr int WGMMA_K = 16;

// Describes an operand in a swizzled, K-major tile. `corner` is where its first element would be
// without the swizzle. Addresses and strides are counted in 16-byte chunks.
__device__ inline uint64 wgmma_descriptor(const void* corner) {
  constexpr uint32 ADDRESS_MASK = (1 << 18) - 1;  // higher bits hold the block's cluster rank
  constexpr uint64 EIGHT_ROWS = SWIZZLE_ROWS * SWIZZLE_BYTES / CHUNK_BYTES;
  constexpr uint64 SWIZZLE_128B = 1;
  const uint64 start = (shared_address(corner) & ADDRESS_MASK) / CHUNK_BYTES;
  return start | EIGHT_ROWS << 32 | SWIZZLE_128B << 62;
}

// Of a number that every lane of the warp has. Taking lane 0's copy proves that to the compiler,
// which then builds descriptors from it in uniform registers, where WGMMA needs them.
__device__ inline int uniform(int number) {
  return __shfl_sync(ALL_LANES, number, 0);
}

// Orders earlier uses of the accumulator's registers before the WGMMAs that follow.
__device__ inline void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Closes a group: the WGMMAs started since the last commit.
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until at most the newest PENDING groups are still running.
template <int PENDING>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
}

// Emits no instruction. The compiler believes that a WGMMA has finished once it is issued; this
// stops it from moving reads of the accumulator up past the wait.
template <int VALUES>
__device__ inline void wgmma_hold(float (&acc)[VALUES]) {
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    asm volatile("" : "+f"(acc[i]) : : "memory");
  }
}

template <int VALUES>
__device__ inline void wgmma_hold(int (&acc)[VALUES]) {
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    asm volatile("" : "+r"(acc[i]) : : "memory");
  }
}

template <typename T, int SLABS, int VALUES>
__device__ inline void wgmma_hold(T (&acc)[SLABS][VALUES]) {
#pragma unroll
  for (int slab = 0; slab < SLABS; ++slab) {
    wgmma_hold(acc[slab]);
  }
}

// A warpgroup gives registers back to its block, or takes them, until each thread has COUNT.
template <int COUNT>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT));
}

template <int COUNT>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT));
}
