// A batch of GEMMs of one shape. Persistent blocks take the tiles of them all from one list, and a
// tensor map with a third dimension gives every matrix edges of its own.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, GROUP, TRANSPOSED_A/B
#include "batch_epilogue.cuh"
#include "epilogue/finished_rows.cuh"
#include "mainloop/roles.cuh"
#include "scheduler/tile_scheduler.cuh"

struct Batch {
  int size;
  int a_step;  // from one GEMM's matrix to the next one's: 1, or 0 if they all share it
  int b_step;
};

using Shared = SharedStorage<!TRANSPOSED_A, TRANSPOSED_B, Box>;

// Where an operand's boxes come from: one matrix of the batch.
struct MatrixSource {
  static constexpr int slice = 0;  // no other block shares the load
  const TensorMap& map;
  int matrix;

  __device__ void load(void* box, int row, int col, Mbarrier& barrier) const {
    tma_load_3d(box, map, matrix, row, col, barrier);
  }
};

// The list holds all the tiles of one GEMM before any of the next.
struct BatchScheduler : TileScheduler<GROUP> {
  int size;

  __device__ int matrix() const { return index / order.size(); }
  __device__ bool done() const { return matrix() >= size; }
  __device__ Tile corner() const { return TileScheduler::corner(index % order.size()); }
};

__device__ inline void produce(Shared& shared, const TensorMap& a, const TensorMap& b, Batch batch,
                               BatchScheduler tiles, int K) {
  State state;
  for (; !tiles.done(); tiles.advance()) {
    const MatrixSource from_a = {a, tiles.matrix() * batch.a_step};
    const MatrixSource from_b = {b, tiles.matrix() * batch.b_step};
    shared.load_tile(state, from_a, from_b, tiles.corner(), K);
  }
}

__device__ inline void consume(Shared& shared, Matrix<Out> first_out, Epilogue first_epilogue,
                               BatchScheduler tiles, int K) {
  const int warp = consumer_warp();
  const int lane = threadIdx.x % WARP_SIZE;
  State state;
  Accumulator acc = {};
  for (; !tiles.done(); tiles.advance()) {
    shared.multiply_tile(state, acc, warp / WARPGROUP_WARPS, lane, K);

    Matrix<Out> out = first_out;
    Epilogue epilogue = first_epilogue;
    move_to_matrix(out, epilogue, tiles.matrix());
    const Tile tile = tiles.corner();
    store_rows(acc, shared.out[warp], out, epilogue, {tile.row + warp * FRAGMENT, tile.col}, lane);
  }
}

// `out` is the first GEMM's result, and the others lie below it.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    batched_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   Matrix<Out> out, Batch batch, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  if (threadIdx.x == WARP_SIZE) {
    tma_prefetch(a);
    tma_prefetch(b);
  }
  shared.pipeline().set_up(CONSUMER_WARPS);
  const BatchScheduler tiles = {{out.rows, out.cols}, batch.size};
  run_roles([&] { produce(shared, a, b, batch, tiles, K); },
            [&] { consume(shared, out, epilogue, tiles, K); });
}
