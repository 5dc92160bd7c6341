// Makes a batched kernel of one that takes pointers. Each GEMM has a row of the grid, whose blocks
// move every pointer on to their own matrix, and then go on as if there were no other.
#pragma once

#include "config.cuh"  // In, Out
#include "batch_epilogue.cuh"

struct Batch {
  int64 a_stride;  // from one matrix to the next, or 0 if every GEMM has the same one
  int64 b_stride;
  int64 size;

  // False for a block past the batch's end. The grid's y stops at 65,535, so z counts on from it.
  __device__ bool select(Matrix<In>& a, Matrix<In>& b, Matrix<Out>& out, Epilogue& epilogue) const {
    const int64 matrix = int64(blockIdx.z) * gridDim.y + blockIdx.y;
    a.data += matrix * a_stride;
    b.data += matrix * b_stride;
    move_to_matrix(out, epilogue, matrix);
    return matrix < size;
  }
};
