// Each warp runs CHAINS chains of mma, in which every one needs the result of the one before.
// Between rounds of them it does FMAS multiply-adds that need nothing of the Tensor Cores.
#include "config.cuh"  // In, CHAINS, FMAS, ITERATIONS
#include "ptx/mma.cuh"

extern "C" __global__ void mma_rate_kernel(int64* cycles, float* sink) {
  const Operand operand = {threadIdx.x, threadIdx.x, threadIdx.x, threadIdx.x};
  const float x = sink[threadIdx.x];
  float acc[CHAINS][4];
  float others[8];
  for (int i = 0; i < 4 * CHAINS; ++i) {
    acc[i / 4][i % 4] = x + i;  // all different, or the compiler would keep only one chain
  }
  for (int i = 0; i < 8; ++i) {
    others[i] = x - i;
  }

  __syncthreads();
  const int64 start = clock64();
#pragma unroll 16
  for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
#pragma unroll
    for (int chain = 0; chain < CHAINS; ++chain) {
      mma_m16n8k16<In>(acc[chain], operand, operand);
    }
#pragma unroll
    for (int i = 0; i < FMAS; ++i) {
      others[i % 8] = fmaf(others[i % 8], x, 1.0f);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    cycles[0] = clock64() - start;
  }

  float total = 0.0f;  // what is never stored would never be computed
  for (int i = 0; i < 8 * CHAINS; ++i) {
    total += acc[i / 8][i % 4] + others[i % 8];
  }
  sink[threadIdx.x] = total;
}
