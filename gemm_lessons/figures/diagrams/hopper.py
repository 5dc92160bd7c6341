"""Pictures of TMA, warp specialization and clusters."""

from gemm_lessons.figures.canvas import Canvas, Grid
from gemm_lessons.figures.style import (
    ACCENT,
    INK,
    MUTED,
    OUT,
    PALE,
    PAPER,
    A,
    B,
    tint,
)


def _box() -> Canvas:
    """TMA copies a box that overhangs the matrix into a stage, and fills the rest with zeros"""
    canvas = Canvas(250)
    matrix = Grid(canvas, 90, 34, 7, 12, 18)
    matrix.fill(0, 0, tint(A, 0.12), 7, 12, stroke=MUTED)
    matrix.fill(4, 4, tint(A, 0.6), 3, 4)
    matrix.fill(4, 4, "none", 6, 4, stroke=INK)
    matrix.title("`a` in global memory")
    canvas.text(162, 96, "(`tile.row`, `k`)", "middle", 12)
    canvas.text(198, 228, "the box: `BLOCK_M` × `BLOCK_K`", "middle", 12)
    canvas.arrow(244, 182, 190)
    canvas.text(340, 196, "`tma_load`", "middle", 12)
    stage = Grid(canvas, 446, 106, 6, 4, 18)
    stage.fill(0, 0, tint(A, 0.6), 3, 4, "swizzled", stroke=MUTED)
    stage.fill(3, 0, PALE, 3, 4, "zeros", stroke=MUTED)
    stage.title("`shared.a[stage]`")
    canvas.arrow(524, 160, 46)
    canvas.text(547, 146, "bytes", "middle", 11, MUTED)
    canvas.rect(576, 144, 94, 32, tint(ACCENT, 0.3), MUTED)
    canvas.text(623, 160, "`full[stage]`", "middle", 11)
    return canvas


def _ping_pong() -> Canvas:
    """Cooperative consumers store at the same time, and ping-pong consumers take turns"""
    canvas = Canvas(262)
    for top, title, shift, length in (
        (30, "Cooperative: both multiply one large tile, and both store it", 0, 4),
        (156, "Ping-pong: each has a tile of its own, and stores while the other multiplies", 2, 2),
    ):
        grid = Grid(canvas, 110, top, 3, 14, 28, aspect=39 / 28)
        grid.fill(0, 0, PALE, 3, 14)
        for consumer in range(2):
            period = 4 if shift else length + 1
            for start in range(consumer * shift, 14, period):
                width = min(length, 14 - start)
                grid.fill(consumer, start, tint(OUT, 0.45), 1, width, "multiply", stroke=PAPER)
                grid.fill(2, start, OUT, 1, width)
                if start + length < 14:
                    grid.fill(consumer, start + length, tint(ACCENT, 0.6), 1, 1, "store", (), PAPER)
            grid.beside(consumer, f"consumer {consumer}")
        grid.rule(across=14, stroke=PAPER, width=2)
        grid.beside(2, "Tensor Cores")
        grid.title(title)
    canvas.text(656, 252, "time →", "end", 11, MUTED)
    return canvas


def _multicast() -> Canvas:
    """Two blocks each load their own a and half of b, and both receive both halves"""
    canvas = Canvas(270)
    canvas.text(340, 16, "one k-tile of `b`, in the L2", "middle")
    for rank in range(2):
        x, shade = 40 + 330 * rank, tint(B, 0.3 + 0.4 * rank)
        canvas.rect(240 + 100 * rank, 30, 100, 36, shade, MUTED, f"rank {rank} asks")
        canvas.rect(x, 140, 270, 116, PALE, MUTED)
        canvas.rect(x + 14, 160, 70, 36, tint(A, 0.3 + 0.3 * rank), MUTED, "its own a")
        canvas.text(x + 135, 232, f"the stage of `cluster_rank()` {rank}", "middle")
        canvas.text(x + 176, 208, "`SLICE_N` columns each", "middle", 11, MUTED)
    for rank in range(2):
        for block in range(2):
            x = 136 + 330 * block + 80 * rank
            canvas.rect(x, 160, 80, 36, tint(B, 0.3 + 0.4 * rank), MUTED)
            canvas.path(f"M{290 + 100 * rank} 66L{x + 40} 160", MUTED, 1.5)
    return canvas


def _swap() -> Canvas:
    """With 16 rows of a, most of a WGMMA's 64 rows are empty, unless A and B are swapped"""
    canvas = Canvas(216)
    plain = Grid(canvas, 90, 40, 8, 8, 16)
    plain.fill(0, 0, tint(OUT, 0.6), 2, 8, "M = 16 rows", stroke=MUTED)
    plain.fill(2, 0, PALE, 6, 8, "wasted", stroke=MUTED)
    plain.title("`out = a @ b`")
    plain.beside(3.5, "always 64")
    plain.below(3.5, "64 columns of b")
    canvas.text(154, 200, "`m64n64k16`", "middle")
    swapped = Grid(canvas, 470, 40, 8, 2, 16)
    swapped.fill(0, 0, tint(OUT, 0.6), 8, 2, stroke=MUTED)
    swapped.title("`out.T = b.T @ a.T`")
    swapped.beside(3.5, "64 columns of b")
    swapped.below(0.5, "M = 16 rows")
    canvas.text(486, 200, "`m64n16k16`", "middle")
    canvas.arrow(250, 104, 100)
    return canvas


DIAGRAMS = (_box, _ping_pong, _multicast, _swap)
