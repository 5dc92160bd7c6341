// There is one block for each resident block slot on the GPU. The tiles that would leave a wave
// part empty are shared among them, even in mid-tile. The unit of work is one k-tile of one tile.
#include "config.cuh"  // In, Out, BLOCK_M/N/K
#include "mainloop/block_tile.cuh"

// The k-tiles from `begin` to `end` of one tile.
struct Piece {
  int tile;
  int begin;
  int end;
};

// The k-tiles of the first `streamed` tiles are laid end to end and split into equal runs, one for
// each of the first `runs` blocks. The remaining tiles make whole waves, and are not split.
struct Schedule {
  int streamed;
  int runs;
  int depth;  // k-tiles in a tile

  __device__ int64 k_tiles() const { return int64(streamed) * depth; }
  __device__ int64 first_k_tile(int block) const { return min(block, runs) * k_tiles() / runs; }
  __device__ int owner(int64 k_tile) const { return ((k_tile + 1) * runs - 1) / k_tiles(); }

  // This block's n-th piece. Those of its run come first.
  __device__ Piece piece(int n) const {
    const int64 first = first_k_tile(blockIdx.x);
    const int64 last = first_k_tile(blockIdx.x + 1);
    const int tile = first / depth + n;
    const int beyond = tile - (last + depth - 1) / depth;
    if (beyond >= 0) {
      return {int(streamed + blockIdx.x + beyond * gridDim.x), 0, depth};
    }
    const int64 start = int64(tile) * depth;
    return {tile, int(max(first - start, 0ll)), int(min(last - start, int64(depth)))};
  }

  // Only a run's first and last pieces can be partial, so a block needs two slots in the workspace.
  __device__ int slot(int block, int tile) const {
    return 2 * block + (first_k_tile(block) < int64(tile) * depth);
  }
};

constexpr int VECTORS = sizeof(Accumulator) / sizeof(float4);
constexpr int BATCH = VECTORS / DOWN;  // loaded at a time: all at once would spill
using Slot = float4[VECTORS][THREADS];

// Leaves this block's part of a split tile in the workspace. The last block to do so gets true, and
// the whole result in acc. No block ever waits for another, which might not be running yet.
__device__ inline bool combine(Accumulator& acc, Schedule schedule, int tile, Slot* slots,
                               int* arrivals) {
  float* values = &acc[0][0][0];
  Slot& own = slots[schedule.slot(blockIdx.x, tile)];
#pragma unroll
  for (int i = 0; i < VECTORS; ++i) {
    own[i][threadIdx.x] = {values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]};
  }
  __threadfence();  // those stores are visible to every SM before the arrival is
  __syncthreads();

  const int first = schedule.owner(int64(tile) * schedule.depth);
  const int last = schedule.owner(int64(tile + 1) * schedule.depth - 1);
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&arrivals[tile], 1) == last - first)) {
    return false;
  }
  __threadfence();

  // In the order of K, whoever came last, so that the rounding is the same every time.
#pragma unroll
  for (int batch = 0; batch < VECTORS; batch += BATCH) {
    float4 totals[BATCH] = {};
#pragma unroll 1
    for (int block = first; block <= last; ++block) {
      const Slot& part = slots[schedule.slot(block, tile)];
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        const auto [x, y, z, w] = __ldcg(&part[batch + i][threadIdx.x]);  // an L1 may be stale
        totals[i] = {totals[i].x + x, totals[i].y + y, totals[i].z + z, totals[i].w + w};
      }
    }
    memcpy(&values[4 * batch], totals, sizeof(totals));
  }
  return true;
}

// `arrivals` starts as a zero for each streamed tile.
extern "C" __global__ void __launch_bounds__(THREADS)
    stream_k_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue,
                    Schedule schedule, Slot* slots, int* arrivals) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const int tiles_across = ceil_div(out.cols, BLOCK_N);
  const int tiles = ceil_div(out.rows, BLOCK_M) * tiles_across;
  for (int n = 0;; ++n) {
    const Piece piece = schedule.piece(n);
    if (piece.tile >= tiles) {
      return;
    }
    const Tile corner = {piece.tile / tiles_across * BLOCK_M, piece.tile % tiles_across * BLOCK_N};
    Accumulator acc = {};
    multiply_tile(shared, acc, a, b, corner, piece.begin * BLOCK_K, piece.end * BLOCK_K);

    const bool whole = piece.end - piece.begin == schedule.depth;
    if (whole || combine(acc, schedule, piece.tile, slots, arrivals)) {
      store_tile(shared, acc, out, epilogue, corner);
    }
    __syncthreads();  // the stages may be filled again
  }
}
