# One program for each tile of `out`. It says what happens to whole tiles, and the compiler decides
# which thread holds which element, what goes through shared memory, and when.
import triton
import triton.language as tl

from .tile_order import grouped_order
from .tree import epilogue


# a is M x K, b is K x N and out is M x N. Strides are in elements.
@triton.jit
def triton_tiled_kernel(
    a, a_down, a_across, b, b_down, b_across, out, out_down, M, N, K, data,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    tile_row, tile_col = grouped_order(tl.program_id(0), M, N, BLOCK_M, BLOCK_N, GROUP)
    rows = (tile_row + tl.arange(0, BLOCK_M)).to(tl.int64)[:, None]  # a column of numbers
    cols = (tile_col + tl.arange(0, BLOCK_N)).to(tl.int64)[None, :]  # and a row of them
    k_range = tl.arange(0, BLOCK_K).to(tl.int64)

    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        a_cols, b_rows = k + k_range[None, :], k + k_range[:, None]
        a_tile = tl.load(a + rows * a_down + a_cols * a_across, (rows < M) & (a_cols < K), 0.0)
        b_tile = tl.load(b + b_rows * b_down + cols * b_across, (b_rows < K) & (cols < N), 0.0)
        acc = tl.dot(a_tile, b_tile, acc)

    inside = (rows < M) & (cols < N)
    tl.store(out + rows * out_down + cols, epilogue(acc, rows, cols, inside, data), inside)


def tile(m, n, k, warps, stages):
    return triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, warps, stages)


# The first call with each M, N and K times these. `out` is put back after every trial, since it
# may be `c` as well.
autotuned = triton.autotune(
    [
        tile(128, 256, 64, warps=8, stages=3),
        tile(128, 128, 64, warps=8, stages=3),
        tile(64, 128, 64, warps=4, stages=4),
        tile(64, 64, 128, warps=4, stages=4),
        tile(16, 32, 256, warps=2, stages=4),
    ],
    key=["M", "N", "K"],
    restore_value=["out"],
)(triton_tiled_kernel)
