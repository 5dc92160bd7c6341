"""The model of the L2 beside the profiler's counts."""

from collections.abc import Iterable

import pandas as pd

from gemm_lessons.errors import require
from gemm_lessons.figures.output import Output, notes, table
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.measure.profile import Profile
from gemm_lessons.models import l2
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.models.roofline import tiled_loads
from gemm_lessons.problems.shape import as_shape


def l2_table(counters: Profile, kernels: Iterable[Kernel]) -> Output:
    """For `swizzled` and configs of `rasterized` with their own tiles, from a profile of them."""
    rows, shape = [], as_shape(tuple(counters.shape))
    for kernel in kernels:
        config = kernel.config
        require(
            kernel.name in ("swizzled", "rasterized")
            and config.block_m == config.block_n == l2.TILE,
            f"The model is of swizzled and rasterized with tiles of {l2.TILE}, not {kernel.label}.",
        )
        order = "row" if kernel.name == "swizzled" else "hilbert" if config.hilbert else "grouped"
        read = l2.dram_reads(shape, order, getattr(config, "group", 1))
        asked = l2.ELEMENT_BYTES * tiled_loads(shape, l2.TILE, l2.TILE)
        measured = counters.counters.get(kernel.label, {})
        rows.append(
            {
                "kernel": kernel.label,
                "GB read: model": f"{read / 1e9:.2f}",
                "measured": f"{measured.get('DRAM bytes read', float('nan')) / 1e9:.2f}",
                "hit rate: model": f"{1 - read / asked:.0%}",
                "measured ": f"{measured.get('L2 hit rate (%)', float('nan')):.0f}%",
            }
        )
    remarks = [f"At {counters.shape}. The model is of {BOOK_GPU.name}.", *counters.notes()]
    return Output("[A table of DRAM reads]", table(pd.DataFrame(rows)) + notes(remarks))
