// The order in which the tiles of the result are computed.
#pragma once

struct Tile {
  int row;
  int col;
};

// Takes the rows of tiles GROUP at a time and walks each group column by column. Tiles that run at
// the same time then share rows of a and columns of b, and find them in the L2 cache. Every other
// group runs backwards, and so starts on the columns that the last one ended on.
template <int GROUP>
struct GroupedOrder {
  int rows;
  int cols;

  __device__ int size() const { return rows * cols; }

  __device__ Tile operator[](int index) const {
    const int group = index / cols / GROUP;
    const int first_row = group * GROUP;
    const int height = min(GROUP, rows - first_row);  // the last group may be short
    const int within = index - first_row * cols;
    const int step = within / height;
    return {first_row + within % height, group % 2 == 0 ? step : cols - 1 - step};
  }
};
