// A row-major matrix in global memory that knows its own edges. Past them, loads give zeros and
// stores are dropped, so a tile may overhang it.
#pragma once

#include "common.cuh"
#include "ptx/cache_policy.cuh"

// WIDTH neighbouring elements. Because it is aligned to its size, one instruction can move it.
template <typename T, int WIDTH>
struct alignas(WIDTH * sizeof(T)) Vector {
  T values[WIDTH];
};

template <typename T>
struct Matrix {
  T* data;
  int64 stride;
  int rows;
  int cols;

  __device__ T* at(int row, int col) const { return data + row * stride + col; }

  // Whether the piece of this size whose corner is (row, col) lies wholly inside.
  __device__ bool holds(int row, int col, int height = 1, int width = 1) const {
    return row + height <= rows && col + width <= cols;
  }

  // Whether every row starts where a Vector may.
  template <int WIDTH>
  __device__ bool aligned() const {
    return (reinterpret_cast<uint64>(data) | stride * sizeof(T)) % (WIDTH * sizeof(T)) == 0;
  }

  __device__ T load(int row, int col) const { return holds(row, col) ? *at(row, col) : T(0.0f); }

  __device__ void store(int row, int col, T value) const {
    if (holds(row, col)) {
      *at(row, col) = value;
    }
  }

  // `col` must be a multiple of WIDTH.
  template <CachePolicy POLICY = CachePolicy::NORMAL, int WIDTH>
  __device__ void store(int row, int col, Vector<T, WIDTH> vector) const {
    if (aligned<WIDTH>() && holds(row, col, 1, WIDTH)) {
      if constexpr (POLICY == CachePolicy::EVICT_FIRST) {
        static_assert(sizeof(vector) == sizeof(uint4));
        __stcs(reinterpret_cast<uint4*>(at(row, col)), reinterpret_cast<uint4&>(vector));
      } else {
        *reinterpret_cast<Vector<T, WIDTH>*>(at(row, col)) = vector;
      }
    } else {
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        store(row, col + i, vector.values[i]);
      }
    }
  }
};
