"""Where a kernel beats its baseline and where it loses, over two sizes."""

from gemm_lessons.errors import require, unknown
from gemm_lessons.figures.canvas import Canvas, Grid
from gemm_lessons.figures.charts.ratios import with_ratios
from gemm_lessons.figures.output import Output, picture
from gemm_lessons.figures.style import PAPER, TROUBLE, A, tint
from gemm_lessons.measure.benchmark import Benchmark
from gemm_lessons.measure.remarks import condensed, footnotes, provenance


def win_map(*benchmarks: Benchmark, down: str, across: str) -> Output:
    """The best burst ratio for each pair of sizes. `down` and `across` name them: "m", "n"…"""
    timings = [timing for benchmark in benchmarks for timing in with_ratios(benchmark)]
    require(benchmarks, "No benchmark was given. Pass what gl.bench returns.")
    alt = f"A map of wins and losses, by {down} and {across}"
    missing = condensed([each for benchmark in benchmarks for each in benchmark.missing])
    if not timings:
        return picture(None, alt, missing)
    best: dict[tuple[int, int], float] = {}
    for timing in timings:
        sizes = timing.shape._asdict()
        for name in {down, across}.difference(sizes):
            raise unknown("size", name, sizes)
        cell = sizes[down], sizes[across]
        best[cell] = max(best.get(cell, 0), timing.burst.ratio)

    rows, cols = (sorted(set(sizes)) for sizes in zip(*best, strict=True))
    canvas = Canvas(60 + 40 * len(rows))
    grid = Grid(canvas, 150, 30, len(rows), len(cols), 40, aspect=min(3, 12 / len(cols)))
    for (row, col), ratio in best.items():
        colour = tint(A if ratio >= 1 else TROUBLE, min(0.7, 0.05 + 1.5 * abs(ratio - 1)))
        grid.fill(rows.index(row), cols.index(col), colour, label=f"{ratio:.2f}", stroke=PAPER)
    for index, size in enumerate(rows):
        grid.beside(index, f"{down.upper()} = {size:,}")
    for index, size in enumerate(cols):
        grid.below(index, f"{across.upper()} = {size:,}")
    grid.title("Speed over the baseline's: blue wins, and orange loses")
    remarks = [
        *footnotes((timing.label, timing.setup) for timing in timings),
        *provenance((timing.label, timing.origin) for timing in timings),
    ]
    return picture(canvas.svg(), alt, remarks + missing)
