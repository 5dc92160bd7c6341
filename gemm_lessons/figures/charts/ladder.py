"""The ladder chart: every kernel of the course beside cuBLAS."""

from itertools import groupby
from pathlib import Path
from typing import Any

from gemm_lessons.figures import style
from gemm_lessons.figures.output import Output, picture
from gemm_lessons.kernels.registry import kernel, kernel_names, matmul_names
from gemm_lessons.measure.bench import LADDER_SHAPE, bench
from gemm_lessons.measure.benchmark import Timing, significant
from gemm_lessons.measure.remarks import condensed, provenance
from gemm_lessons.problems.dtypes import dtype_name

ROOMY = 0.7  # a longer bar has its label inside, clear of cuBLAS's line


def ladder(through: str | None = None, *, live: bool = False) -> Output:
    """The kernels up to the one named, from recordings or else measured `live`."""
    names = kernel_names()
    names = names[: names.index(kernel(through).name) + 1] if through else names
    names = [name for name in names if name in matmul_names()]
    result = bench(names, sustained=False, live=live)
    origins = provenance((timing.label, timing.origin) for timing in result.timings)
    alt = f"Bar chart of speed as a fraction of cuBLAS's, from {names[0]} to {names[-1]}"
    return picture(_chart(result.timings, through), alt, [*origins, *condensed(result.missing)])


def _chart(timings: tuple[Timing, ...], newest: str | None = None) -> str:
    groups = groupby(timings, key=lambda timing: (timing.dtype, timing.origin.card))
    panels = [list(group) for _, group in groups] or [[]]
    with style.chart(0.6 + 0.4 * len(panels) + 0.27 * len(timings)) as figure:
        heights = [len(panel) or 1 for panel in panels]
        axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for panel, each in zip(filter(None, panels), axes, strict=False):
            _draw(each, panel, newest)
        widest = max([1, *(timing.burst.ratio for timing in timings)])
        axes[-1].set(xlim=(0, widest + 0.03), xticks=[0, 0.25, 0.5, 0.75, 1])
        axes[-1].set_xlabel(f"speed as a fraction of cuBLAS's, at {LADDER_SHAPE}")
        return style.to_svg(figure)


def save_ladder(path: str) -> None:
    """The whole recorded ladder as a file, for the README."""
    result = bench(matmul_names(), sustained=False, live=False)
    Path(path).write_text(_chart(result.timings), encoding="utf-8")


def _draw(axes: Any, timings: list[Timing], newest: str | None) -> None:
    axes.barh(
        [timing.label + " (stale)" * timing.origin.stale for timing in timings],
        [timing.burst.ratio for timing in timings],
        color=[
            style.tint(style.OUT, 0.65 if newest in (None, timing.label) else 0.3)
            for timing in timings
        ],
        height=0.8,
    )
    for row, timing in enumerate(timings):
        ratio = timing.burst.ratio
        words = f"{ratio:.2f} ({significant(timing.tflops)} TFLOP/s)"
        side, gap = ("right", -5) if ratio > ROOMY else ("left", 5)
        place = (ratio, row), (gap, 0)
        axes.annotate(words, *place, textcoords="offset points", ha=side, va="center", size=9)
    axes.axvline(1, color=style.MUTED, linestyle="--", linewidth=1, zorder=0)
    last = timings[-1]
    reference = f"cuBLAS does {significant(last.cublas_tflops)} TFLOP/s"
    axes.set_title(f"In {dtype_name(last.dtype)}, where {reference}")
    axes.set_ylim(len(timings) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
