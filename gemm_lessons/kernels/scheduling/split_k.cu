// Several blocks share each tile of `out`, and each takes one slice of K. They leave partial
// results in an fp32 workspace, and a second kernel adds those up and applies the epilogue.
#include "config.cuh"  // In, BLOCK_M/N/K, ATOMIC
#include "mainloop/block_tile.cuh"

// The grid has a row of blocks for each slice of `slice_k` elements. Their partial results lie
// `slice_size` floats apart. With ATOMIC they all add into one, which starts as zeros.
extern "C" __global__ void __launch_bounds__(THREADS)
    split_k_kernel(Matrix<In> a, Matrix<In> b, Matrix<float> slice, int64 slice_size, int slice_k) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(slice.cols, BLOCK_N);
  const int tile = blockIdx.x;
  const Tile corner = {tile / tiles_across * BLOCK_M, tile % tiles_across * BLOCK_N};
  const int begin = blockIdx.y * slice_k;

  Accumulator acc = {};
  multiply_tile(shared, acc, a, b, corner, begin, begin + min(slice_k, a.cols - begin));

  // Four lanes' pairs of floats fill a sector, so these can go straight from the registers.
  slice.data += ATOMIC ? 0 : blockIdx.y * slice_size;
  const int lane = threadIdx.x % WARP_SIZE;
  const int top = corner.row + warp_corner().row;
  const int left = corner.col + warp_corner().col;
#pragma unroll
  for (int i = 0; i < DOWN * ACROSS; ++i) {
#pragma unroll
    for (int value = 0; value < FRAGMENT_VALUES; value += 2) {
      const int row = top + i / ACROSS * FRAGMENT + fragment_row(lane, value);
      const int col = left + i % ACROSS * FRAGMENT + fragment_col(lane, value);
      const float* pair = &acc[i / ACROSS][i % ACROSS][value];
      if (!slice.holds(row, col)) {  // rows have room for a whole last pair
        continue;
      }
      if constexpr (ATOMIC) {
        atomicAdd(slice.at(row, col), pair[0]);
        atomicAdd(slice.at(row, col + 1), pair[1]);
      } else {
        *reinterpret_cast<float2*>(slice.at(row, col)) = {pair[0], pair[1]};
      }
    }
  }
}
