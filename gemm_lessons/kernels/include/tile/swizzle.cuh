// The 128-byte swizzle, which TMA and WGMMA apply in hardware. A tile's rows are 128 bytes long,
// and chunk c of row r is kept at position c ^ (r % 8), so a column of chunks covers all the banks.
#pragma once

constexpr int SWIZZLE_BYTES = 128;
constexpr int SWIZZLE_ROWS = 8;
constexpr int CHUNK_BYTES = 16;

// The pattern follows address bits, so a tile must start where the pattern does.
constexpr int SWIZZLE_ALIGNMENT = SWIZZLE_ROWS * SWIZZLE_BYTES;

// The address of element (row, col) of a swizzled tile.
template <typename T, int COLS>
__device__ inline T* swizzled(T (*tile)[COLS], int row, int col) {
  static_assert(COLS * sizeof(T) == SWIZZLE_BYTES);
  constexpr int CHUNK = CHUNK_BYTES / sizeof(T);
  return &tile[row][col ^ (row % SWIZZLE_ROWS * CHUNK)];
}
