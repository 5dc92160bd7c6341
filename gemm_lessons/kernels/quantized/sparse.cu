// a has two zeros in every four elements, and comes without them. Its metadata says where the other
// two belong, and mma.sp uses that to pick their partners out of b.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, WARP_M/N, STAGES, GROUP
#include "mainloop/block_tile.cuh"
#include "ptx/mma_sparse.cuh"
#include "ptx/wgmma.cuh"  // uniform

constexpr int SPARSE_K = 32;           // the K of one mma.sp
constexpr int PIECE_K = 2 * SPARSE_K;  // 16 rows of so many elements have one word for each lane

struct SparseStage {
  SharedTile<BLOCK_M, BLOCK_K / 2> values;
  SharedTile<BLOCK_N, BLOCK_K> b;
};

// A lane's word for each of its warp's fragments. They are stored in the lanes' order, and only
// this lane wants them, so they come straight from global memory.
struct Metadata {
  uint32 words[DOWN];

  // Zeros are not legal, so a piece past an edge repeats the last one. Its values are zeros.
  __device__ Metadata(Matrix<uint32> all, int top, int k, int lane) {
    const int col = min(k / PIECE_K * WARP_SIZE, all.cols - WARP_SIZE) + lane;
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      words[i] = *all.at(min(top / FRAGMENT + i, all.rows - 1), col);
    }
  }
};

// What a warp multiplies in one step.
struct SparseOperands {
  Operand a[DOWN];
  Operand b[2 * ACROSS];  // 8 columns each

  __device__ void load_values(SparseStage& stage, int k, int lane) {
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      load_a(a[i], stage.values, warp_corner().row + i * FRAGMENT, k / 2, lane);
    }
  }

  __device__ void load_columns(int j, SparseStage& stage, int k, int lane) {
    ldmatrix(b[j], stage.b.at(warp_corner().col + j * 8 + lane % 8, k + lane / 8 * 8));
  }

  // Multiplies these, and loads the next step's from `k`. With twice the K, there is no room
  // for two sets of b, so each of its operands is replaced as soon as it has been used.
  template <int HALF>
  __device__ void step(Accumulator& acc, Metadata metadata, SparseStage& stage, int k, int lane) {
    const SparseOperands old = *this;
    load_values(stage, k, lane);
#pragma unroll
    for (int j = 0; j < 2 * ACROSS; ++j) {
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
        mma_sparse<In, HALF>(&acc[i][j / 2][j % 2 * 4], old.a[i], old.b[j], metadata.words[i]);
      }
      load_columns(j, stage, k, lane);
    }
  }
};

// values is M x K/2, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    sparse_kernel(Matrix<In> values, Matrix<uint32> metadata, Matrix<In> b, Matrix<Out> out,
                  Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  SparseStage* stages = reinterpret_cast<SparseStage*>(shared_bytes);

  const GroupedOrder<GROUP> order = {ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)};
  const Tile corner = {order[blockIdx.x].row * BLOCK_M, order[blockIdx.x].col * BLOCK_N};
  const auto start_copies = [&](int stage, int tile_k) {
    copy_tile<THREADS>(stages[stage].values, values, corner.row, tile_k / 2);
    copy_tile<THREADS>(stages[stage].b, b, corner.col, tile_k);
  };
  const int lane = threadIdx.x % WARP_SIZE;
  const int top = uniform(corner.row + warp_corner().row);  // registers are short
  Metadata next(metadata, top, 0, lane);
  fill_stages([&](int stage) { start_copies(stage, stage * BLOCK_K); });

  Accumulator acc = {};
  SparseOperands operands;
  int current = 0;
  operands.load_values(stages[current], 0, lane);
#pragma unroll
  for (int j = 0; j < 2 * ACROSS; ++j) {
    operands.load_columns(j, stages[current], 0, lane);
  }
  for (int tile_k = 0; tile_k < b.cols; tile_k += BLOCK_K) {
    Metadata piece = next;
    const auto refill = [&](int stage) { start_copies(stage, tile_k + STAGES * BLOCK_K); };
    pipelined_k_tile<BLOCK_K / SPARSE_K>(current, refill, [&](int step) {
      const int next_k = (step + 1) * SPARSE_K % BLOCK_K;
      if (step % 2 == 0) {
        piece = next;
        next = Metadata(metadata, top, tile_k + step * SPARSE_K + PIECE_K, lane);
        operands.step<0>(acc, piece, stages[current], next_k, lane);
      } else {
        operands.step<1>(acc, piece, stages[current], next_k, lane);
      }
    });
  }
  drain_stages();

  store_tile(*reinterpret_cast<Shared*>(shared_bytes), acc, out, epilogue, corner);
}
