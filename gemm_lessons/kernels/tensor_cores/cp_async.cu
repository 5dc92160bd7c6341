// A pipeline. Shared memory is a circular buffer of STAGES stages, which cp.async fills: while one
// stage is multiplied, the copies into all the others are on their way.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, PAD, STAGES
#include "ptx/cp_async.cuh"
#include "epilogue/epilogue.cuh"
#include "ptx/wmma.cuh"

constexpr int WARPS_ACROSS = BLOCK_N / WARP_N;
constexpr int WARPS = BLOCK_M / WARP_M * WARPS_ACROSS;
constexpr int THREADS = WARPS * WARP_SIZE;

using Acc = float;
using Accumulator = AccFragment<Acc>[WARP_M / FRAGMENT][WARP_N / FRAGMENT];

template <int ROWS, int COLS>
struct alignas(WMMA_ALIGNMENT) SharedTile {
  static constexpr int HEIGHT = ROWS;
  static constexpr int WIDTH = COLS;
  In data[ROWS][COLS + PAD];

  __device__ In* at(int row, int col) { return &data[row][col]; }
};

// b is kept transposed, so that it is K-major, as a is.
struct Stage {
  SharedTile<BLOCK_M, BLOCK_K> a;
  SharedTile<BLOCK_N, BLOCK_K> b;
};

union Shared {
  Stage stages[STAGES];
  Acc scratch[WARPS][FRAGMENT][FRAGMENT];  // once the mainloop is over
};

__device__ inline void multiply(Stage& stage, Accumulator& acc, int warp_row, int warp_col) {
#pragma unroll
  for (int k = 0; k < BLOCK_K; k += WMMA_K) {
    AFragment a[WARP_M / FRAGMENT];
    BFragment b[WARP_N / FRAGMENT];
#pragma unroll
    for (int i = 0; i < WARP_M / FRAGMENT; ++i) {
      load_matrix_sync(a[i], stage.a.at(warp_row + i * FRAGMENT, k), BLOCK_K + PAD);
    }
#pragma unroll
    for (int j = 0; j < WARP_N / FRAGMENT; ++j) {
      load_matrix_sync(b[j], stage.b.at(warp_col + j * FRAGMENT, k), BLOCK_K + PAD);
    }
#pragma unroll
    for (int i = 0; i < WARP_M / FRAGMENT; ++i) {
#pragma unroll
      for (int j = 0; j < WARP_N / FRAGMENT; ++j) {
        mma_sync(acc[i][j], a[i], b[j], acc[i][j]);
      }
    }
  }
}

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    cp_async_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tile_row = blockIdx.x / tiles_across * BLOCK_M;
  const int tile_col = blockIdx.x % tiles_across * BLOCK_N;

  const int warp = threadIdx.x / WARP_SIZE;
  const int warp_row = warp / WARPS_ACROSS * WARP_M;
  const int warp_col = warp % WARPS_ACROSS * WARP_N;

  // One group for each k-tile. One past the end of K reads nothing, but is still counted.
  const auto start_copies = [&](Stage& stage, int tile_k) {
    copy_tile<THREADS>(stage.a, a, tile_row, tile_k);
    copy_tile<THREADS>(stage.b, b, tile_col, tile_k);
    cp_async_commit();
  };
  for (int stage = 0; stage < STAGES - 1; ++stage) {
    start_copies(shared.stages[stage], stage * BLOCK_K);
  }

  Accumulator acc;
  clear(acc);
  int previous = STAGES - 1;
  for (int tile_k = 0; tile_k < a.cols; tile_k += BLOCK_K) {
    const int current = (previous + 1) % STAGES;
    cp_async_wait<STAGES - 2>();  // this thread's share of the current stage has landed
    __syncthreads();              // so has everyone's, and no one still reads the previous stage
    start_copies(shared.stages[previous], tile_k + (STAGES - 1) * BLOCK_K);
    multiply(shared.stages[current], acc, warp_row, warp_col);
    previous = current;
  }
  cp_async_wait<0>();
  __syncthreads();  // the stages may be reused

  store_accumulators(acc, shared.scratch[warp], out, epilogue, tile_row + warp_row,
                     tile_col + warp_col);
}
