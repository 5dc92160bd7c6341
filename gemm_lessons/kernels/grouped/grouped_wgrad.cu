// The gradient of a grouped GEMM's weights: a' b, over each group's own rows. The groups are now
// ragged along the mainloop, where the next group's rows must count as zeros. cp.async can stop at
// any row, which a fixed tensor map cannot. Both operands are MN-major, so ldmatrix transposes.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES
#include "mainloop/block_tile.cuh"
#include "scheduler/offsets.cuh"

struct RowStage {
  SharedTile<BLOCK_K, BLOCK_M> a;
  SharedTile<BLOCK_K, BLOCK_N> b;
};

__device__ inline void multiply_stage(RowStage& stage, Accumulator& acc, int lane) {
#pragma unroll
  for (int k = 0; k < BLOCK_K; k += FRAGMENT) {
    Operands operands;
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {  // mma wants a's quarters down and then across
      const int row = warp_corner().row + i * FRAGMENT + lane / 8 % 2 * 8;
      ldmatrix_trans(operands.a[i], stage.a.at(k + lane % 8 + lane / 16 * 8, row));
    }
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      load_b<false>(operands.b[j], stage.b, warp_corner().col + j * FRAGMENT, k, lane);
    }
    operands.multiply(acc);
  }
}

// The block multiplies the rows of a and b from `begin` on.
__device__ inline void multiply_rows(RowStage* stages, Accumulator& acc, Matrix<In> a, Matrix<In> b,
                                     Tile corner, int begin) {
  const auto start_copies = [&](int k_tile) {
    copy_tile<THREADS>(stages[k_tile % STAGES].a, a, begin + k_tile * BLOCK_K, corner.row);
    copy_tile<THREADS>(stages[k_tile % STAGES].b, b, begin + k_tile * BLOCK_K, corner.col);
  };
  multistage_mainloop(a.rows - begin, start_copies, [&](int k_tile) {
    multiply_stage(stages[k_tile % STAGES], acc, threadIdx.x % WARP_SIZE);
  });
}

// a is M x K and b is M x N. out is every group's K x N, one below the other.
extern "C" __global__ void __launch_bounds__(THREADS)
    grouped_wgrad_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, const int* offsets,
                         int groups, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];

  const GroupedOrder<GROUP> order = {ceil_div(a.cols, BLOCK_M), ceil_div(b.cols, BLOCK_N)};
  const int group = blockIdx.x / order.size();
  const Tile tile = order[blockIdx.x % order.size()];
  const Tile corner = {tile.row * BLOCK_M, tile.col * BLOCK_N};

  Accumulator acc = {};
  if (offsets_are_valid(offsets, groups, a.rows)) {
    a.rows = b.rows = offsets[group];
    const int begin = group > 0 ? offsets[group - 1] : 0;
    multiply_rows(reinterpret_cast<RowStage*>(shared_bytes), acc, a, b, corner, begin);
  } else {
#pragma unroll
    for (int i = 0; i < DOWN * ACROSS * FRAGMENT_VALUES; ++i) {
      (&acc[0][0][0])[i] = not_a_number();
    }
  }
  out = {out.at(group * a.cols, 0), out.stride, a.cols, out.cols};
  store_tile(*reinterpret_cast<Shared*>(shared_bytes), acc, out, epilogue, corner);
}
