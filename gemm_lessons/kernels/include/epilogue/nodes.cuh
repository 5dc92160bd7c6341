// The parts that an epilogue's tree is built from. Each works on WIDTH neighbours in a row of the
// result, the first of which is at (row, col). They may lie past its edge, where a tile overhangs.
#pragma once

#include "epilogue/functions.cuh"
#include "tile/matrix.cuh"

namespace nodes {

template <int WIDTH>
using Values = Vector<float, WIDTH>;

template <typename To, typename From, int WIDTH>
__device__ inline Vector<To, WIDTH> convert(Vector<From, WIDTH> x) {
  Vector<To, WIDTH> result;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    result.values[i] = To(x.values[i]);
  }
  return result;
}

// Applies a function of one value or two to each of the neighbours.
template <auto FUNCTION, int WIDTH, typename... More>
__device__ inline Values<WIDTH> each(Values<WIDTH> x, More... more) {
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    x.values[i] = FUNCTION(x.values[i], more.values[i]...);
  }
  return x;
}

struct Scalar {
  float value;

  template <int WIDTH>
  __device__ Values<WIDTH> broadcast() const {
    Values<WIDTH> result;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      result.values[i] = value;
    }
    return result;
  }
};

// A matrix with any strides. A stride of 0 repeats one row or one column: that is a bias. A column
// stride of 1 promises whole, aligned vectors. Any other is ANY, and known only at run time.
constexpr int ANY = -1;

template <typename T, int ROW_STRIDE, int COL_STRIDE>
struct Strided {
  T* data;
  int64 row_stride;
  int64 col_stride;
  int rows;
  int cols;

  __device__ T* at(int row, int col) const {
    return data + row * (ROW_STRIDE == ANY ? row_stride : ROW_STRIDE) +
           col * (COL_STRIDE == ANY ? col_stride : COL_STRIDE);
  }

  __device__ bool holds(int row, int col) const {
    return (ROW_STRIDE == 0 || row < rows) && (COL_STRIDE == 0 || col < cols);
  }

  // What it gives past an edge is never used. A whole vector is moved back inside, with no branch.
  template <int WIDTH>
  __device__ Values<WIDTH> load(int row, int col) const {
    if constexpr (COL_STRIDE == 1) {
      const T* first = at(min(row, rows - 1), min(col, cols - WIDTH));
      return convert<float>(*reinterpret_cast<const Vector<T, WIDTH>*>(first));
    } else {
      Values<WIDTH> x = {};
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        if (holds(row, col + i)) {
          x.values[i] = float(*at(row, col + i));
        }
      }
      return x;
    }
  }

  template <int WIDTH>
  __device__ void store(Values<WIDTH> x, int row, int col) const {
    if (COL_STRIDE == 1 && holds(row, col)) {
      *reinterpret_cast<Vector<T, WIDTH>*>(at(row, col)) = convert<T>(x);
    } else if (COL_STRIDE != 1) {
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        if (holds(row, col + i)) {
          *at(row, col + i) = T(x.values[i]);
        }
      }
    }
  }

  // Brings a bias into the L1 ahead of its loads.
  __device__ void prefetch(int col) const {
    asm volatile("prefetch.global.L1 [%0];" : : "l"(at(0, min(col, cols - 1))));
  }
};

}  // namespace nodes
