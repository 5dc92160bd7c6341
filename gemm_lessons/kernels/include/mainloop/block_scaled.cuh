// The promoting mainloop of fp8.cu, in which each k-tile has scales of its own.
#pragma once

#include "mainloop/roles.cuh"
#include "tile/block_scales.cuh"
#include "tile/fragment.cuh"

static_assert(WGMMA_N == SCALE_N, "each group of WGMMAs has one scale of b");
constexpr int PARTIALS = WGMMA_M * WGMMA_N / WARPGROUP_SIZE;

template <typename Buffer, int DOWN = 1>
struct BlockScaledStorage : SharedStorage<true, true, Buffer, DOWN> {
  ScaleTile scales[STAGES];

  // A stage is full when the thread that drives TMA and the warp that loads scales have arrived.
  __device__ void set_up() { this->pipeline().set_up(CONSUMER_WARPS, 1 + ScaleLoader::ARRIVALS); }

  __device__ void load_scales(State& state, const Scales& from_a, const Scales& from_b, Tile tile,
                              int K, int group = 0) {
    ScaleLoader loader(from_a, from_b, tile, /*k_tile=*/0, group);
#pragma unroll 1
    for (int tile_k = 0; tile_k < K; tile_k += BLOCK_K, state.advance()) {
      this->pipeline().producer_acquire(state);
      loader.load_next(scales[state.stage], this->full[state.stage]);
    }
  }

  // A lane's accumulators lie in two rows, so it needs only two scales for 128 columns.
  __device__ void multiply_and_scale(State& state, Accumulator& totals, int warp, int lane, int K) {
    const int top = warp / WARPGROUP_WARPS * WGMMA_M;
    const int row = warp * FRAGMENT + lane / 4;
#pragma unroll
    for (float& total : totals) {
      total = 0.0f;
    }
#pragma unroll 1
    for (int tile_k = 0; tile_k < K; tile_k += BLOCK_K, state.advance()) {
      const int stage = state.stage;
      this->pipeline().consumer_wait(state);
      // Every scale is read first. Otherwise ptxas puts the loads between two WGMMAs, which stalls.
      float scale[BLOCK_N / WGMMA_N][2];
#pragma unroll
      for (int col = 0; col < BLOCK_N; col += WGMMA_N) {
        scale[col / WGMMA_N][0] = scales[stage].at(row, col);
        scale[col / WGMMA_N][1] = scales[stage].at(row + 8, col);
      }
#pragma unroll
      for (int col = 0; col < BLOCK_N; col += WGMMA_N) {
        float partial[PARTIALS];
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < BLOCK_K; k += STEP_K) {
          wgmma(partial, this->a[stage].descriptor(top, k), this->b[stage].descriptor(col, k),
                /*accumulate=*/k > 0);
        }
        wgmma_commit();
        wgmma_wait<0>();
        wgmma_hold(partial);
        if (col + WGMMA_N == BLOCK_N) {
          __syncwarp();  // every lane has read its scales
          this->pipeline().consumer_release(stage, lane);
        }
#pragma unroll
        for (int i = 0; i < PARTIALS; ++i) {
          totals[col / WGMMA_N * PARTIALS + i] += scale[col / WGMMA_N][i / 2 % 2] * partial[i];
        }
      }
    }
  }
};
