"""What each format costs in error, against what it buys in speed."""

from gemm_lessons.experiments.experiment import experiment
from gemm_lessons.experiments.precision import ERROR, SHAPES, TIME
from gemm_lessons.figures import style
from gemm_lessons.figures.charts.plot import chart, to_svg
from gemm_lessons.figures.output import Output, picture

ALT = "Scatter plots of each format's error against its speed, on a large and a skinny GEMM"
KINDS = {"floats": style.MUTED, "both operands in 8 bits": style.A, "only the weights": style.B}
SPEEDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 4)
LABEL_OFFSETS = {  # in points, for the formats that lie close to another
    "fp8": (-7, 2),
    "fp8, not promoted": (-7, -8),
    "int8 weights": (-7, -5),
    "int4 weights": (-7, -2),
    "int4 weights in groups": (-7, -4),
}


def error_against_speed() -> Output:
    """Every format, on a GEMM that arithmetic limits and on one that memory does."""
    results = [experiment(name) for name in SHAPES]
    with chart(6.4) as figure:
        panels = figure.subplots(1, len(results), sharey=True)
        for axes, result, shape in zip(panels, results, SHAPES.values(), strict=True):
            table = result.table()
            for name, row in table.iterrows():
                kind = list(KINDS)[2 if "weights" in name else "8" in name]
                point = table[TIME]["fp16"] / row[TIME], row[ERROR]
                axes.scatter(*point, color=KINDS[kind], edgecolor=style.PAPER, label=kind, zorder=3)
                across, up = LABEL_OFFSETS.get(name, (7, -3))
                side = "left" if across > 0 else "right"
                axes.annotate(
                    name, point, (across, up), textcoords="offset points", ha=side, size=9
                )
            axes.set(xscale="log", yscale="log", xlim=(0.04, 14), title=f"At {shape}")
            axes.set_xlabel("speed as a multiple of fp16's")
            axes.set_xticks(SPEEDS, [f"{speed:g}" for speed in SPEEDS])
            axes.yaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
            axes.grid()
        panels[0].set_ylabel("error (%)")
        entries = dict(zip(*panels[0].get_legend_handles_labels()[::-1], strict=True))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=3, frameon=False)
        remarks = dict.fromkeys(note for result in results for note in result.notes())
        return picture(to_svg(figure), ALT, remarks)
