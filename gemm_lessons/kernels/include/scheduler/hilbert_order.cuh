// Hilbert's curve visits a square's quarters in a U, and each quarter's quarters in a smaller U,
// turned so that the ends meet. Any stretch of it is compact, whatever its length.
#pragma once

#include "scheduler/tile_order.cuh"

struct HilbertOrder {
  int rows;
  int cols;

  // Descends into the quarter that holds tile `index`, counting only tiles that exist.
  __device__ Tile operator[](int index) const {
    Tile corner = {0, 0};
    bool transposed = false;
    bool reversed = false;
    for (int side = (1u << 31) >> __clz(max(rows, cols)); side > 0; side /= 2) {
      for (int quarter = 0; quarter < 4; ++quarter) {
        const bool deep = (quarter == 1 || quarter == 2) != reversed;  // at the bottom of the U
        const bool late = (quarter >= 2) != reversed;
        const int row = corner.row + side * (transposed ? late : deep);
        const int col = corner.col + side * (transposed ? deep : late);
        const int tiles = max(0, min(side, rows - row)) * max(0, min(side, cols - col));
        if (index < tiles) {
          corner = {row, col};
          transposed ^= quarter == 0 || quarter == 3;
          reversed ^= quarter == 3;
          break;
        }
        index -= tiles;
      }
    }
    return corner;
  }
};
