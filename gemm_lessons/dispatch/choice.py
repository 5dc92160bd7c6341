"""An operation's answer to the question of which kernel is to run."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from gemm_lessons.errors import Unsupported
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.cost import Cost, TileConfig
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.tree import PRODUCT, REDUCTIONS, Node


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    cut: TileConfig
    cost: Cost
    waves: int


@dataclass(frozen=True)
class Choice:
    problem: Problem  # the call's own, or the first part of it
    kernel: Kernel
    passed_over: tuple[str, ...] = ()  # why each faster kernel cannot run
    rivals: tuple[Kernel, ...] = ()  # that autotuning times beside it
    candidates: tuple[Candidate, ...] = ()  # the cost model's, cheapest first
    then: "Choice | None" = None  # for the next part
    named: bool = False  # whether the caller chose, in which case no matrix may be copied
    tuned: bool = False  # whether autotuning did


def first_that_runs(
    kernels: Iterable[Kernel], dtype: torch.dtype, gpu: Gpu, epilogue: Node = PRODUCT
) -> tuple[Kernel, tuple[str, ...]]:
    """With the reason that each one before it cannot."""
    obstacles: list[str] = []
    for kernel in kernels:
        obstacle = kernel.obstacle(dtype, gpu, epilogue)
        if obstacle is None:
            return kernel, tuple(obstacles)
        obstacles.append(obstacle)
    remedy = "Reduce the result in torch" if epilogue.nodes(*REDUCTIONS) else "Use another GPU"
    raise Unsupported(f"No kernel can run: {'; '.join(obstacles)}. {remedy}.")
