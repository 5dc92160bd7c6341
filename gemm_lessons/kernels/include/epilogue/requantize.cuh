// Finishes accumulators for a result of any type, integers included.
#pragma once

#include "config.cuh"  // Out
#include "epilogue/epilogue.cuh"

template <typename T>
constexpr bool IS_INTEGER = false;
template <>
constexpr bool IS_INTEGER<int> = true;
template <>
constexpr bool IS_INTEGER<signed char> = true;

// To the nearest integer from -128 to 127. A plain cast would round toward zero.
__device__ inline signed char requantize(float x) {
  int nearest;
  asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(nearest) : "f"(x));
  return nearest;
}

// Two neighbours, ready to store. An int32 result has no epilogue: fp32 could not hold it exactly.
template <typename Acc>
__device__ inline Vector<Out, 2> round_pair(const Epilogue& epilogue, const Acc* acc, int row,
                                            int col) {
  if constexpr (!IS_INTEGER<Out>) {
    return epilogue.vector<2>(acc, row, col);
  } else if constexpr (sizeof(Out) == 1) {
    const auto [x] = epilogue.visit<2>({float(acc[0]), float(acc[1])}, row, col);
    return {Out(requantize(x[0])), Out(requantize(x[1]))};
  } else {
    return {Out(acc[0]), Out(acc[1])};
  }
}
