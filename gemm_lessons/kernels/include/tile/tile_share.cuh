// The threads of a block share the work of moving a ROWS x COLS tile, a vector each at a time.
#pragma once

#include "tile/matrix.cuh"

template <typename To, typename From>
__device__ inline To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Neighbouring threads take neighbouring vectors, and the block works down the tile in passes.
template <int ROWS, int COLS, int WIDTH, int THREADS>
struct TileShare {
  static constexpr int ACROSS = COLS / WIDTH;    // threads to a row
  static constexpr int DOWN = THREADS / ACROSS;  // rows to a pass
  static constexpr int PASSES = ROWS / DOWN;
  static_assert(PASSES * THREADS * WIDTH == ROWS * COLS, "the threads must divide the tile");

  __device__ static int row(int pass) { return threadIdx.x / ACROSS + pass * DOWN; }
  __device__ static int col() { return threadIdx.x % ACROSS * WIDTH; }
};

// One thread's share of a tile, held in registers on its way from global to shared memory.
template <typename T, int ROWS, int COLS, int WIDTH, int THREADS>
struct Fetched : TileShare<ROWS, COLS, WIDTH, THREADS> {
  using Share = TileShare<ROWS, COLS, WIDTH, THREADS>;
  using Values = Vector<T, WIDTH>;
  using Words = Vector<uint32, sizeof(Values) / sizeof(uint32)>;
  Words words[Share::PASSES];  // as whole registers, or 16-bit values would each get their own

  __device__ Values operator[](int pass) const { return bit_cast<Values>(words[pass]); }

  // Loads from the tile whose corner is (top, left).
  __device__ void fetch(const Matrix<T>& matrix, int top, int left) {
    const int col = left + Share::col();
    if (matrix.template aligned<WIDTH>() && matrix.holds(top, left, ROWS, COLS)) {
      const T* first = matrix.at(top + Share::row(0), col);
#pragma unroll
      for (int pass = 0; pass < Share::PASSES; ++pass) {
        words[pass] = *reinterpret_cast<const Words*>(first + pass * Share::DOWN * matrix.stride);
      }
    } else {  // the rare tile at an edge, or a matrix with unaligned rows: element by element
#pragma unroll
      for (int pass = 0; pass < Share::PASSES; ++pass) {
        Values vector;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          vector.values[i] = matrix.load(top + Share::row(pass), col + i);
        }
        words[pass] = bit_cast<Words>(vector);
      }
    }
  }
};
