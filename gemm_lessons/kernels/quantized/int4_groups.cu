// mixed_input, where each group of weights along K has its own scale and zero point. Those cannot
// wait for the epilogue, so they are applied as the weights are dequantized.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, STAGES, GROUP
#include "mainloop/block_tile.cuh"
#include "tile/int4_tile.cuh"

struct Int4Stage {
  SharedTile<BLOCK_M, BLOCK_K> a;
  Int4Tile b;
};

// The scales or the zero points of a k-tile. They are too few for every thread to have a chunk.
template <typename T>
__device__ inline void copy_groups(T (&tile)[Int4Tile::GROUPS][BLOCK_N], Matrix<T> all, int top,
                                   int left) {
  constexpr int CHUNK = CHUNK_BYTES / sizeof(T);
  for (int i = threadIdx.x * CHUNK; i < Int4Tile::GROUPS * BLOCK_N; i += THREADS * CHUNK) {
    const int row = i / BLOCK_N;
    const int col = i % BLOCK_N;
    const int inside = top + row < all.rows ? max(0, min(CHUNK, all.cols - left - col)) : 0;
    cp_async(&tile[row][col], all.at(top + row, left + col), inside * sizeof(T));
  }
}

__device__ inline void multiply_stage(Int4Stage& stage, Accumulator& acc, int lane) {
  Group groups[2 * ACROSS];  // of this lane's column, in each half of a fragment
#pragma unroll
  for (int k = 0; k < BLOCK_K; k += CHUNK_K) {
    Operand a[2][DOWN];  // a chunk of weights lasts for two steps
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      load_a(a[0][i], stage.a, warp_corner().row + i * FRAGMENT, k, lane);
      load_a(a[1][i], stage.a, warp_corner().row + i * FRAGMENT, k + STEP_K, lane);
    }
#pragma unroll
    for (int j = 0; j < 2 * ACROSS; ++j) {
      const int col = warp_corner().col + j * 8 + lane / 4;
      if (k % Int4Tile::GROUP_K == 0) {
        groups[j] = stage.b.group(col, k);
      }
      const Pairs b = groups[j].dequantize(stage.b.chunk(col, k), lane);
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
        mma_m16n8k16<In>(&acc[i][j / 2][j % 2 * 4], a[0][i], &b.values[0]);
        mma_m16n8k16<In>(&acc[i][j / 2][j % 2 * 4], a[1][i], &b.values[2]);
      }
    }
  }
}

// a is M x K, b has a row of words for each of the N columns, and out is M x N. The scales and the
// zero points have a row for each group. Without the 1, ptxas may spill to fit more blocks.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    int4_groups_kernel(Matrix<In> a, Matrix<uint32> b, Matrix<Scale> scales,
                       Matrix<signed char> zeros, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Int4Stage* stages = reinterpret_cast<Int4Stage*>(shared_bytes);

  const GroupedOrder<GROUP> order = {ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)};
  const Tile corner = {order[blockIdx.x].row * BLOCK_M, order[blockIdx.x].col * BLOCK_N};
  const auto start_copies = [&](int k_tile) {
    Int4Stage& stage = stages[k_tile % STAGES];
    const int k = k_tile * BLOCK_K;
    copy_tile<THREADS>(stage.b.words, b, corner.col, k / PER_WORD);
    copy_tile<THREADS>(stage.a, a, corner.row, k);
    if constexpr (SCALE_K > 0) {
      copy_groups(stage.b.scales, scales, k / SCALE_K, corner.col);
    }
    if constexpr (ZERO_POINTS) {
      copy_groups(stage.b.zeros, zeros, k / SCALE_K, corner.col);
    }
  };
  Accumulator acc = {};
  multistage_mainloop(a.cols, start_copies, [&](int k_tile) {
    multiply_stage(stages[k_tile % STAGES], acc, threadIdx.x % WARP_SIZE);
  });

  store_tile(*reinterpret_cast<Shared*>(shared_bytes), acc, out, epilogue, corner);
}
