// The second kernel of split-K: adds up the slices in the workspace, in an order that never
// changes, and then applies the epilogue, once.
#include "config.cuh"  // Out
#include "ptx/dependent_launch.cuh"
#include "epilogue/epilogue.cuh"

constexpr int THREADS = 256;
constexpr int WIDTH = 4;
using Floats = Vector<float, WIDTH>;

__device__ inline void add(Floats& sum, Floats part) {
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    sum.values[i] += part.values[i];
  }
}

// threadIdx.x picks a vector of `out`. A small result has too few of those to fill the GPU, so the
// threads along y share that vector's slices among them.
extern "C" __global__ void __launch_bounds__(THREADS)
    reduce_slices_kernel(const float* workspace, int64 stride, int slices, Matrix<Out> out,
                         Epilogue epilogue) {
  __shared__ Floats shares[THREADS];
  const int64 slice_size = out.rows * stride;
  const int64 offset = (int64(blockIdx.x) * blockDim.x + threadIdx.x) * WIDTH;

  wait_for_previous_kernel();  // these two matter only to the Hopper kernels of part 5
  allow_next_kernel();

  Floats sum = {};
  if (offset < slice_size) {
#pragma unroll 8
    for (int slice = threadIdx.y; slice < slices; slice += blockDim.y) {
      add(sum, *reinterpret_cast<const Floats*>(workspace + slice * slice_size + offset));
    }
  }
  shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();

  if (offset < slice_size && threadIdx.y == 0) {
    for (int other = 1; other < blockDim.y; ++other) {
      add(sum, shares[other * blockDim.x + threadIdx.x]);
    }
    const int row = offset / stride;
    const int col = offset % stride;
    out.store(row, col, epilogue.vector<WIDTH>(sum.values, row, col));
  }
}
