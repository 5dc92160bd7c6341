"""What the Triton kernels share on the host's side: their config, and their epilogue."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.epilogue import Step, form_of, result_of
from gemm_lessons.kernels.kernel import INCLUDE, Kernel
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.tree import FUNCTIONS, Node
from gemm_lessons.runtime.plan import Argument, TritonLaunch
from gemm_lessons.runtime.program import TRITON_SUFFIX, File, Program

HEADERS = tuple(map(File.read, sorted(INCLUDE.rglob(f"*{TRITON_SUFFIX}"))))
FIELDS = {"scalar": 1, "load": 3, "store": 3}  # of `data`, for each kind of node that has any
OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


@dataclass(frozen=True, repr=False)
class TritonKernel(Kernel):
    def program(self, problem: Problem, architecture: str) -> Program:
        return Program(self.file, (tree_module(problem.epilogue), *HEADERS), architecture)


@dataclass(frozen=True)
class Tiles:
    block_m: int = 128
    block_n: int = 128
    block_k: int = 64
    group: int = 8  # rows of tiles that are walked together
    warps: int = 8
    stages: int = 3

    def __post_init__(self) -> None:
        tiling.check_sides(self, smallest=16)
        tiling.check_group(self.group)
        require(self.warps in (1, 2, 4, 8, 16), "`warps` must be 1, 2, 4, 8 or 16.")
        require(1 <= self.stages <= 16, "`stages` must be 1 to 16.")


def triton_launch(
    config: Tiles,
    problem: Matmul,
    program: Program,
    programs: int,
    arguments: tuple[Argument, ...],  # those before the epilogue's data
    **options: Any,
) -> TritonLaunch:
    tiles = {"BLOCK_M": config.block_m, "BLOCK_N": config.block_n, "BLOCK_K": config.block_k}
    hints = {"num_warps": config.warps, "num_stages": config.stages, "enable_fp_fusion": True}
    return TritonLaunch(
        program,
        grid=(programs,),
        block=(config.warps * WARP_SIZE,),
        arguments=(*arguments, _data(problem.epilogue)),
        options={**tiles, "GROUP": config.group, **hints, **options},
    )


def tree_module(tree: Node) -> File:
    """The same tree that becomes tree.cuh, as a Triton function."""
    return _module(form_of(tree))


@cache
def _module(form: tuple[Step, ...]) -> File:
    lines, taken = [], 0
    for number, step in enumerate(form):
        children = [f"v{child}" for child in step.children]
        first, taken = taken, taken + FIELDS.get(step.op, 0)
        field = f"data[{first}]" if step.op == "scalar" else f"data[{first}:{taken}]"
        if step.op in OPERATORS:
            lines.append(f"v{number} = {f' {OPERATORS[step.op]} '.join(children)}")
        elif step.op in FUNCTIONS:
            lines.append(f"v{number} = nodes.{step.op}({', '.join(children)})")
        elif step.op == "scalar":
            lines.append(f"v{number} = tl.full(v0.shape, {field}, tl.float32)  # {step.name}")
        elif step.op == "load":
            lines.append(f"v{number} = nodes.load({field}, rows, cols, inside)  # {step.name}")
        elif step.op == "store":
            lines.append(f"nodes.store({field}, {children[0]}, rows, cols, inside)  # {step.name}")
    head = "import triton\nimport triton.language as tl\n\nfrom . import nodes\n\n\n@triton.jit\n"
    body = "".join(f"    {line}\n" for line in [*lines, f"return v{result_of(form)}"])
    return File(
        f"tree{TRITON_SUFFIX}", f"{head}def epilogue(v0, rows, cols, inside, data):\n{body}"
    )


def _data(tree: Node) -> tuple[Any, ...]:
    """A number for each scalar, and for each tensor its pointer and two strides.

    It is flat, because Triton 3.6 loses strides of 1 from nested tuples.
    """
    fields = []
    for node in tree.nodes(*FIELDS):
        if node.op == "scalar":
            fields.append(node.data)
        else:
            matrix = torch.atleast_2d(node.data)
            sides = zip(matrix.shape, matrix.stride(), strict=True)
            fields += matrix, *(stride * (size > 1) for size, stride in sides)
    return tuple(fields)
