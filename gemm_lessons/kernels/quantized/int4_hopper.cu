// int4_groups on WGMMA, of whose operands only the first may come from registers. So a and b are
// swapped, as in skinny, and the weights go from the dequantizer straight to the Tensor Cores.
#include "config.cuh"  // In, BLOCK_M/N/K, CLUSTER, SET_K
#include "mainloop/cluster_split_k.cuh"
#include "mainloop/register_fed.cuh"
#include "ptx/tma.cuh"
#include "tile/int4_tile.cuh"

constexpr int BOX_K = SWIZZLE_BYTES / sizeof(In);  // a k-tile of a may be several boxes deep

struct alignas(SWIZZLE_ALIGNMENT) Stage {
  In a[BLOCK_K / BOX_K][BLOCK_M][BOX_K];
  Int4Tile b;

  __device__ uint64 descriptor(int k) const {
    return wgmma_descriptor(a) + (k / BOX_K * sizeof(a[0]) + k % BOX_K * sizeof(In)) / CHUNK_BYTES;
  }
};
using Shared = SplitKStorage<Stage>;

struct Maps {
  const TensorMap &a, &b, &scales, &zeros;
};

__device__ inline void prefetch_weights(Maps from, Tile tile, int k) {
  tma_prefetch_box(from.b, tile.col, k / PER_WORD);
  if constexpr (SCALE_K > 0) {
    tma_prefetch_box(from.scales, k / SCALE_K, tile.col);
  }
  if constexpr (ZERO_POINTS) {
    tma_prefetch_box(from.zeros, k / SCALE_K, tile.col);
  }
}

__device__ inline void load_stage(Stage& stage, Maps from, Tile tile, int k, Mbarrier& full) {
  mbarrier_arrive_expect(full, sizeof(stage.a) + sizeof(stage.b.words) +
                                   (SCALE_K > 0 ? sizeof(stage.b.scales) : 0) +
                                   (ZERO_POINTS ? sizeof(stage.b.zeros) : 0));
  Weights{from.b}.load(&stage.b.words, tile.col, k / PER_WORD, full);
  if constexpr (SCALE_K > 0) {
    tma_load(stage.b.scales, from.scales, k / SCALE_K, tile.col, full);
  }
  if constexpr (ZERO_POINTS) {
    tma_load(stage.b.zeros, from.zeros, k / SCALE_K, tile.col, full);
  }
#pragma unroll
  for (int box = 0; box < BLOCK_K / BOX_K; ++box) {
    tma_load(stage.a[box], from.a, tile.row, k + box * BOX_K, full);
  }
}

constexpr int STEP_WORDS = 4;  // a lane's registers for one WGMMA

// A lane has two columns of b, 8 apart. Its registers alternate between them, as an operand's do.
struct Dequantizer {
  Group groups[2];
  Chunk next[2];  // loaded ahead, so that the arithmetic does not wait for shared memory

  // The registers of two WGMMAs, from the chunks at `k`.
  __device__ void fill(uint32* words, Int4Tile& b, int k, int warp, int lane) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int col = warp * FRAGMENT + half * 8 + lane / 4;
      if (k % Int4Tile::GROUP_K == 0) {
        groups[half] = b.group(col, k);
      }
      const Pairs pairs = groups[half].dequantize(k == 0 ? b.chunk(col, k) : next[half], lane);
      if (k + CHUNK_K < BLOCK_K) {
        next[half] = b.chunk(col, k + CHUNK_K);
      }
#pragma unroll
      for (int i = 0; i < CHUNK_WORDS; ++i) {
        words[2 * i + half] = pairs.values[i];
      }
    }
  }
};

__device__ inline void multiply_slice(Shared& shared, Accumulator& acc, int k_tiles, int warp,
                                      int lane) {
  constexpr int WORDS = SET_K / STEP_K * STEP_WORDS;
  Dequantizer dequantizer;
  const auto dequantize = [&](uint32(&words)[WORDS], int stage, int first) {
#pragma unroll
    for (int k = 0; k < SET_K; k += CHUNK_K) {
      dequantizer.fill(&words[k / STEP_K * STEP_WORDS], shared.stages[stage].b, first + k, warp,
                       lane);
    }
  };
  const auto multiply = [&](uint32(&words)[WORDS], int stage, int first) {
#pragma unroll
    for (int k = 0; k < SET_K; k += STEP_K) {
      wgmma(acc, &words[k / STEP_K * STEP_WORDS], shared.stages[stage].descriptor(first + k));
    }
  };
  State state;
  register_fed_mainloop<WORDS, SET_K>(shared.pipeline(), state, acc, k_tiles, lane, dequantize,
                                      multiply);
}

// The maps describe what int4_groups takes.
extern "C" __global__ void __launch_bounds__(THREADS) __cluster_dims__(CLUSTER)
    int4_hopper_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                       const __grid_constant__ TensorMap scales,
                       const __grid_constant__ TensorMap zeros, Matrix<Out> out, int K,
                       Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const Maps maps = {a, b, scales, zeros};
  const Slice slice(out.rows, out.cols, K);
  if (threadIdx.x == CONSUMER_THREADS) {
    tma_prefetch(a);
    tma_prefetch(b);
    tma_prefetch(scales);
    tma_prefetch(zeros);
    slice.prefetch([&](int k) { prefetch_weights(maps, slice.tile, k); });
  }
  shared.pipeline().set_up(CONSUMER_WARPS);

  const auto produce = [&] {
    if (!elect_one()) {
      return;
    }
    State state;
    for (int k_tile = slice.begin; k_tile < slice.end; ++k_tile, state.advance()) {
      shared.pipeline().producer_acquire(state);
      load_stage(shared.stages[state.stage], maps, slice.tile, k_tile * BLOCK_K,
                 shared.full[state.stage]);
    }
  };
  const auto multiply = [&](Accumulator& acc, int warp, int lane) {
    multiply_slice(shared, acc, slice.end - slice.begin, warp, lane);
  };
  split_k_gemm(shared, out, epilogue, slice.tile, produce, multiply);
}
