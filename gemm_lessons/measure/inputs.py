"""Inputs for timing and profiling."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gemm_lessons.backends import timer
from gemm_lessons.errors import require
from gemm_lessons.kernels.requirements import Requirements
from gemm_lessons.problems.matmul import FUSED_BY_CUBLAS, Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import AnyShape, Shape
from gemm_lessons.problems.tree import check_activation
from gemm_lessons.problems.two_gemms import TwoGemms


@dataclass(frozen=True)
class Terms:
    """What a measured product's epilogue has: one addend at most, and then an activation."""

    add: str | None = None
    activation: str | None = None

    def __post_init__(self) -> None:
        require(self.add in (None, "bias", "c"), f'`add` must be "bias" or "c", not {self.add!r}.')
        check_activation(self.activation)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.add, self.activation) if name]

    @property
    def fused_by_cublas(self) -> bool:
        return self.add == "bias" and self.activation in FUSED_BY_CUBLAS


PLAIN = Terms()


def dense_problem(
    shape: AnyShape,
    dtype: torch.dtype,
    layout: Requirements,
    device: torch.device,
    terms: Terms = PLAIN,
    seed: int = 0,
) -> Problem:
    """Of random normal matrices, with no padding, in a kernel's own layout."""
    generator = None if device.type == "meta" else torch.Generator(device).manual_seed(seed)

    def draw(*size: int) -> Tensor:
        return torch.randn(size, generator=generator, dtype=dtype, device=device)

    a = draw(shape.k, shape.m).T if layout.transposed_a else draw(shape.m, shape.k)
    bs = [draw(n, k).T if layout.transposed_b else draw(k, n) for _, n, k in shape.products]
    options: dict[str, Any] = {"activation": terms.activation}
    if not isinstance(shape, Shape):
        options |= {"bias0": draw(shape.n), "bias1": draw(shape.n1)} if terms.add else {}
        return TwoGemms.of(a, *bs, **options)
    if terms.add == "bias":
        options["bias"] = draw(shape.n)
    elif terms.add == "c":
        options |= {"c": draw(shape.m, shape.n), "beta": 1}
    return Matmul.of(a, *bs, **options)


def rotating_problems(
    shape: AnyShape, dtype: torch.dtype, layout: Requirements, terms: Terms = PLAIN
) -> list[Problem]:
    """Enough problems on the GPU that none is still in the L2 when its turn comes again."""
    seeds, device = range(timer.rotation(shape.elements * dtype.itemsize)), torch.device("cuda")
    return [dense_problem(shape, dtype, layout, device, terms, seed) for seed in seeds]


def cublas_call(problems: Sequence[Problem], eager: bool = False) -> timer.Call:
    return lambda index: problems[index % len(problems)].baseline(eager)


@contextmanager
def fp32_precision(tf32: bool = False) -> Iterator[None]:
    """Whatever torch was set to, fp32 means fp32 unless the kernel being raced uses TF32."""
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    settings.fp32_precision = "tf32" if tf32 else "ieee"
    try:
        yield
    finally:
        settings.fp32_precision = before
