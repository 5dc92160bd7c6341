// The block loads a tile of each operand into shared memory once, and all its threads use it.
#include "config.cuh"  // In, Out, BLOCK, PAD
#include "epilogue/epilogue.cuh"

// a is M x K, b is K x N and out is M x N. All are row-major, so a leading dimension (lda, ldb,
// ldo) is the distance from one row to the next.
extern "C" __global__ void smem_tiled_kernel(const In* a, int64 lda, const In* b, int64 ldb,
                                             Out* out, int64 ldo, int M, int N, int K,
                                             Epilogue epilogue) {
  __shared__ float a_tile[BLOCK][BLOCK];
  __shared__ float b_tile[BLOCK][BLOCK + PAD];

  // The block owns one BLOCK x BLOCK tile of `out`. Tiles are numbered row by row.
  const int tiles_across = ceil_div(N, BLOCK);
  const int tile_row = blockIdx.x / tiles_across * BLOCK;
  const int tile_col = blockIdx.x % tiles_across * BLOCK;

  // The thread owns one element of that tile. Even if that lies past the edge, it helps to load.
  const int y = threadIdx.y;
  const int x = threadIdx.x;
  const int row = tile_row + y;
  const int col = tile_col + x;

  float sum = 0.0f;
  for (int tile_k = 0; tile_k < K; tile_k += BLOCK) {
    a_tile[y][x] = row < M && tile_k + x < K ? float(a[row * lda + tile_k + x]) : 0.0f;
    b_tile[y][x] = tile_k + y < K && col < N ? float(b[(tile_k + y) * ldb + col]) : 0.0f;
    __syncthreads();  // the tiles are full

#pragma unroll
    for (int k = 0; k < BLOCK; ++k) {
      const float a_value = a_tile[y][k];
      const float b_value = b_tile[k][x];
      sum += a_value * b_value;
    }
    __syncthreads();  // the tiles may be overwritten
  }
  if (row < M && col < N) {
    out[row * ldo + col] = Out(epilogue(sum, row, col));
  }
}
