// Many GEMMs in one launch. Each has its own rows of a and of out, and its own b, which may lie
// anywhere. Persistent blocks take the tiles of them all from one list.
#include "config.cuh"  // In, Out
#include "mainloop/block_tile.cuh"
#include "capacity.cuh"  // MOST_GROUPS
#include "scheduler/group_schedule.cuh"

struct Weights {
  Matrix<In> of[MOST_GROUPS];
};

// a is M x K, each b is given transposed as N x K, and out is M x N. Group g ends at offsets[g].
extern "C" __global__ void __launch_bounds__(THREADS)
    pointer_array_kernel(Matrix<In> a, const __grid_constant__ Weights b, Matrix<Out> out,
                         const int* offsets, int groups, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  GroupSchedule tiles = schedule_groups(offsets, groups, out);
  for (; tiles.find(); tiles.advance()) {
    Accumulator acc = {};
    multiply_tile(shared, acc, a, b.of[tiles.group], tiles.corner(), 0, a.cols);
    store_tile(shared, acc, tiles.up_to_end(out), epilogue, tiles.corner());
    __syncthreads();  // the next tile's copies overwrite what this one's stores read
  }
  clear_rows(out, tiles, threadIdx.x / WARP_SIZE, WARPS);
}
