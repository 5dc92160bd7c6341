"""Orders of tiles, and what each reads from DRAM. The orders mirror those of the kernels."""

from gemm_lessons.errors import require, unknown
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.shape import ShapeLike, as_shape

Tile = tuple[int, int]  # its row and column, counted in tiles
ORDERS = ("row", "column", "grouped", "hilbert")

TILE, ELEMENT_BYTES = 128, 2  # as in the kernel rasterized


def tile_order(order: str, rows: int, cols: int, group: int = 16) -> list[Tile]:
    if order not in ORDERS:
        raise unknown("order", order, ORDERS)
    require(group >= 1, "`group` must be at least 1.")
    if order == "hilbert":
        curve = _hilbert(1 << max(rows, cols).bit_length())
        return [(row, col) for row, col in curve if row < rows and col < cols]
    if order == "row":
        return [(row, col) for row in range(rows) for col in range(cols)]
    group = rows if order == "column" else group
    return [
        (row, col)
        for first in range(0, rows, group)
        for col in range(cols)[:: -1 if first // group % 2 else 1]
        for row in range(first, min(first + group, rows))
    ]


def _hilbert(side: int) -> list[Tile]:
    if side == 1:
        return [(0, 0)]
    half, inner = side // 2, _hilbert(side // 2)
    return [
        *((col, row) for row, col in inner),
        *((half + row, col) for row, col in inner),
        *((half + row, half + col) for row, col in inner),
        *((half - 1 - col, side - 1 - row) for row, col in inner),
    ]


def panels(wave: list[Tile]) -> set[tuple[str, int]]:
    """A panel is all that a row of tiles needs of a, or a column of tiles of b."""
    return {("a", row) for row, _ in wave} | {("b", col) for _, col in wave}


def dram_reads(
    shape: ShapeLike,
    order: str,
    group: int = 16,
    *,
    wave: int = 2 * BOOK_GPU.sms,
    l2_bytes: int = BOOK_GPU.l2_bytes,
) -> int:
    """The bytes that 128 × 128 tiles of 16-bit operands read, if a wave moves along K in step.

    A wave reads each of its panels once. It finds the last wave's only if they all fitted.
    """
    m, n, k = as_shape(shape)
    require(wave >= 1, "`wave` must be at least 1.")
    tiles = tile_order(order, ceil_div(m, TILE), ceil_div(n, TILE), group)
    panel_bytes, read = TILE * k * ELEMENT_BYTES, 0
    kept: set[tuple[str, int]] = set()
    for first in range(0, len(tiles), wave):
        needed = panels(tiles[first : first + wave])
        read += len(needed - kept)
        kept = needed if len(needed) * panel_bytes <= l2_bytes else set()
    return read * panel_bytes
