// For a result with too few tiles to fill the GPU. It computes out's transpose, b' a', so that M
// runs along WGMMA's width and may be as small as 8. The blocks of a cluster split a tile's K, and
// add up their results in one another's shared memory.
#include "config.cuh"  // In, Out, BLOCK_M/N/K, STAGES, CLUSTER, READ_ONCE, TRANSPOSED_A/B
#include "epilogue/epilogue.cuh"
#include "mainloop/pipeline.cuh"
#include "scheduler/tile_order.cuh"
#include "tile/fragment.cuh"
#include "tile/l2_prefetch.cuh"
#include "tile/operand_tile.cuh"

constexpr CachePolicy POLICY = READ_ONCE ? CachePolicy::EVICT_FIRST : CachePolicy::NORMAL;

constexpr int CONSUMERS = BLOCK_N / WGMMA_M;  // each takes 64 columns of out
constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP_WARPS;
constexpr int CONSUMER_THREADS = CONSUMERS * WARPGROUP_SIZE;
constexpr int THREADS = CONSUMER_THREADS + WARP_SIZE;  // the producer is the one last warp

constexpr int ACCUMULATORS = WGMMA_M * BLOCK_M / WARPGROUP_SIZE;  // in each thread
using Accumulator = float[ACCUMULATORS];

// A piece of the tile is one vector from each lane of a warp: 8 rows by 16 columns of out. They are
// numbered warp by warp, and dealt to the cluster's blocks in turn, to be added up.
constexpr int WIDTH = 4;                                           // floats in a vector
constexpr int PIECES = ACCUMULATORS / WIDTH;                       // of each warp
constexpr int SHARE = ceil_div(CONSUMER_WARPS * PIECES, CLUSTER);  // of each block, at most

struct Shared {
  union {
    struct {
      OperandTile<BLOCK_M, !TRANSPOSED_A> a[STAGES];
      OperandTile<BLOCK_N, TRANSPOSED_B> b[STAGES];
    };
    float4 partials[CLUSTER][SHARE][WARP_SIZE];  // afterwards: the share, from each block
  };
  Mbarrier full[STAGES];
  Mbarrier empty[STAGES];
  Mbarrier gathered;  // the other blocks' partials have landed

  __device__ Pipeline<> pipeline() { return {full, empty}; }
};

__device__ inline void load_slice(Shared& shared, Source<1, POLICY> a, Source<1, POLICY> b,
                                  Tile tile, int begin, int k_tiles) {
  State state;
#pragma unroll 1
  for (int k_tile = begin; k_tile < begin + k_tiles; ++k_tile, state.advance()) {
    Mbarrier& full = shared.full[state.stage];
    shared.pipeline().producer_acquire(state);
    mbarrier_arrive_expect(full, sizeof(shared.a[0]) + sizeof(shared.b[0]));
    shared.b[state.stage].load(b, tile.col, k_tile * BLOCK_K, full);
    shared.a[state.stage].load(a, tile.row, k_tile * BLOCK_K, full);
  }
}

// b is WGMMA's first operand here, and a its second.
__device__ inline void multiply_slice(Shared& shared, Accumulator& acc, int consumer, int lane,
                                      int k_tiles) {
  State state;
  int previous = 0;
  for (int k_tile = 0; k_tile < k_tiles; ++k_tile, state.advance()) {
    multiply_k_tile(shared.pipeline(), state, [&](int stage, int k) {
      multiply_step(acc, shared.b[stage], consumer * WGMMA_M, shared.a[stage], k,
                    /*accumulate=*/true);
    });
    if (k_tile > 0) {
      shared.pipeline().consumer_release(previous, lane);
    }
    previous = state.stage;
  }
  wgmma_wait<0>();
  wgmma_hold(acc);
}

// The accumulator's rows are out's columns, so this turns the piece the right way round.
__device__ inline void store_piece(const float* totals, uint32 piece, int lane, Matrix<Out> out,
                                   const Epilogue& epilogue, Tile tile) {
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    const int row = piece % PIECES * 8 + fragment_col(lane, i);
    const int col = piece / PIECES * FRAGMENT + fragment_row(lane, i);
    const Tile at = {tile.row + row, tile.col + col};
    out.store(at.row, at.col, Out(epilogue(totals[i], at.row, at.col)));
  }
}

// The bytes that the other blocks will send to this one.
__device__ inline int expected_bytes() {
  const int share = ceil_div(CONSUMER_WARPS * PIECES - cluster_rank(), CLUSTER);
  return (CLUSTER - 1) * share * WARP_SIZE * sizeof(float4);
}

