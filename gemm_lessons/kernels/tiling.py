"""What the tiled kernels' configs and launches have in common: a block for each tile of `out`."""

import math
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor

from gemm_lessons.errors import require
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.occupancy import MOST_REGISTERS, occupancy
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime.limits import MAX_THREADS
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program

STATIC_SHARED_BYTES = 48 * 1024
LEVELS = ("block", "warp", "thread")


def check_sides(config: Any, smallest: int) -> None:
    """Tiles are powers of two, and each level fits in the one above."""
    prefixes = tuple(f"{level}_" for level in LEVELS)
    sides = {x.name: getattr(config, x.name) for x in fields(config) if x.name.startswith(prefixes)}
    for name, side in sides.items():
        require(
            smallest <= side <= 256 and side.bit_count() == 1,
            f"`{name}` must be a power of two from {smallest} to 256, not {side}.",
        )
    for axis in "mn":
        names = [f"{level}_{axis}" for level in LEVELS if f"{level}_{axis}" in sides]
        for outer, inner in pairwise(names):
            require(sides[inner] <= sides[outer], f"`{inner}` must be at most `{outer}`.")


def check_shares(config: Any, threads: int, width: int) -> None:
    """Every thread moves the same number of vectors of `width` elements, from a and from b."""
    require(
        threads <= MAX_THREADS,
        f"This config needs {threads:,} threads in a block, of {MAX_THREADS:,} at most. "
        "Make the block's tile smaller, or the tiles within it larger.",
    )
    require(
        max(config.block_n, config.block_k) <= threads * width
        and min(config.block_m, config.block_n) * config.block_k >= threads * width,
        f"{threads} threads that move {width} elements each cannot share tiles of "
        f"{config.block_m}×{config.block_k} and {config.block_k}×{config.block_n}. "
        "Change `block_k` or the number of threads.",
    )


def check_static_shared(size: int) -> None:
    require(
        size <= STATIC_SHARED_BYTES,
        f"These tiles take {size:,} bytes, but __shared__ arrays may take {STATIC_SHARED_BYTES:,}. "
        "Make `block_k` smaller.",
    )


def check_group(group: int) -> None:
    require(1 <= group < 2**31, "`group` must be a positive 32-bit number.")


def matrix_argument(matrix: Tensor) -> tuple[Tensor, int, np.int32, np.int32]:
    """The fields of `struct Matrix`, in order."""
    rows, cols = matrix.shape
    return matrix, matrix.stride(0) if rows > 1 else 0, np.int32(rows), np.int32(cols)


def count_tiles(config: Any, problem: Problem) -> int:
    m, n = problem.out.shape
    return ceil_div(m, config.block_m) * ceil_div(n, config.block_n)


def count_block_slots(launch: Launch, gpu: Gpu) -> int:
    """The blocks that the GPU holds at once, however many registers they turn out to need."""
    per_sm = occupancy(math.prod(launch.block), MOST_REGISTERS, launch.shared_bytes, gpu).blocks
    return gpu.sms * max(1, per_sm)


def block_per_tile(
    config: Any, problem: Matmul, b: Tensor, program: Program, shared_bytes: int = 0
) -> Plan:
    """`b` is the row-major matrix that the kernel reads: the problem's, or its transpose."""
    launch = Launch(
        program,
        grid=(count_tiles(config, problem),),
        block=(config.threads,),
        arguments=(
            *map(matrix_argument, (problem.a, b, problem.out)),
            epilogue_argument(problem.epilogue),
        ),
        shared_bytes=shared_bytes,
    )
    return (launch,)
