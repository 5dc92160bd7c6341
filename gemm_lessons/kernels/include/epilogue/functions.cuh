// What an epilogue can compute from one value or two.
#pragma once

#include "config.cuh"  // Out

namespace nodes {

__device__ inline float add(float x, float y) {
  return x + y;
}

__device__ inline float subtract(float x, float y) {
  return x - y;
}

__device__ inline float multiply(float x, float y) {
  return x * y;
}

__device__ inline float divide(float x, float y) {
  return x / y;
}

// Unlike fmaxf and fminf, these keep a NaN.
__device__ inline float maximum(float x, float y) {
  return x > y || x != x ? x : y;
}

__device__ inline float minimum(float x, float y) {
  return x < y || x != x ? x : y;
}

__device__ inline float exp(float x) {
  return __expf(x);
}

__device__ inline float relu(float x) {
  return x < 0.0f ? 0.0f : x;
}

__device__ inline float gelu(float x) {
  constexpr float SQRT_HALF = 0.70710678f;
  return 0.5f * x * (1.0f + erff(SQRT_HALF * x));
}

__device__ inline float sigmoid(float x) {
  return __fdividef(1.0f, 1.0f + __expf(-x));
}

__device__ inline float silu(float x) {
  return x * sigmoid(x);
}

// One instruction, good to about 11 bits.
__device__ inline float fast_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// GELU's tanh form is x * (1 + tanh(y)) / 2, where y is this.
__device__ inline float gelu_cubic(float x) {
  constexpr float LINEAR = 0.79788456f;        // the square root of 2 / pi
  constexpr float CUBIC = 0.044715f * LINEAR;  // fitted, and part of the definition
  return x * (LINEAR + CUBIC * (x * x));
}

__device__ inline float precise_gelu_tanh(float x) {
  return x * sigmoid(2.0f * gelu_cubic(x));
}

__device__ inline float gelu_tanh(float x) {
  return sizeof(Out) == 2 ? 0.5f * x * fast_tanh(gelu_cubic(x)) + 0.5f * x : precise_gelu_tanh(x);
}

}  // namespace nodes
