"""A Plan says what to run, as a plain value. A backend runs it.

It is good for one run, because some kernels count on a workspace that was made full of zeros.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from torch import Tensor

from gemm_lessons.runtime.program import Program


@dataclass(frozen=True, eq=False)
class TensorMap:
    """Asks TMA to copy boxes of a row-major matrix."""

    matrix: Tensor
    box: tuple[int, int]  # rows, columns
    swizzle: int = 128  # bytes: 0, 32, 64 or 128


# A tensor is passed as a pointer. A tuple is a struct of pointers, ints and floats.
# An int in a struct has 64 bits, unless it is an np.int32.
Field: TypeAlias = Tensor | int | np.int32 | float | None
Argument: TypeAlias = Field | TensorMap | tuple[Field, ...]


@dataclass(frozen=True, eq=False)
class Launch:
    program: Program
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: tuple[Argument, ...]
    shared_bytes: int = 0  # dynamic shared memory
    dependent: bool = False  # may start before the previous kernel has ended


@dataclass(frozen=True, eq=False)
class Copy:
    """Moves a matrix into or out of a workspace whose layout a kernel can take."""

    source: Tensor
    destination: Tensor
    reason: str
    launch: Launch | None = None  # a kernel of ours that does it, in place of torch's

    def run(self) -> None:
        self.destination.detach().copy_(self.source.detach())


Plan: TypeAlias = tuple[Launch | Copy, ...]


def launch_of(step: Launch | Copy) -> Launch | None:
    """None for a copy that torch makes."""
    return step.launch if isinstance(step, Copy) else step


def launches(plan: Plan) -> list[Launch]:
    return [step for step in plan if isinstance(step, Launch)]


def xyz(sizes: tuple[int, ...]) -> tuple[int, int, int]:
    """A grid or a block with all three of its sides."""
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
