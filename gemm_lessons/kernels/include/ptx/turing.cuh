// What int8.cu needs of cp_async.cuh and mma_int8.cuh, for a GPU that has neither instruction.
#pragma once

#include "ptx/mma.cuh"
#include "tile/tile_share.cuh"

// The copy passes through registers, and is over when this returns.
template <int THREADS, typename SharedTile, typename T>
__device__ inline void copy_tile(SharedTile& tile, const Matrix<T>& matrix, int top, int left) {
  constexpr int CHUNK = CHUNK_BYTES / sizeof(T);
  using Share = TileShare<SharedTile::HEIGHT, SharedTile::WIDTH, CHUNK, THREADS>;
  if (matrix.holds(top, left, SharedTile::HEIGHT, SharedTile::WIDTH)) {
#pragma unroll
    for (int pass = 0; pass < Share::PASSES; ++pass) {
      const T* from = matrix.at(top + Share::row(pass), left + Share::col());
      T* to = tile.at(Share::row(pass), Share::col());
      *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(from);
    }
  } else {  // the rare tile at an edge
#pragma unroll 1
    for (int i = 0; i < Share::PASSES * CHUNK; ++i) {
      const int row = Share::row(i / CHUNK);
      const int col = Share::col() + i % CHUNK;
      *tile.at(row, col) = matrix.load(top + row, left + col);
    }
  }
}

__device__ inline void cp_async_commit() {}

template <int PENDING>
__device__ inline void cp_async_wait() {}

__device__ inline void mma_m8n8k16(int* acc, uint32 a, uint32 b) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+r"(acc[0]), "+r"(acc[1])
               : "r"(a), "r"(b));
}

// One for each quarter of a.
__device__ inline void mma_m16n8k32(int* acc, const Operand& a, const uint32* b) {
#pragma unroll
  for (int quarter = 0; quarter < 4; ++quarter) {
    mma_m8n8k16(&acc[quarter % 2 * 2], a[quarter], b[quarter / 2]);
  }
}
