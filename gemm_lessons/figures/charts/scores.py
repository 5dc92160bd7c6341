"""One kernel over many shapes: every win and loss, and their sum."""

from collections.abc import Mapping

import pandas as pd

from gemm_lessons.errors import require
from gemm_lessons.figures import style
from gemm_lessons.figures.charts.ratios import baseline_of, with_ratios
from gemm_lessons.figures.output import Output, notes, picture, table
from gemm_lessons.measure.benchmark import Benchmark, Timing
from gemm_lessons.measure.remarks import condensed, provenance

TICKS = (0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)


def wins(benchmark: Benchmark) -> Output:
    """A bar for each shape, from 1 to its burst ratio, with the spread."""
    timings = _of_one_kernel(benchmark)
    baseline = baseline_of(timings)
    alt = f"Bar chart of speed over {baseline}'s, for each shape"
    remarks = [*benchmark.findings(), *benchmark.notes()]
    if not timings:
        return picture(None, alt, remarks)
    ratios = [timing.burst.ratio for timing in timings]
    lows, highs = zip(*(timing.burst.spread for timing in timings), strict=True)
    names = [f"{timing.shape}{' (stale)' * timing.origin.stale}" for timing in timings]
    with style.chart(0.8 + 0.24 * len(timings)) as figure:
        axes = figure.subplots()
        colours = [style.A if ratio >= 1 else style.TROUBLE for ratio in ratios]
        axes.barh(names, [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
        axes.hlines(names, lows, highs, color=style.INK, linewidth=1)
        for row, (ratio, high) in enumerate(zip(ratios, highs, strict=True)):
            axes.text(max(1, ratio, high) * 1.01, row, f"{ratio:.2f}", va="center", size=9)
        axes.axvline(1, color=style.MUTED, linewidth=1)
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        least, most = min(0.74, 0.95 * min(lows)), max(1.5, *highs)
        axes.set(xlim=(least, most * 1.15), ylim=(len(timings) - 0.4, -0.6))
        axes.set_xlabel(f"speed as a multiple of {baseline}'s, on a logarithmic scale")
        axes.tick_params(axis="y", length=0)
        return picture(style.to_svg(figure), alt, remarks)


def scoreboard(benchmarks: Mapping[str, Benchmark]) -> Output:
    """A row for each benchmark. A win or a loss counts only if its spread leaves out 1."""
    rows, origins = [], []
    for name, benchmark in benchmarks.items():
        if timings := _of_one_kernel(benchmark):
            worst = min(timings, key=lambda timing: timing.burst.ratio)
            shapes = len(benchmark.timings) + len(benchmark.missing)
            rows.append(
                {
                    "": name + " (stale)" * any(timing.origin.stale for timing in timings),
                    "shapes": f"{len(timings)}{f' (of {shapes})' * (shapes > len(timings))}",
                    "geometric mean": f"{benchmark.mean_ratio():.3f}",
                    "wins": sum(timing.burst.spread[0] > 1 for timing in timings),
                    "losses": sum(timing.burst.spread[1] < 1 for timing in timings),
                    "worst": f"{worst.burst.ratio:.2f} ({worst.shape})",
                }
            )
            origins += [(name, timing.origin) for timing in timings]
    missing = [each for benchmark in benchmarks.values() for each in benchmark.missing]
    remarks = [*provenance(origins), *condensed(missing)]
    return Output("[A table of mean ratios]", table(pd.DataFrame(rows)) + notes(remarks))


def _of_one_kernel(benchmark: Benchmark) -> list[Timing]:
    timings = with_ratios(benchmark)
    labels = {timing.label for timing in benchmark.timings}
    require(len(labels) <= 1, f"This draws one kernel, but got {sorted(labels)}. Bench each apart.")
    return timings
