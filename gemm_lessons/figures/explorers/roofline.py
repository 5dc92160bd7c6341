"""The roofline, with one GEMM moving along it."""

import numpy as np

from gemm_lessons.errors import require
from gemm_lessons.figures import style
from gemm_lessons.figures.explorers.explorer import Control, Frame, explorer
from gemm_lessons.figures.output import Output
from gemm_lessons.measure.benchmark import significant
from gemm_lessons.measure.ceilings import Ceilings
from gemm_lessons.models.roofline import work
from gemm_lessons.problems.shape import Shape

SIDE = 4096
ROOFS = {"fp32": "CUDA cores", "fp16": "Tensor Cores"}
INTENSITIES = 0.3, 3000


def explore_roofline(ceilings: Ceilings) -> Output:
    """The fastest that an M × 4096 × 4096 GEMM can go under these ceilings, as M grows."""
    require(isinstance(ceilings, Ceilings), "Pass the result of gl.ceilings().")

    def draw(dtype: str, m: int) -> Frame:
        shape, roof = Shape(m, SIDE, SIDE), ceilings.roofline(dtype)
        needed = work(shape, dtype)
        rate = roof.rate(needed.intensity) / 1e12
        with style.chart(3.3) as figure:
            axes = figure.subplots()
            for name, units in ROOFS.items():
                each, chosen = ceilings.roofline(name), name == dtype
                xs = np.array([INTENSITIES[0], each.ridge, INTENSITIES[1]])
                ys = [each.rate(x) / 1e12 for x in xs]
                ink = style.INK if chosen else style.RULE
                axes.loglog(xs, ys, color=ink, zorder=2 + chosen)
                axes.text(xs[-1], ys[-1] * 1.2, f"{name} on {units}", ha="right", color=style.MUTED)
            axes.plot(needed.intensity, rate, "o", color=style.OUT, markersize=10, zorder=4)
            slope = f"{significant(roof.bytes_per_second / 1e12)} TB/s"
            axes.text(1.3, roof.rate(1) / 1e12, f"memory: {slope}", va="top", color=style.MUTED)
            axes.set(xlabel="arithmetic intensity (FLOP/byte)", ylabel="top speed (TFLOP/s)")
            axes.set(xlim=INTENSITIES, ymargin=0.12)
            axes.autoscale(axis="y")
            axes.minorticks_off()
            axes.grid()
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:,g}")
            svg = style.to_svg(figure)
        limit = "memory" if needed.intensity < roof.ridge else "arithmetic"
        caption = (
            f"{shape} in {dtype} does {significant(needed.intensity)} FLOPs for each byte, so "
            f"{limit} limits it: to {significant(rate)} TFLOP/s, or "
            f"{significant(roof.seconds(needed) * 1e6)} µs."
        )
        return Frame(svg, caption)

    controls = [
        Control("dtype", list(ROOFS)),
        Control("M", [4**power for power in range(7)], slider=True, start=2),
    ]
    alt = "The roofline: top speed rises with arithmetic intensity, then levels off"
    return explorer(alt, controls, draw, ceilings.notes())
