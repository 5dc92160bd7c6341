// 16-bit activations times weights of 4 or 8 bits. The weights stay narrow all the way to the
// registers, so that there are fewer bytes to move, and are dequantized just before the mma.
#include "config.cuh"  // In, Out, BITS, BLOCK_M/N/K, WARP_M/N, STAGES
#include "mainloop/block_tile.cuh"
#include "ptx/dequantize.cuh"

using Byte = unsigned char;
constexpr int PER_BYTE = 8 / BITS;
constexpr int PER_WORD = 4 * PER_BYTE;     // the weights that ldmatrix gives one lane
constexpr int PER_CHUNK = 4 * PER_WORD;    // and the four lanes that share a column
constexpr int ROUND_K = 2 * PER_CHUNK;     // one ldmatrix takes two chunks of 16 columns
using Run = Vector<uint32, PER_WORD / 2>;  // the activations that go with one word

// Four lanes read PER_CHUNK neighbours, so it is pieces of that size that must be shuffled.
struct ActivationTile {
  static constexpr int HEIGHT = BLOCK_M;
  static constexpr int WIDTH = BLOCK_K;
  static constexpr int LINE = SWIZZLE_BYTES / sizeof(In);
  In data[HEIGHT][WIDTH];

  __device__ In* at(uint32 row, uint32 col) { return &data[row][col ^ (row * PER_CHUNK % LINE)]; }
};

struct MixedStage {
  ActivationTile a;
  SharedTile<BLOCK_N, BLOCK_K / PER_BYTE, Byte> b;
};

// A lane's word holds neighbours along K, which are not the elements that mma expects of that lane.
// But a sum may be taken in any order, so the lane simply loads the same elements of a.
__device__ inline void multiply_round(MixedStage& stage, Accumulator& acc, int k, int lane) {
  Operand words[ACROSS];  // for each half of a fragment's columns, one word from each chunk
#pragma unroll
  for (int j = 0; j < ACROSS; ++j) {
    const int col = warp_corner().col + j * FRAGMENT + lane % 8 + lane / 16 * 8;
    ldmatrix(words[j], stage.b.at(col, k / PER_BYTE + lane / 8 % 2 * CHUNK_BYTES));
  }
#pragma unroll
  for (int chunk = 0; chunk < 2; ++chunk) {
    Run runs[DOWN][2];  // of each fragment's upper and lower 8 rows
#pragma unroll
    for (int eight = 0; eight < 2 * DOWN; ++eight) {
      const int row = warp_corner().row + eight * 8 + lane / 4;
      const int first = k + chunk * PER_CHUNK + lane % 4 * PER_WORD;
      runs[eight / 2][eight % 2] = *reinterpret_cast<Run*>(stage.a.at(row, first));
    }
#pragma unroll
    for (int pair = 0; pair < PER_WORD / 2; pair += 2) {  // an mma takes two pairs from each lane
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        const uint32 left = words[j][chunk];
        const uint32 right = words[j][2 + chunk];
        const Operand b = {dequantize_pair(left, pair), dequantize_pair(left, pair + 1),
                           dequantize_pair(right, pair), dequantize_pair(right, pair + 1)};
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
          const auto& [upper, lower] = runs[i];
          const Operand a = {upper.values[pair], lower.values[pair], upper.values[pair + 1],
                             lower.values[pair + 1]};
          multiply_fragments<In>(acc[i][j], a, b);
        }
      }
    }
  }
}

// a is M x K, b has a row of bytes for each of the N columns, and out is M x N. The weights' scales
// are in the epilogue.
extern "C" __global__ void __launch_bounds__(THREADS)
    mixed_input_kernel(Matrix<In> a, Matrix<Byte> b, Matrix<Out> out, Epilogue epilogue) {
  extern __shared__ __align__(128) char shared_bytes[];
  MixedStage* stages = reinterpret_cast<MixedStage*>(shared_bytes);

  const GroupedOrder<GROUP> order = {ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)};
  const Tile corner = {order[blockIdx.x].row * BLOCK_M, order[blockIdx.x].col * BLOCK_N};
  const auto start_copies = [&](int k_tile) {
    copy_tile<THREADS>(stages[k_tile % STAGES].b, b, corner.col, k_tile * (BLOCK_K / PER_BYTE));
    copy_tile<THREADS>(stages[k_tile % STAGES].a, a, corner.row, k_tile * BLOCK_K);
  };
  Accumulator acc = {};
  multistage_mainloop(a.cols, start_copies, [&](int k_tile) {
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += ROUND_K) {
      multiply_round(stages[k_tile % STAGES], acc, k, threadIdx.x % WARP_SIZE);
    }
  });

  store_tile(*reinterpret_cast<Shared*>(shared_bytes), acc, out, epilogue, corner);
}
