// fp8_blocks for few rows, in the form of skinny: the weights are WGMMA's first operand, and a
// cluster splits K. A lane's accumulators now lie in many rows of out, each with its own scale.
#include "config.cuh"  // BLOCK_M/N/K, CLUSTER
#include "mainloop/cluster_split_k.cuh"
#include "tile/block_scales.cuh"
#include "tile/operand_tile.cuh"

struct alignas(SWIZZLE_ALIGNMENT) Stage {
  OperandTile<BLOCK_M, true> a;
  OperandTile<BLOCK_N, true> b;
  ScaleTile scales;
};
using Shared = SplitKStorage<Stage>;

__device__ inline void multiply_slice(Shared& shared, Accumulator& totals, Slice slice, int warp,
                                      int lane) {
  const int left = warp / WARPGROUP_WARPS * WGMMA_M;
  State state;
#pragma unroll 1
  for (int k_tile = slice.begin; k_tile < slice.end; ++k_tile, state.advance()) {
    const Stage& stage = shared.stages[state.stage];
    shared.pipeline().consumer_wait(state);
    Accumulator partial;
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += STEP_K) {
      multiply_step(partial, stage.b, left, stage.a, k, /*accumulate=*/k > 0);
    }
    wgmma_commit();
    wgmma_wait<0>();
    wgmma_hold(partial);
#pragma unroll
    for (int i = 0; i < ACCUMULATORS; ++i) {
      const int row = fragment_col(lane, i);
      totals[i] += stage.scales.at(row, /*col=*/0) * partial[i];
    }
    __syncwarp();  // every lane has read its scales
    shared.pipeline().consumer_release(state.stage, lane);
  }
}

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS) __cluster_dims__(CLUSTER)
    fp8_skinny_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      Scales scale_a, Scales scale_b, Matrix<Out> out, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const Slice slice(out.rows, out.cols, K);
  if (threadIdx.x == CONSUMER_THREADS) {
    tma_prefetch(a);
    tma_prefetch(b);
    slice.prefetch([&](int k) { tma_prefetch_box(b, slice.tile.col, k); });
  }
  shared.pipeline().set_up(CONSUMER_WARPS, 1 + ScaleLoader::ARRIVALS);

  const auto produce = [&] {
    ScaleLoader scales(scale_a, scale_b, slice.tile, slice.begin);
    State state;
    for (int k_tile = slice.begin; k_tile < slice.end; ++k_tile, state.advance()) {
      Stage& stage = shared.stages[state.stage];
      Mbarrier& full = shared.full[state.stage];
      shared.pipeline().producer_acquire(state);
      if (elect_one()) {
        mbarrier_arrive_expect(full, sizeof(stage.a) + sizeof(stage.b));
        stage.b.load(Weights{b}, slice.tile.col, k_tile * BLOCK_K, full);
        stage.a.load(Source<>{a}, slice.tile.row, k_tile * BLOCK_K, full);
      }
      scales.load_next(stage.scales, full);
    }
    ScaleLoader::finish();
  };
  const auto multiply = [&](Accumulator& totals, int warp, int lane) {
    multiply_slice(shared, totals, slice, warp, lane);
  };
  split_k_gemm(shared, out, epilogue, slice.tile, produce, multiply);
}
