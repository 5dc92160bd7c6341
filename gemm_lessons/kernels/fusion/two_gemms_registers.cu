// Two GEMMs in a row: out = second(hidden @ b1), where hidden = first(a @ b0). Each warp
// computes whole rows of `hidden`, whose accumulators become the next mma's operands in place.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, BLOCK_N1, WARP_N, STAGES
#include "mainloop/block_tile.cuh"

static_assert(WARP_N == BLOCK_N, "a warp needs whole rows of hidden");

// No block wants a row of a or of out again, but they all want b0.
constexpr CachePolicy ONCE = CachePolicy::EVICT_FIRST;

struct Memory {
  Stage stages[STAGES];
  SharedTile<BLOCK_N1, BLOCK_N> b1;  // all of it, transposed
  OutTile out[WARPS];                // apart from the stages, which are never idle
};

// A fragment's accumulators lie in the lanes just as an operand's elements must: four 8 x 8
// quarters, down and then across, with two neighbours in each lane. So nothing has to move.
__device__ inline void to_operand(Operand& operand, const float (&acc)[FRAGMENT_VALUES],
                                  const nodes::HiddenTree& first, int top, int left, int width) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int value = 0; value < FRAGMENT_VALUES; value += 2) {
    const int row = top + fragment_row(lane, value);
    const int col = left + fragment_col(lane, value);
    const auto [x, y] = first.visit<2>({acc[value], acc[value + 1]}, row, col).values;
    operand[value / 2] = pack<In>(col < width ? x : 0.0f, col + 1 < width ? y : 0.0f);
  }
}

// The warp multiplies its rows of hidden by BLOCK_N columns of b1. Only b1 has to be loaded.
__device__ inline void multiply_hidden(Accumulator& acc, const Operand (&hidden)[DOWN][ACROSS],
                                       Memory& memory, int tile_col) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int k = 0; k < ACROSS; ++k) {  // hidden's columns are this GEMM's K
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) {
      Operand b;
      load_b<true>(b, memory.b1, tile_col + j * FRAGMENT, k * FRAGMENT, lane);
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
        multiply_fragments<In>(acc[i][j], hidden[i][k], b);
      }
    }
  }
}

// The first GEMM's pipeline. Its copies run on from one of the block's tiles to the next.
struct Feed {
  Stage* stages;
  Matrix<In> a;
  Matrix<In> b0;
  int tile = blockIdx.x;  // what the next copies are for
  int tile_k = 0;
  int current = 0;  // the stage that is being multiplied

  __device__ void start_copies(Stage& stage) {
    if (tile < ceil_div(a.rows, BLOCK_M)) {
      copy_tile<THREADS, ONCE>(stage.a, a, tile * BLOCK_M, tile_k);
      copy_tile<THREADS>(stage.b, b0, 0, tile_k);
    }
    tile_k += BLOCK_K;
    if (tile_k >= a.cols) {
      tile_k = 0;
      tile += gridDim.x;
    }
  }

  // The mainloop of multiply_tile, which here begins and ends with every stage full.
  __device__ void multiply(Accumulator& acc) {
    Operands operands[2];
    operands[0].load(stages[current], 0);
    for (int left = a.cols; left > 0; left -= BLOCK_K) {
      const auto refill = [&](int stage) { start_copies(stages[stage]); };
      pipelined_k_tile<STEPS>(current, refill, [&](int step) {
        const int next = (step + 1) % STEPS;
        if (next > 0 || left > BLOCK_K) {
          operands[next % 2].load(stages[current], next * FRAGMENT);
        }
        operands[step % 2].multiply(acc);
      });
    }
  }
};

// a is M x K and out is M x N1. b0 and b1 are given transposed, as N x K and N1 x N.
extern "C" __global__ void __launch_bounds__(THREADS)
    two_gemms_registers_kernel(Matrix<In> a, Matrix<In> b0, Matrix<In> b1, Matrix<Out> out,
                               nodes::HiddenTree first, Epilogue second) {
  extern __shared__ __align__(128) char shared_bytes[];
  Memory& memory = *reinterpret_cast<Memory*>(shared_bytes);
  Shared& out_tiles = *reinterpret_cast<Shared*>(memory.out);  // store_tile uses nothing else of it

  Feed feed = {memory.stages, a, b0};
  copy_tile<THREADS>(memory.b1, b1, 0, 0);
  fill_stages([&](int stage) { feed.start_copies(memory.stages[stage]); });  // b1 lands with them

  for (int tile = blockIdx.x; tile < ceil_div(a.rows, BLOCK_M); tile += gridDim.x) {
    const int tile_row = tile * BLOCK_M;
    Accumulator acc = {};
    feed.multiply(acc);

    Operand hidden[DOWN][ACROSS];
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        const int top = tile_row + warp_corner().row + i * FRAGMENT;
        to_operand(hidden[i][j], acc[i][j], first, top, j * FRAGMENT, b0.rows);
      }
    }
    for (int tile_col = 0; tile_col < out.cols; tile_col += BLOCK_N) {
      Accumulator out_acc = {};
      multiply_hidden(out_acc, hidden, memory, tile_col);
      store_tile<ONCE>(out_tiles, out_acc, out, second, {tile_row, tile_col});
    }
  }
  cp_async_wait<0>();
}
