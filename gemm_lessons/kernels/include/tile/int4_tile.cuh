// One stage of int4 weights, with a scale and a zero point for each group of SCALE_K along K.
#pragma once

#include "config.cuh"        // In, BLOCK_N, BLOCK_K
#include "scale_format.cuh"  // Scale, SCALE_K, ZERO_POINTS
#include "tile/swizzle.cuh"
#include "tile/tile_share.cuh"

constexpr int PER_WORD = 8;
constexpr int CHUNK_WORDS = CHUNK_BYTES / sizeof(uint32);
constexpr int CHUNK_K = CHUNK_WORDS * PER_WORD;  // the weights in 16 bytes, and the least group

using Chunk = Vector<uint32, CHUNK_WORDS>;  // of one column
using Pairs = Vector<uint32, CHUNK_WORDS>;  // a lane's two weights from each of its words

// Two 16-bit floats in one register.
__device__ inline __half2 twice(__half x) {
  return {x, x};
}
__device__ inline __nv_bfloat162 twice(__nv_bfloat16 x) {
  return {x, x};
}
using Pair = decltype(twice(In()));

// Between 16 and 32, the top four bits of a float's fraction count whole numbers.
constexpr int PLACE = (IS_BF16<In> ? 7 : 10) - 4;
constexpr uint32 BOTH = 0x00010001;  // times a 16-bit pattern: that pattern in each half
constexpr uint32 TWENTY_FOUR = IS_BF16<In> ? 0x41c0 : 0x4e00;

// What the weights of one column and one group share. Each is in both halves of a register.
struct Group {
  Pair scale;
  Pair offset;  // 24 plus the zero point

  // A lane's two neighbours from a word. A rotation brings their bits to PLACE. The XOR flips an
  // int4's sign bit, which adds 8, and puts the exponent of 16 before it: that makes 24 plus it.
  __device__ uint32 dequantize(uint32 word, int lane) const {
    const uint32 placed = __funnelshift_r(word, word, lane % 4 * 4 - PLACE);  // modulo 32
    uint32 biased;
    asm("lop3.b32 %0, %1, %2, %3, 0x6a;"  // (x & y) ^ z
        : "=r"(biased)
        : "r"(placed), "n"((15 << PLACE) * BOTH), "r"(TWENTY_FOUR * BOTH));
    const Pair whole = bit_cast<Pair>(biased) - offset;
    return bit_cast<uint32>(SCALE_K > 0 ? whole * scale : whole);
  }

  __device__ Pairs dequantize(Chunk chunk, int lane) const {
#pragma unroll
    for (uint32& word : chunk.values) {
      word = dequantize(word, lane);
    }
    return chunk;
  }
};

// A row for each column of b. It is swizzled as TMA swizzles a box of its width.
struct Words {
  static constexpr int HEIGHT = BLOCK_N;
  static constexpr int WIDTH = BLOCK_K / PER_WORD;
  static constexpr int CHUNKS = WIDTH / CHUNK_WORDS;
  uint32 data[HEIGHT][WIDTH];

  __device__ uint32* at(uint32 row, uint32 col) {
    const uint32 line = row % SWIZZLE_ROWS;
    const uint32 swizzle = line / (SWIZZLE_ROWS / CHUNKS) * CHUNK_WORDS;
    return data[row / SWIZZLE_ROWS * SWIZZLE_ROWS] + ((line * WIDTH + swizzle) ^ col);
  }
};

struct Int4Tile {
  // A tile may be shallower than a group. With no groups, the epilogue has the scales.
  static constexpr int GROUP_K = SCALE_K > 0 && SCALE_K < BLOCK_K ? SCALE_K : BLOCK_K;
  static constexpr int GROUPS = BLOCK_K / GROUP_K;

  Words words;
  alignas(128) Scale scales[GROUPS][BLOCK_N];
  alignas(128) signed char zeros[GROUPS][BLOCK_N];

  __device__ Group group(int col, int k) const {
    const In scale = SCALE_K > 0 ? float(scales[k / GROUP_K][col]) : 1.0f;
    const In offset = 24.0f + (ZERO_POINTS ? zeros[k / GROUP_K][col] : 0);
    return {twice(scale), twice(offset)};
  }

  // An operand of the Tensor Cores has two of every eight elements along K in each lane. So the
  // four lanes that share a column read the same chunk, and each keeps its own part of every word.
  __device__ Chunk chunk(int col, int k) {
    return *reinterpret_cast<Chunk*>(words.at(col, k / PER_WORD));
  }
};
