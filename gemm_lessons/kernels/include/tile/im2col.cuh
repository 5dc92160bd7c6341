// The matrix that turns a convolution into a GEMM. It has a row for each pixel of the result,
// which lists all that the filter covers there. It is never stored: this works out where each of
// its chunks is in the images.
#pragma once

#include "config.cuh"  // In
#include "ptx/cp_async.cuh"

struct Point {
  int y;
  int x;
};

// What a row decides: where the filter's corner lies. In the padding, y or x is negative.
struct Window {
  Point corner;
  const In* address;  // that the corner would have, if the image had no edges
};

// What a column decides: which place in the filter, and which channel.
struct Tap {
  Point place;
  int channel;
};

struct Im2col {
  const In* pixels;  // by image, then y, then x. Each pixel's channels lie together.
  int pixel_stride;
  int rows;
  int cols;
  int channels;
  Point size;  // of an image
  Point filter;
  Point out_size;
  Point stride;
  Point padding;
  Point dilation;

  __device__ Window window(int row) const {
    const uint32 index = min(row, rows - 1);  // the results of an overhanging row are dropped
    const int image = index / out_size.x / out_size.y;
    const int y = index / out_size.x % out_size.y * stride.y - padding.y;
    const int x = index % out_size.x * stride.x - padding.x;
    const In* address = pixels + int64((image * size.y + y) * size.x + x) * pixel_stride;
    asm(""
        : "+l"(address));  // or the compiler would take that sum apart, and redo it for each copy
    return {{y, x}, address};
  }

  // The tap so many columns on. It counts as an odometer does, which is cheaper than dividing.
  __device__ Tap after(Tap tap, int columns) const {
    for (tap.channel += columns; tap.channel >= channels; tap.channel -= channels) {
      if (++tap.place.x == filter.x) {
        tap.place = {tap.place.y + 1, 0};
      }
    }
    return tap;
  }

  // Starts to copy 8 channels. The padding is not stored either: a copy of no bytes gives zeros.
  __device__ void copy(In* to, Window window, Tap tap) const {
    const uint32 down = tap.place.y * dilation.y;
    const uint32 across = tap.place.x * dilation.x;
    const bool inside = tap.place.y < filter.y              // the last tile may overhang K
                        && window.corner.y + down < size.y  // unsigned: negative is too large
                        && window.corner.x + across < size.x;
    const int64 offset = int64(int(down * size.x + across)) * pixel_stride + tap.channel;
    cp_async(to, window.address + offset, inside ? CHUNK_BYTES : 0);
  }
};

// One thread's share of the copies of a row of tiles. It keeps to the same rows all along K, so
// their divisions are done once, and its chunks all lie in one column, so they share a tap.
template <int ROWS, int COLS, int THREADS>
struct Gather {
  using Share = TileShare<ROWS, COLS, CHUNK_BYTES / sizeof(In), THREADS>;
  static_assert(Share::DOWN % SWIZZLE_ROWS == 0, "every pass must be swizzled alike");
  Window windows[Share::PASSES];
  Tap tap;

  __device__ Gather(const Im2col& a, int top, int k = 0) : tap(a.after({}, k + Share::col())) {
#pragma unroll
    for (int pass = 0; pass < Share::PASSES; ++pass) {
      windows[pass] = a.window(top + Share::row(pass));
    }
  }

  template <typename SharedTile>
  __device__ void copy_next(SharedTile& tile, const Im2col& a) {
    In* to = tile.at(Share::row(0), Share::col());
#pragma unroll
    for (int pass = 0; pass < Share::PASSES; ++pass, to += Share::DOWN * COLS) {
      a.copy(to, windows[pass], tap);
    }
    tap = a.after(tap, COLS);
  }
};
