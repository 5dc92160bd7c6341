// The threads of a warp take neighbouring columns, so that together they touch adjacent bytes.
#include "config.cuh"  // In, Out, BLOCK
#include "epilogue/epilogue.cuh"

// a is M x K, b is K x N and out is M x N. All are row-major, so a leading dimension (lda, ldb,
// ldo) is the distance from one row to the next.
extern "C" __global__ void coalesced_kernel(const In* a, int64 lda, const In* b, int64 ldb,
                                            Out* out, int64 ldo, int M, int N, int K,
                                            Epilogue epilogue) {
  // The block owns one BLOCK x BLOCK tile of `out`. Tiles are numbered row by row.
  const int tiles_across = ceil_div(N, BLOCK);
  const int tile_row = blockIdx.x / tiles_across * BLOCK;
  const int tile_col = blockIdx.x % tiles_across * BLOCK;

  // The thread owns one element of that tile.
  const int row = tile_row + threadIdx.y;
  const int col = tile_col + threadIdx.x;
  if (row >= M || col >= N) {
    return;
  }

  float sum = 0.0f;
  for (int k = 0; k < K; ++k) {
    const float a_value = a[row * lda + k];
    const float b_value = b[k * ldb + col];
    sum += a_value * b_value;
  }
  out[row * ldo + col] = Out(epilogue(sum, row, col));
}
