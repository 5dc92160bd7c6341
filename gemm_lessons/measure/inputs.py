"""Inputs for timing and profiling."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from gemm_lessons.backends import timer
from gemm_lessons.problems.examples import Form, Source, example
from gemm_lessons.problems.layout import span
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import CUBLAS, Problem
from gemm_lessons.problems.shape import AnyShape

FP16 = Form(Matmul, torch.float16, transposed_b=True)


def rotating_problems(shape: AnyShape, form: Form = FP16) -> list[Problem]:
    """Enough problems on the GPU that none is still in the L2 when its turn comes again."""
    first = example(shape, form, Source(device := torch.device("cuda")))
    sets = timer.rotation(sum(map(span, (*first.matrices, first.out))))
    return [first, *(example(shape, form, Source(device, seed)) for seed in range(1, sets))]


def baseline_calls(problems: Sequence[Problem]) -> dict[str, timer.Call]:
    """By name. Raises Unavailable if torch refuses such a problem."""
    each = [problem.baselines() for problem in problems]

    def call(name: str) -> timer.Call:
        return lambda index: each[index % len(each)][name]()

    return {name: call(name) for name in each[0]}


def cublas_call(problems: Sequence[Problem]) -> timer.Call:
    return baseline_calls(problems)[CUBLAS]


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
