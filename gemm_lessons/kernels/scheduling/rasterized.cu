// Blocks start roughly in the order of their numbers. Giving neighbouring numbers to a compact
// patch of tiles makes the blocks that run together need the same data, which is then in the L2.
#include "config.cuh"  // In, Out, BLOCK_M/N, GROUP, HILBERT
#include "mainloop/block_tile.cuh"
#include "scheduler/hilbert_order.cuh"

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    rasterized_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int rows = ceil_div(out.rows, BLOCK_M);
  const int cols = ceil_div(out.cols, BLOCK_N);
  const int index = blockIdx.x;
  const Tile tile =
      HILBERT ? HilbertOrder{rows, cols}[index] : GroupedOrder<GROUP>{rows, cols}[index];
  const Tile corner = {tile.row * BLOCK_M, tile.col * BLOCK_N};

  Accumulator acc = {};
  multiply_tile(shared, acc, a, b, corner, 0, a.cols);
  store_tile(shared, acc, out, epilogue, corner);
}
