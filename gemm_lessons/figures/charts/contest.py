"""Several kernels over several shapes, in one chart."""

from gemm_lessons.errors import require
from gemm_lessons.figures import style
from gemm_lessons.figures.charts.ratios import baseline_of, with_ratios
from gemm_lessons.figures.output import Output, picture
from gemm_lessons.measure.benchmark import Benchmark
from gemm_lessons.problems.shape import axes as sizes_of

COLOURS = (style.A, style.B, style.ACCENT, style.OUT, style.TROUBLE)


def contest(benchmark: Benchmark) -> Output:
    """A group of bars for each shape. The baseline is the line at 1."""
    timings = with_ratios(benchmark)
    baseline = baseline_of(timings)
    alt = f"Bar chart of each kernel's speed over {baseline}'s, for each shape"
    shapes = list(dict.fromkeys(timing.shape for timing in timings))
    labels = list(dict.fromkeys(timing.label for timing in timings))
    require(len(labels) <= len(COLOURS), f"This draws {len(COLOURS)} kernels at most. Pass fewer.")
    if not labels:
        return picture(None, alt, benchmark.notes())
    slots = len(labels) + 1
    with style.chart(1.1 + 0.17 * slots * len(shapes)) as figure:
        axes = figure.subplots()
        for number, (label, colour) in enumerate(zip(labels, COLOURS, strict=False)):
            own = [timing for timing in timings if timing.label == label]
            rows = [shapes.index(timing.shape) * slots + number for timing in own]
            bars = axes.barh(rows, [t.burst.ratio for t in own], 0.9, color=colour, label=label)
            words = [f"{t.burst.ratio:.2f}{' (stale)' * t.origin.stale}" for t in own]
            axes.bar_label(bars, words, padding=3, size=8, bbox={"color": style.PAPER, "pad": 0})
        axes.axvline(1, color=style.MUTED, linestyle="--", linewidth=1, zorder=0, label=baseline)
        middles = [index * slots + (len(labels) - 1) / 2 for index in range(len(shapes))]
        axes.set_yticks(middles, list(map(str, shapes)))
        axes.set(ylim=(len(shapes) * slots - 1, -1), ylabel=sizes_of(type(shapes[0])), xmargin=0.08)
        axes.set_xlabel(f"speed as a multiple of {baseline}'s")
        axes.tick_params(axis="y", length=0)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        return picture(style.to_svg(figure), alt, benchmark.notes())
