// Copies a matrix whose rows start anywhere into one whose rows TMA can read. A thread gathers one
// chunk, element by element. Its neighbours want the same sectors, so the L1 serves most loads.
#include "ptx/dependent_launch.cuh"
#include "tile/matrix.cuh"

constexpr int THREADS = 256;
constexpr int CHUNK = 8;   // 16-bit elements
constexpr int PASSES = 4;  // chunks for each thread, all in flight at once

// Each row of `to` has room for a whole last chunk.
extern "C" __global__ void __launch_bounds__(THREADS)
    align_rows_kernel(Matrix<uint16> from, Matrix<uint16> to) {
  wait_for_previous_kernel();
  allow_next_kernel();
  const int blocks_across = ceil_div(from.cols, blockDim.x * CHUNK);
  const int col = (blockIdx.x % blocks_across * blockDim.x + threadIdx.x) * CHUNK;
  const int top = (blockIdx.x / blocks_across * blockDim.y + threadIdx.y) * PASSES;

  Vector<uint16, CHUNK> chunks[PASSES];
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) {
      chunks[pass].values[i] = from.load(top + pass, col + i);
    }
  }
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    if (to.holds(top + pass, col)) {
      *reinterpret_cast<Vector<uint16, CHUNK>*>(to.at(top + pass, col)) = chunks[pass];
    }
  }
}
