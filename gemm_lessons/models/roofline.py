"""The roofline: a GEMM takes at least as long as its arithmetic, and as its memory traffic."""

from dataclasses import dataclass

from gemm_lessons.problems.dtypes import DtypeLike, as_dtype
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.shape import ShapeLike, as_shape


@dataclass(frozen=True)
class Work:
    flops: int
    bytes: int

    @property
    def intensity(self) -> float:
        """FLOPs for each byte moved."""
        return self.flops / self.bytes


def work(shape: ShapeLike, dtype: DtypeLike) -> Work:
    """The least work of a GEMM: each operand is read once and the result written once."""
    size = as_shape(shape)
    return Work(size.flops, size.elements * as_dtype(dtype).itemsize)


def tiled_loads(shape: ShapeLike, tile_m: int, tile_n: int) -> int:
    """The elements that are loaded if each tile of the result loads its own rows and columns."""
    m, n, k = as_shape(shape)
    return m * k * ceil_div(n, tile_n) + k * n * ceil_div(m, tile_m)


@dataclass(frozen=True)
class Roofline:
    flops_per_second: float
    bytes_per_second: float

    @property
    def ridge(self) -> float:
        """The intensity at which arithmetic and traffic take equally long."""
        return self.flops_per_second / self.bytes_per_second

    def rate(self, intensity: float) -> float:
        """The most FLOPs per second that work of this intensity can reach."""
        return min(self.flops_per_second, intensity * self.bytes_per_second)

    def seconds(self, work: Work) -> float:
        """The shortest time that `work` can take."""
        return work.flops / self.rate(work.intensity)
