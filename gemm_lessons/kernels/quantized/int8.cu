// swizzled, for 8-bit integers. Copies and ldmatrix move the same bytes as before, but those bytes
// are twice as many elements along K. The accumulators are 32-bit integers, and exact.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, STAGES
#include "mainloop/block_tile.cuh"
#if __CUDA_ARCH__ >= 800
#include "ptx/mma_int8.cuh"
#endif

// What a warp multiplies in one step. b must be K-major: ldmatrix transposes only 16-bit values.
struct IntegerOperands {
  Operand a[DOWN];
  Operand b[ACROSS];

  __device__ void load(Stage& stage, int k) {
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      const int row = warp_corner().row + i * FRAGMENT + lane % 16;
      ldmatrix(a[i], stage.a.at(row, k + lane / 16 * CHUNK_BYTES));
    }
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      const int col = warp_corner().col + j * FRAGMENT + lane % 8 + lane / 16 * 8;
      ldmatrix(b[j], stage.b.at(col, k + lane / 8 % 2 * CHUNK_BYTES));
    }
  }

  __device__ void multiply(Accumulator& acc) const {
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        mma_m16n8k32(&acc[i][j][0], a[i], &b[j][0]);
        mma_m16n8k32(&acc[i][j][4], a[i], &b[j][2]);
      }
    }
  }
};

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    int8_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tile_row = blockIdx.x / tiles_across * BLOCK_M;
  const int tile_col = blockIdx.x % tiles_across * BLOCK_N;

  Accumulator acc = {};
  multiply_tile<IntegerOperands>(shared, acc, a, b, {tile_row, tile_col}, 0, a.cols);
  store_tile(shared, acc, out, epilogue, {tile_row, tile_col});
}
