"""Pictures of fragments, and of the pipelines that feed the Tensor Cores."""

from gemm_lessons.figures.canvas import Canvas, gemm_grids
from gemm_lessons.figures.style import (
    COLOURS,
    MUTED,
    OUT,
    PALE,
    A,
    B,
    tint,
)


def _fragments() -> Canvas:
    """A warp's tile is four by four fragments, fed by four fragments of a and four of b"""
    canvas = Canvas(292)
    grids = gemm_grids(canvas, 60, m=4, n=4, k=1, cell=44)
    for name, grid in grids.items():
        grid.fill(0, 0, tint(COLOURS[name]), grid.rows, grid.cols)
    grids["a"].fill(1, 0, A, label="a[i]")
    grids["b"].fill(0, 2, B, label="b[j]")
    grids["out"].fill(1, 2, OUT, label="acc")
    for grid in grids.values():
        grid.rule(stroke=MUTED)
    grids["a"].title("`WMMA_K`")
    grids["b"].title("`WARP_N` = 64")
    canvas.text(
        350,
        110,
        "Each square is a fragment: 16 × 16\nelements, held by a whole warp.\n\n"
        "One step of `k` loads 4 + 4 fragments and\ncalls `mma_sync` 4 × 4 times. Each call is\n"
        "16 × 16 × 16 = 4,096 multiply-adds.",
    )
    return canvas


def _two_pipelines() -> Canvas:
    """cp.async fills a circular buffer of stages, and ldmatrix double-buffers the registers"""
    canvas = Canvas(170)
    canvas.rect(4, 50, 102, 100, tint(MUTED, 0.3), MUTED, "global memory")
    canvas.rect(578, 50, 92, 100, tint(OUT, 0.35), MUTED, "Tensor Cores")
    for x, title, name, states in (
        (190, "shared memory", "stages", ("being read", "filling")),
        (392, "registers", "operands", ("filling", "being multiplied")),
    ):
        canvas.text(x + 59, 34, title, "middle")
        for index, state in enumerate(states):
            canvas.rect(x, 50 + 52 * index, 118, 48, PALE if "fill" in state else tint(A), MUTED)
            canvas.text(x + 59, 66 + 52 * index, f"`{name}[{index}]`\n{state}", "middle", 12)
    for x, y, length, name in (
        (110, 126, 76, "cp.async"),
        (312, 74, 76, "ldmatrix"),
        (514, 126, 60, "mma"),
    ):
        canvas.arrow(x, y, length)
        canvas.text(x + length / 2, y - 14, f"`{name}`", "middle", 12)
    return canvas


DIAGRAMS = (_fragments, _two_pipelines)
