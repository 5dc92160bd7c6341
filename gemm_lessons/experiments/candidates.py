"""`candidates`: what does the cost model think of this shape, on an H100?"""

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
        return self.table().head(SHOWN).map(lambda x: f"{x:,.1f}" if isinstance(x, float) else x)

    def notes(self) -> list[str]:
        return [f"Microseconds, predicted for {self.shape} as {LAYOUTS[self.layout]} on an H100."]

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


def candidates(shape: ShapeLike, *, layout: str = "rc") -> Candidates:
    """The cost model's best configs for a 16-bit product on an H100, whatever GPU is here."""
    size, (a_by_columns, b_by_columns) = as_shape(shape), by_columns(layout)
    return Candidates(size, layout, shortlist(size, (not a_by_columns, b_by_columns), 2, BOOK_GPU))
