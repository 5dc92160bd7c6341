// A convolution is a GEMM whose a is scattered over the images. cp.async lets every chunk come
// from anywhere, so only the copies of a are new.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES
#include "mainloop/block_tile.cuh"
#include "tile/im2col.cuh"

// b has a row for each filter, and out has a row for each pixel.
extern "C" __global__ void __launch_bounds__(THREADS)
    implicit_conv_mma_kernel(Im2col a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int index = blockIdx.x;
  const Tile corner = {index / tiles_across * BLOCK_M, index % tiles_across * BLOCK_N};

  Gather<BLOCK_M, BLOCK_K, THREADS> gather(a, corner.row);
  const auto start_copies = [&](int k_tile) {
    gather.copy_next(shared.stages[k_tile % STAGES].a, a);
    copy_tile<THREADS>(shared.stages[k_tile % STAGES].b, b, corner.col, k_tile * BLOCK_K);
  };
  Accumulator acc = {};
  multistage_mainloop(a.cols, start_copies, [&](int k_tile) {
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += FRAGMENT) {
      Operands operands;
      operands.load(shared.stages[k_tile % STAGES], k);
      operands.multiply(acc);
    }
  });

  store_tile(shared, acc, out, epilogue, corner);
}
