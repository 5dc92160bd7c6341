// A convolution is a product whose a is scattered over the images. cp.async lets every chunk come
// from anywhere, so only the copies of a are new.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES
#include "block_tile.cuh"
#include "im2col.cuh"

// b has a row for each filter, and out has a row for each pixel.
extern "C" __global__ void __launch_bounds__(THREADS)
    gemm(Im2col a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int index = blockIdx.x;
  const Tile corner = {index / tiles_across * BLOCK_M, index % tiles_across * BLOCK_N};

  Gather<BLOCK_M, BLOCK_K, THREADS> gather(a, corner.row);
  const auto start_copies = [&](int turn) {
    gather.copy_next(shared.stages[turn % STAGES].a, a);
    copy_tile<THREADS>(shared.stages[turn % STAGES].b, b, corner.col, turn * BLOCK_K);
    cp_async_commit();
  };
  for (int turn = 0; turn < STAGES - 1; ++turn) {
    start_copies(turn);
  }

  Accumulator acc = {};
  for (int turn = 0; turn < ceil_div(a.cols, BLOCK_K); ++turn) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();  // this turn's stage is full, and no one still reads the last turn's
    start_copies(turn + STAGES - 1);
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += FRAGMENT) {
      Operands operands;
      operands.load(shared.stages[turn % STAGES], k);
      operands.multiply(acc);
    }
  }
  cp_async_wait<0>();
  __syncthreads();  // the stages may be reused

  store_tile(shared, acc, out, epilogue, corner);
}
