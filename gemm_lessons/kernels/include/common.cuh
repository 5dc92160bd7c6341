// Small things that every kernel uses.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

using uint16 = unsigned short;
using uint32 = unsigned int;
using uint64 = unsigned long long;
using int64 = long long;

constexpr int WARP_SIZE = 32;
constexpr uint32 ALL_LANES = 0xffffffff;

template <typename T>
constexpr bool IS_BF16 = false;
template <>
constexpr bool IS_BF16<__nv_bfloat16> = true;

// The Tensor Cores accumulate floats in fp32, and 8-bit integers in int32.
template <typename T>
struct Accumulates {
  using type = float;
};
template <>
struct Accumulates<signed char> {
  using type = int;
};
template <typename T>
using AccumulatorFor = typename Accumulates<T>::type;

// The number of pieces of `size` that it takes to cover `total`.
__device__ constexpr int ceil_div(int total, int size) {
  return (total + size - 1) / size;
}

// PTX instructions name a place in shared memory by a 32-bit offset, not by a pointer.
__device__ inline uint32 shared_address(const void* pointer) {
  return static_cast<uint32>(__cvta_generic_to_shared(pointer));
}
