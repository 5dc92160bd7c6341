// A warp owns a compact WARP_M x WARP_N piece of the tile, and its lanes take turns through that
// piece four rows and four columns at a time. So every access moves a vector of four values.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, THREAD_M/N, MIN_BLOCKS
#include "epilogue/epilogue.cuh"
#include "tile/tile_share.cuh"

constexpr int WARPS_ACROSS = BLOCK_N / WARP_N;
constexpr int THREADS = BLOCK_M / WARP_M * WARPS_ACROSS * WARP_SIZE;
constexpr int LANES_DOWN = WARP_M / THREAD_M;
constexpr int LANES_ACROSS = WARP_N / THREAD_N;

constexpr int WIDTH = 4;
using Floats = Vector<float, WIDTH>;
using Accumulator = float[THREAD_M][THREAD_N];
using FetchedA = Fetched<In, BLOCK_M, BLOCK_K, WIDTH, THREADS>;
using FetchedB = Fetched<In, BLOCK_K, BLOCK_N, WIDTH, THREADS>;

// a is kept transposed, so that four of its rows lie side by side. Its padding spreads the
// transposing stores over more banks.
struct alignas(Floats) Stage {
  float a[BLOCK_K][BLOCK_M + WIDTH];
  float b[BLOCK_K][BLOCK_N];
};

// Where in the block's tile this thread's acc[i][j] lies. Lanes go down in pairs and then across:
// neighbours then load the same vector of b, and next-but-one neighbours the same vector of a.
__device__ inline int row_of(int i) {
  const int warp_row = threadIdx.x / WARP_SIZE / WARPS_ACROSS * WARP_M;
  const int lane_row = threadIdx.x % 2 + threadIdx.x % WARP_SIZE / (2 * LANES_ACROSS) * 2;
  return warp_row + (i / WIDTH * LANES_DOWN + lane_row) * WIDTH + i % WIDTH;
}

__device__ inline int col_of(int j) {
  const int warp_col = threadIdx.x / WARP_SIZE % WARPS_ACROSS * WARP_N;
  const int lane_col = threadIdx.x / 2 % LANES_ACROSS;
  return warp_col + (j / WIDTH * LANES_ACROSS + lane_col) * WIDTH + j % WIDTH;
}

__device__ inline void fill(Stage& stage, const FetchedA& a, const FetchedB& b) {
#pragma unroll
  for (int pass = 0; pass < FetchedA::PASSES; ++pass) {
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      stage.a[a.col() + i][a.row(pass)] = a[pass].values[i];
    }
  }
#pragma unroll
  for (int pass = 0; pass < FetchedB::PASSES; ++pass) {
    const auto [w, x, y, z] = b[pass].values;
    *reinterpret_cast<Floats*>(&stage.b[b.row(pass)][b.col()]) = {w, x, y, z};
  }
}

__device__ inline void multiply(const Stage& stage, Accumulator& acc) {
#pragma unroll
  for (int k = 0; k < BLOCK_K; ++k) {
    Floats a[THREAD_M / WIDTH];
    Floats b[THREAD_N / WIDTH];
#pragma unroll
    for (int i = 0; i < THREAD_M; i += WIDTH) {
      a[i / WIDTH] = *reinterpret_cast<const Floats*>(&stage.a[k][row_of(i)]);
    }
#pragma unroll
    for (int j = 0; j < THREAD_N; j += WIDTH) {
      b[j / WIDTH] = *reinterpret_cast<const Floats*>(&stage.b[k][col_of(j)]);
    }
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
      for (int j = 0; j < THREAD_N; ++j) {
        acc[i][j] += a[i / WIDTH].values[i % WIDTH] * b[j / WIDTH].values[j % WIDTH];
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    warp_tiled_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue) {
  __shared__ Stage stage;

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tile_row = blockIdx.x / tiles_across * BLOCK_M;
  const int tile_col = blockIdx.x % tiles_across * BLOCK_N;

  Accumulator acc = {};
  FetchedA a_share;
  FetchedB b_share;
  for (int tile_k = 0; tile_k < a.cols; tile_k += BLOCK_K) {
    a_share.fetch(a, tile_row, tile_k);
    b_share.fetch(b, tile_k, tile_col);
    fill(stage, a_share, b_share);
    __syncthreads();  // the stage is full
    multiply(stage, acc);
    __syncthreads();  // the stage may be overwritten
  }

#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_N; j += WIDTH) {
      const int row = tile_row + row_of(i);
      const int col = tile_col + col_of(j);
      out.store(row, col, epilogue.vector<WIDTH>(&acc[i][j], row, col));
    }
  }
}
