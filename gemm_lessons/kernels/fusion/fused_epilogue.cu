// The accumulators change lanes before the epilogue and not after it. A lane then has 8 neighbours
// in a row, so the epilogue loads and stores whole lines, and can reduce a row.
#include "config.cuh"  // In, Out, BLOCK_M/N, WARP_N, GROUP
#include "mainloop/block_tile.cuh"
#include "scheduler/last_to_arrive.cuh"

constexpr int WIDTH = 8;
constexpr int ROW_LANES = WARP_N / WIDTH;         // the lanes that share a row
constexpr int PASS_ROWS = WARP_SIZE / ROW_LANES;  // the rows that a warp takes at once
constexpr int PASSES = FRAGMENT / PASS_ROWS;

// 16 rows of a warp's accumulators. A chunk of padding after each line of 32 keeps the banks apart.
struct AccTile {
  float data[FRAGMENT][WARP_N + (WARP_N + 31) / 32 * 4];

  __device__ float* at(uint32 row, uint32 col) { return &data[row][col + col / 32 * 4]; }
};

// The warp finishes the 16 rows that start at (top, left).
__device__ inline void finish_rows(const float (&acc)[ACROSS][FRAGMENT_VALUES], AccTile& tile,
                                   Matrix<Out> out, const Epilogue& epilogue, int top, int left) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int j = 0; j < ACROSS; ++j) {
#pragma unroll
    for (int value = 0; value < FRAGMENT_VALUES; value += 2) {
      float* pair = tile.at(fragment_row(lane, value), j * FRAGMENT + fragment_col(lane, value));
      *reinterpret_cast<float2*>(pair) = {acc[j][value], acc[j][value + 1]};
    }
  }
  __syncwarp();

  const int row = lane / ROW_LANES;
  const int col = lane % ROW_LANES * WIDTH;
  Vector<Out, WIDTH> results[PASSES];
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    const auto* chunks = reinterpret_cast<float4*>(tile.at(row + pass * PASS_ROWS, col));
    const float4 low = chunks[0];
    const float4 high = chunks[1];
    const float x[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    results[pass] = epilogue.vector<WIDTH>(x, top + row + pass * PASS_ROWS, left + col);
  }
  __syncwarp();  // the tile may be filled again

  // `out` may be `c`, so a store between two passes would hold back the second one's loads.
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    out.store(top + row + pass * PASS_ROWS, left + col, results[pass]);
  }
}

// If the epilogue reduces rows, `arrivals` starts as a zero for each row of tiles.
extern "C" __global__ void __launch_bounds__(THREADS)
    fused_epilogue_kernel(Matrix<In> a, Matrix<In> b, Matrix<Out> out, Epilogue epilogue,
                          int* arrivals) {
  extern __shared__ __align__(128) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const GroupedOrder<GROUP> order = {ceil_div(out.rows, BLOCK_M), ceil_div(out.cols, BLOCK_N)};
  const Tile tile = order[blockIdx.x];
  const Tile corner = {tile.row * BLOCK_M, tile.col * BLOCK_N};

  Accumulator acc = {};
  multiply_tile(shared, acc, a, b, corner, 0, a.cols);

  AccTile& own = reinterpret_cast<AccTile*>(shared_bytes)[threadIdx.x / WARP_SIZE];
#pragma unroll
  for (int i = 0; i < DOWN; ++i) {
    const int top = corner.row + warp_corner().row + i * FRAGMENT;
    finish_rows(acc[i], own, out, epilogue, top, corner.col + warp_corner().col);
  }

  if (Epilogue::REDUCES && last_to_arrive(&arrivals[tile.row], order.cols)) {
    const int end = min(corner.row + BLOCK_M, out.rows);
    for (int row = corner.row + threadIdx.x; row < end; row += THREADS) {
      epilogue.finish(row);
    }
  }
}
