"""`candidates`: what does the cost model think of this shape, on the book's GPU?"""

from dataclasses import dataclass

import pandas as pd

from gemm_lessons.dispatch.choice import Candidate
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.ops.gemm_choice import shortlist
from gemm_lessons.problems.layout import LAYOUTS, by_columns
from gemm_lessons.problems.shape import Shape, ShapeLike, as_shape

SHOWN = 5


@dataclass(frozen=True, repr=False)
class Candidates:
    shape: Shape
    layout: str
    ranked: tuple[Candidate, ...]  # cheapest first

    @property
    def kernels(self) -> list[Kernel]:
        """The first is the one that `matmul` would run."""
        return [each.kernel for each in self.ranked]

    def table(self) -> pd.DataFrame:
        """The figures as numbers. Times are in microseconds."""
        return pd.DataFrame(
            {
                "kernel": each.kernel.name,
                "cut": str(each.cut),
                "waves": each.waves,
                "multiplying": each.cost.multiplying,
                "loading": each.cost.loading,
                "the rest": each.cost.the_rest,
                "total": each.cost.total,
            }
            for each in self.ranked
        )

    def summary(self) -> pd.DataFrame:
        """The best few, as they are shown."""
        best = self.table().head(SHOWN).rename(columns={"cut": "tile configuration"})
        return best.map(lambda x: f"{x:,.1f}" if isinstance(x, float) else x)

    def notes(self) -> list[str]:
        gemm = f"{self.shape} as {LAYOUTS[self.layout]}"
        return [f"Microseconds, predicted for {gemm} on {BOOK_GPU.name}."]

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


def candidates(shape: ShapeLike, *, layout: str = "rc") -> Candidates:
    """The cost model's best configs for a 16-bit GEMM, always for the book's GPU."""
    size, (a_by_columns, b_by_columns) = as_shape(shape), by_columns(layout)
    return Candidates(size, layout, shortlist(size, (not a_by_columns, b_by_columns), 2, BOOK_GPU))
