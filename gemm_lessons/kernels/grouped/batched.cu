// A batch of GEMMs of one shape. Persistent blocks take the tiles of them all from one list, and a
// tensor map with a third dimension gives every matrix edges of its own.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, GROUP, TRANSPOSED_A/B
#include "batch_epilogue.cuh"

[[maybe_unused]] constexpr bool READ_ONCE = false;  // only the general Source reads it
#include "pipeline.cuh"

// Where an operand's boxes come from: one matrix of the batch.
template <>
struct Source<1> {
  static constexpr int slice = 0;  // no other block shares the load
  const TensorMap& map;
  int matrix;

  __device__ void load(void* box, int row, int col, Mbarrier& barrier) const {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];"
                 :
                 : "r"(shared_address(box)), "l"(&map), "r"(col), "r"(row), "r"(matrix),
                   "r"(shared_address(&barrier))
                 : "memory");
  }
};

struct Batch {
  int size;
  int a_step;  // from one GEMM's matrix to the next one's: 1, or 0 if they all share it
  int b_step;
};

// The tiles of this block. The list holds all the tiles of one GEMM before any of the next.
struct Schedule {
  GroupedOrder<GROUP> order;
  int size;
  int index = blockIdx.x;

  __device__ bool done() const { return matrix() >= size; }
  __device__ void advance() { index += gridDim.x; }
  __device__ int matrix() const { return index / order.size(); }

  __device__ Tile corner() const {
    const Tile tile = order[index % order.size()];
    return {tile.row * BLOCK_M, tile.col * BLOCK_N};
  }
};

__device__ inline void produce(Shared& shared, const TensorMap& a, const TensorMap& b, Batch batch,
                               Schedule tiles, int K) {
  Ring<STAGES> ring;
  for (; !tiles.done(); tiles.advance()) {
    const Tile tile = tiles.corner();
    for (int k = 0; k < K; k += BLOCK_K, ring.advance()) {
      Mbarrier& full = shared.full[ring.stage];
      mbarrier_wait(shared.empty[ring.stage], ring.parity ^ 1);  // the previous phase's release
      mbarrier_arrive_expect(full, sizeof(shared.a[0]) + sizeof(shared.b[0]));
      shared.a[ring.stage].load({a, tiles.matrix() * batch.a_step}, tile.row, k, full);
      shared.b[ring.stage].load({b, tiles.matrix() * batch.b_step}, tile.col, k, full);
    }
  }
}

__device__ inline void consume(Shared& shared, Matrix<Out> first_out, Epilogue first_epilogue,
                               Schedule tiles, int K) {
  const int warp = uniform(threadIdx.x / WARP_SIZE - WARPGROUP_WARPS);
  const int lane = threadIdx.x % WARP_SIZE;
  Ring<STAGES> ring;
  for (; !tiles.done(); tiles.advance()) {
    Accumulator acc;
    multiply_tile(shared, ring, acc, warp / WARPGROUP_WARPS, lane, K);

    Matrix<Out> out = first_out;
    Epilogue epilogue = first_epilogue;
    move_to_matrix(out, epilogue, tiles.matrix());
    const Tile tile = tiles.corner();
    FinishedRows<false> finished;
    finished.take(acc, epilogue, {tile.row + warp * FRAGMENT, tile.col}, lane);
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      finished.store(box, shared.out[warp], out, epilogue, lane);
    }
  }
}

// `out` is the first GEMM's result, and the others lie below it.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Matrix<Out> out,
         Batch batch, int K, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  set_up(shared, a, b);
  const Schedule tiles = {{ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)}, batch.size};
  if (threadIdx.x < WARPGROUP_SIZE) {
    if constexpr (CONSUMERS > 1) {  // a lone consumer has all the registers that it needs
      shrink_registers<PRODUCER_REGISTERS>();
    }
    if (threadIdx.x == 0) {
      produce(shared, a, b, batch, tiles, K);
    }
  } else {
    if constexpr (CONSUMERS > 1) {
      grow_registers<CONSUMER_REGISTERS>();
    }
    consume(shared, out, epilogue, tiles, K);
  }
}
