"""Pictures of the ways to share out work: split-K slices, and groups of rows."""

from itertools import accumulate, pairwise, product

from gemm_lessons.figures.canvas import Canvas, Grid, gemm_grids
from gemm_lessons.figures.style import (
    ACCENT,
    INK,
    MUTED,
    OUT,
    PAPER,
    A,
    B,
    tint,
)
from gemm_lessons.problems.layout import ceil_div


def _slices() -> Canvas:
    """Three blocks each multiply one split-K slice, and their partial results are added into out"""
    canvas = Canvas(236)
    a, b, _ = gemm_grids(canvas, 20, m=2, n=2, k=6, cell=20).values()
    for index in range(3):
        strength = 0.25 + 0.25 * index
        a.fill(0, 2 * index, tint(A, strength), 2, 2, index, stroke=MUTED)
        b.fill(2 * index, 0, tint(B, strength), 2, 2, index, stroke=MUTED)
        canvas.rect(370, 26 + 66 * index, 50, 50, tint(ACCENT, strength), MUTED, index, size=13)
        canvas.arrow(250, 51 + 66 * index, 110)
        canvas.text(305, 37 + 66 * index, f"`blockIdx.y` = {index}", "middle", 12)
        canvas.path(f"M428 {51 + 66 * index}L476 117", MUTED, 1.5)
    a.title("`a`")
    b.title("`b`")
    a.below(0.5, "a slice")
    canvas.text(395, 14, "`workspace`: a partial result each", "middle")
    canvas.arrow(476, 117, 130)
    canvas.text(540, 103, "`reduce_slices`", "middle", 12)
    canvas.text(540, 132, "and the epilogue", "middle", 12)
    canvas.rect(616, 92, 50, 50, tint(OUT, 0.6), MUTED)
    canvas.text(641, 80, "`out`", "middle")
    return canvas


def _groups() -> Canvas:
    """Four groups of rows, one of them empty, whose tiles are dealt out in turn to three blocks"""
    sizes, height, blocks, canvas = (6, 0, 3, 9), 4, 3, Canvas(330)
    a, out = Grid(canvas, 90, 34, sum(sizes), 5, 15), Grid(canvas, 330, 34, sum(sizes), 8, 15, 1.5)
    index = 0
    for group, (begin, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
        if begin == end:
            continue
        middle = a.y + (begin + end) / 2 * a.cell
        a.fill(begin, 0, tint(A, 0.25 + 0.1 * group), end - begin, a.cols, stroke=INK)
        canvas.rect(222, middle - 16, 50, 32, tint(B, 0.5), MUTED, f"b[{group}]")
        canvas.text(194, middle, "×", "middle")
        canvas.text(300, middle, "=", "middle")
        canvas.text(82, middle, f"group {group}", "end", 12, MUTED)
        for col, tile in product((0, 4), range(ceil_div(end - begin, height))):
            top, block = begin + tile * height, index % blocks
            colour = tint(OUT, 0.15 + 0.22 * block)
            out.fill(top, col, colour, min(height, end - top), 4, f"{index}", stroke=PAPER)
            index += 1
        out.fill(begin, 0, "none", end - begin, out.cols, stroke=INK)
    a.title("`a`")
    out.title("`out`, and its tiles' numbers")
    for block in range(blocks):
        canvas.rect(540, 60 + 26 * block, 16, 16, tint(OUT, 0.15 + 0.22 * block))
        canvas.text(564, 68 + 26 * block, f"block {block}")
    canvas.text(
        90, 318, f"`offsets` = {[*accumulate(sizes)]}, so group 1 is empty. `BLOCK_M` is 4."
    )
    return canvas


DIAGRAMS = (_slices, _groups)
