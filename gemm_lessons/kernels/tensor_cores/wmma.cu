// A warp hands its outer products to the Tensor Cores. It loads fragments of a and b where a thread
// loaded values, and one mma_sync multiplies a pair of them into a 16 x 16 accumulator fragment.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, PAD
#include "epilogue/epilogue.cuh"
#include "tile/tile_share.cuh"
#include "ptx/wmma.cuh"

constexpr int WARPS_ACROSS = BLOCK_N / WARP_N;
constexpr int WARPS = BLOCK_M / WARP_M * WARPS_ACROSS;
constexpr int THREADS = WARPS * WARP_SIZE;
constexpr int CHUNK = CHUNK_BYTES / sizeof(In);

using Acc = float;
using Accumulator = AccFragment<Acc>[WARP_M / FRAGMENT][WARP_N / FRAGMENT];

template <int ROWS, int COLS>
struct alignas(WMMA_ALIGNMENT) SharedTile {
  In data[ROWS][COLS + PAD];

  __device__ In* at(int row, int col) { return &data[row][col]; }
};

// b is kept transposed, so that it is K-major, as a is.
struct Stage {
  SharedTile<BLOCK_M, BLOCK_K> a;
  SharedTile<BLOCK_N, BLOCK_K> b;
};

union Shared {
  Stage stage;
  Acc scratch[WARPS][FRAGMENT][FRAGMENT];  // once the mainloop is over
};

// The block fills a tile from the piece of `matrix` whose corner is (top, left).
template <int ROWS, int COLS>
__device__ inline void load_tile(SharedTile<ROWS, COLS>& tile, Matrix<In> matrix, int top,
                                 int left) {
  Fetched<In, ROWS, COLS, CHUNK, THREADS> share;
  share.fetch(matrix, top, left);
#pragma unroll
  for (int pass = 0; pass < share.PASSES; ++pass) {
    auto* place = reinterpret_cast<Vector<In, CHUNK>*>(tile.at(share.row(pass), share.col()));
    *place = rounded_for_wmma(share[pass]);
  }
}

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
    wmma_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  __shared__ Shared shared;

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tile_row = blockIdx.x / tiles_across * BLOCK_M;
  const int tile_col = blockIdx.x % tiles_across * BLOCK_N;

  const int warp = threadIdx.x / WARP_SIZE;
  const int warp_row = warp / WARPS_ACROSS * WARP_M;
  const int warp_col = warp % WARPS_ACROSS * WARP_N;

  Accumulator acc;
  clear(acc);
  for (int tile_k = 0; tile_k < a.cols; tile_k += BLOCK_K) {
    load_tile(shared.stage.a, a, tile_row, tile_k);
    load_tile(shared.stage.b, b, tile_col, tile_k);
    __syncthreads();  // the stage is full
    multiply(shared.stage, acc, warp_row, warp_col);
    __syncthreads();  // the stage may be overwritten
  }

  store_accumulators(acc, shared.scratch[warp], out, epilogue, tile_row + warp_row,
                     tile_col + warp_col);
}
