#include "config.cuh"  // In, Out, THREADS
#include "tile/matrix.cuh"

extern "C" __global__ void min_plus_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out) {
  const int index = blockIdx.x * THREADS + threadIdx.x;
  const int row = index / out.cols;
  const int col = index % out.cols;
  float least = a.load(row, 0) + b.load(0, col);
  for (int k = 1; k < a.cols; ++k) {
    least = fminf(least, a.load(row, k) + b.load(k, col));
  }
  out.store(row, col, least);
}
