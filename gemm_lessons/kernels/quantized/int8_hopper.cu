// multicast, for 8-bit integers. A stage is still 128 bytes wide, and a WGMMA still takes 32 of
// them, so only the instruction and the type of its accumulators have changed.
#include "mainloop/eight_bit.cuh"

// a is M x K, b is given transposed as N x K, and out is M x N.
extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    int8_hopper_kernel(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                       const __grid_constant__ TensorMap out, RaggedEdge<Out> edge, int M, int N,
                       int K, Epilogue epilogue) {
  const auto multiply = [K](Shared& shared, State& state, Accumulator& acc, int consumer,
                            int lane) { shared.multiply_tile(state, acc, consumer, lane, K); };
  eight_bit_gemm(a, b, out, edge, M, N, K, epilogue, multiply);
}