__device__ inline void send_partials(Shared& shared, const Accumulator& acc, int warp, int lane) {
#pragma unroll
  for (int i = 0; i < ACCUMULATORS; i += WIDTH) {
    const uint32 piece = warp * PIECES + i / WIDTH;
    const float4 part = {acc[i], acc[i + 1], acc[i + 2], acc[i + 3]};
    float4& place = shared.partials[cluster_rank()][piece / CLUSTER][lane];
    if (piece % CLUSTER == cluster_rank()) {
      place = part;
    } else {
      store_in_block(place, part, shared.gathered, piece % CLUSTER);
    }
  }
}

// A warp finishes those of its own pieces that were dealt to this block.
__device__ inline void add_partials(Shared& shared, int warp, int lane, Matrix<Out> out,
                                    const Epilogue& epilogue, Tile tile) {
  const int first = ceil_div(warp * PIECES - cluster_rank(), CLUSTER);
#pragma unroll
  for (int i = 0; i < ceil_div(PIECES, CLUSTER); ++i) {
    if (const int piece = (first + i) * CLUSTER + cluster_rank(); piece < (warp + 1) * PIECES) {
      float totals[WIDTH] = {};
#pragma unroll
      for (int rank = 0; rank < CLUSTER; ++rank) {  // in the order of K, so the bits never vary
        const float4 part = shared.partials[rank][first + i][lane];
        totals[0] += part.x;
        totals[1] += part.y;
        totals[2] += part.z;
        totals[3] += part.w;
      }
      store_piece(totals, piece, lane, out, epilogue, tile);
    }
  }
}

// Each block takes `slice_k` elements along K, if so many are left. A row of the grid is a split-K
// slice, with its own matrix in `out`.
extern "C" __global__ void __launch_bounds__(THREADS) __cluster_dims__(CLUSTER)
    skinny_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                  Matrix<Out> out, int K, int slice_k, Matrix<In> a_matrix, Matrix<In> b_matrix,
                  int head_start, Epilogue epilogue) {
  extern __shared__ __align__(SWIZZLE_ALIGNMENT) char shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);

  const Tile tile = {int(blockIdx.x / CLUSTER) * BLOCK_M, int(blockIdx.z) * BLOCK_N};
  const int begin = (blockIdx.y * CLUSTER + cluster_rank()) * (slice_k / BLOCK_K);
  const int k_tiles = min(slice_k / BLOCK_K, ceil_div(K, BLOCK_K) - begin);
  const int warp = uniform(threadIdx.x / WARP_SIZE);
  const int lane = threadIdx.x % WARP_SIZE;
  const bool is_consumer = warp < CONSUMER_WARPS;

  if (threadIdx.x == 0) {
    tma_prefetch(a);
    tma_prefetch(b);
  } else if (threadIdx.x >= FIRST_PREFETCHING_WARP * WARP_SIZE) {
    const int down = gridDim.x / CLUSTER;
    const int cluster = blockIdx.z * down + blockIdx.x / CLUSTER;
    prefetch_to_l2<TRANSPOSED_B>(b_matrix, begin * BLOCK_K, head_start, cluster, gridDim.z * down);
    prefetch_to_l2<!TRANSPOSED_A>(a_matrix, begin * BLOCK_K, head_start, cluster, gridDim.z * down);
  }
  shared.pipeline().set_up(CONSUMER_WARPS);

  Accumulator acc = {};
  if (is_consumer) {
    if (CLUSTER > 1 && threadIdx.x == 0) {
      mbarrier_init(shared.gathered, 1);
      mbarrier_arrive_expect(shared.gathered, expected_bytes());
    }
    multiply_slice(shared, acc, warp / WARPGROUP_WARPS, lane, k_tiles);
  } else if (elect_one()) {
    load_slice(shared, {a}, {b}, tile, begin, k_tiles);
  }

  out.data += blockIdx.y * (out.rows * out.stride);
  if constexpr (CLUSTER > 1) {
    cluster_sync_shared();  // every block's stages may be reused
    if (is_consumer) {
      send_partials(shared, acc, warp, lane);
      mbarrier_wait(shared.gathered, 0);
      add_partials(shared, warp, lane, out, epilogue, tile);
    }
  } else if (is_consumer) {
#pragma unroll
    for (int i = 0; i < ACCUMULATORS; i += WIDTH) {
      store_piece(&acc[i], warp * PIECES + i / WIDTH, lane, out, epilogue, tile);
    }
  }
}
