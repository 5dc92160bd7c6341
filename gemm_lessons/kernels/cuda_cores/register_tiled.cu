// A thread owns THREAD_M x THREAD_N accumulators. It loads a short column of a and a short row of b
// into registers, and multiplies every pair: an outer product.
#include "config.cuh"  // In, Out, BLOCK_M, BLOCK_N, BLOCK_K, THREAD_M, THREAD_N
#include "epilogue/epilogue.cuh"
#include "tile/matrix.cuh"

constexpr int THREADS_ACROSS = BLOCK_N / THREAD_N;
constexpr int THREADS = BLOCK_M / THREAD_M * THREADS_ACROSS;

// The block fills a tile from the piece of `matrix` whose corner is (top, left).
template <int ROWS, int COLS>
__device__ inline void load_tile(float (&tile)[ROWS][COLS], Matrix<In> matrix, int top, int left) {
#pragma unroll
  for (int first = 0; first < ROWS * COLS; first += THREADS) {
    const int row = (first + threadIdx.x) / COLS;
    const int col = (first + threadIdx.x) % COLS;
    tile[row][col] = matrix.load(top + row, left + col);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    register_tiled_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  __shared__ float a_tile[BLOCK_M][BLOCK_K];
  __shared__ float b_tile[BLOCK_K][BLOCK_N];

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tile_row = blockIdx.x / tiles_across * BLOCK_M;
  const int tile_col = blockIdx.x % tiles_across * BLOCK_N;

  // The corner of this thread's accumulators, within the block's tile.
  const int thread_row = threadIdx.x / THREADS_ACROSS * THREAD_M;
  const int thread_col = threadIdx.x % THREADS_ACROSS * THREAD_N;

  float acc[THREAD_M][THREAD_N] = {};
  for (int tile_k = 0; tile_k < a.cols; tile_k += BLOCK_K) {
    load_tile(a_tile, a, tile_row, tile_k);
    load_tile(b_tile, b, tile_k, tile_col);
    __syncthreads();  // the tiles are full

#pragma unroll
    for (int k = 0; k < BLOCK_K; ++k) {
      float a_values[THREAD_M];
      float b_values[THREAD_N];
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i) {
        a_values[i] = a_tile[thread_row + i][k];
      }
#pragma unroll
      for (int j = 0; j < THREAD_N; ++j) {
        b_values[j] = b_tile[k][thread_col + j];
      }
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
        for (int j = 0; j < THREAD_N; ++j) {
          acc[i][j] += a_values[i] * b_values[j];
        }
      }
    }
    __syncthreads();  // the tiles may be overwritten
  }

#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_N; ++j) {
      const int row = tile_row + thread_row + i;
      const int col = tile_col + thread_col + j;
      out.store(row, col, Out(epilogue(acc[i][j], row, col)));
    }
  }
}
