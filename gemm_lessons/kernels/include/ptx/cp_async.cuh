// cp.async copies from global to shared memory without passing through registers. The thread that
// starts a copy carries on at once, and must wait for it before anyone uses the data.
#pragma once

#include "config.cuh"  // BYPASS_L1
#include "ptx/cache_policy.cuh"
#include "tile/swizzle.cuh"
#include "tile/tile_share.cuh"

// Copies one 16-byte chunk. Only its first `bytes` are read, and the rest become zeros.
template <CachePolicy POLICY = CachePolicy::NORMAL>
__device__ inline void cp_async(void* to, const void* from, int bytes) {
  if constexpr (POLICY == CachePolicy::EVICT_FIRST) {
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;"
                 :
                 : "r"(shared_address(to)), "l"(from), "r"(bytes), "l"(evict_first_hint())
                 : "memory");
  } else if constexpr (BYPASS_L1) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(to)), "l"(from), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(to)), "l"(from), "r"(bytes)
                 : "memory");
  }
}

// Closes a group: the copies that this thread has started since its last commit.
__device__ inline void cp_async_commit() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits until all but the newest PENDING of this thread's groups have landed.
template <int PENDING>
__device__ inline void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

// The block starts to copy the piece of `matrix` whose corner is (top, left) into `tile`.
template <int THREADS, CachePolicy POLICY = CachePolicy::NORMAL, typename SharedTile, typename T>
__device__ inline void copy_tile(SharedTile& tile, const Matrix<T>& matrix, int top, int left) {
  constexpr int CHUNK = CHUNK_BYTES / sizeof(T);
  using Share = TileShare<SharedTile::HEIGHT, SharedTile::WIDTH, CHUNK, THREADS>;
  const T* first = matrix.at(top + Share::row(0), left + Share::col());
  const auto copy = [&](int pass, int bytes) {
    const T* source = first + pass * Share::DOWN * matrix.stride;
    cp_async<POLICY>(tile.at(Share::row(pass), Share::col()), source, bytes);
  };
  if (matrix.holds(top, left, SharedTile::HEIGHT, SharedTile::WIDTH)) {
#pragma unroll
    for (int pass = 0; pass < Share::PASSES; ++pass) {
      copy(pass, CHUNK_BYTES);
    }
  } else {  // the rare tile at an edge
    const int inside = max(0, min(CHUNK, matrix.cols - left - Share::col()));
#pragma unroll 1
    for (int pass = 0; pass < Share::PASSES; ++pass) {
      copy(pass, top + Share::row(pass) < matrix.rows ? inside * sizeof(T) : 0);
    }
  }
}
