// swizzled, with a switch for each of its pipelines, and for each kind of work that they overlap.
#include "config.cuh"  // COPY_AHEAD, LOAD_AHEAD, COPIES, MULTIPLIES
#include "mainloop/block_tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    pipelines_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int index = blockIdx.x;
  const Tile corner = {index / tiles_across * BLOCK_M, index % tiles_across * BLOCK_N};
  const auto start_copies = [&](Stage& stage, int tile_k) {
    copy_tile<THREADS>(stage.a, a, corner.row, tile_k);
    copy_tile<THREADS>(stage.b, b, corner.col, tile_k);
    cp_async_commit();
  };
  for (int stage = 0; stage < STAGES; ++stage) {
    start_copies(shared.stages[stage], stage * BLOCK_K);
  }
  cp_async_wait<COPIES ? STAGES - 1 : 0>();
  __syncthreads();

  int current = 0;
  const auto next_stage = [&](int tile_k) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    if constexpr (COPIES) {
      start_copies(shared.stages[current], tile_k + STAGES * BLOCK_K);
    }
    if constexpr (!COPY_AHEAD) {
      cp_async_wait<0>();  // so that no copy overlaps this block's arithmetic
    }
    current = (current + 1) % STAGES;
  };

  Accumulator acc = {};
  Operands operands[2];
  operands[0].load(shared.stages[current], 0);
  for (int tile_k = 0; tile_k < a.cols; tile_k += BLOCK_K) {
#pragma unroll(LOAD_AHEAD ? STEPS : 1)  // unrolled, the compiler would load ahead by itself
    for (int step = 0; step < STEPS; ++step) {
      if constexpr (MULTIPLIES && !LOAD_AHEAD) {
        operands[0].multiply(acc);
      }
      if (step == STEPS - 1) {
        next_stage(tile_k);
      }
      const int next = (step + 1) % STEPS;
      if constexpr (MULTIPLIES) {
        operands[LOAD_AHEAD ? next % 2 : 0].load(shared.stages[current], next * FRAGMENT);
      }
      if constexpr (MULTIPLIES && LOAD_AHEAD) {
        operands[step % 2].multiply(acc);
      }
    }
  }
  cp_async_wait<0>();
  __syncthreads();

  store_tile(shared, acc, out, epilogue, corner);
}
