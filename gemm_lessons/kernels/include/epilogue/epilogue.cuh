// The epilogue turns a finished accumulator into the value that is stored. What it does is in
// tree.cuh, which is written for each call, so a plain GEMM compiles to nothing at all.
#pragma once

#include "config.cuh"  // Out
#include "tree.cuh"

// `row` and `col` may lie past the edge of the result, where a tile overhangs it.
struct Epilogue : nodes::Tree {
  __device__ float operator()(float sum, int row, int col) const {
    return visit<1>({sum}, row, col).values[0];
  }

  // The same for WIDTH neighbours, rounded and ready to store. `col` must be a multiple of WIDTH.
  template <int WIDTH, typename Acc>
  __device__ Vector<Out, WIDTH> vector(const Acc* acc, int row, int col) const {
    nodes::Values<WIDTH> x;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      x.values[i] = acc[i];
    }
    return nodes::convert<Out>(visit(x, row, col));
  }
};
