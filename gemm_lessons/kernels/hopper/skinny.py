from dataclasses import dataclass, field, replace
from typing import Any

import torch

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import LAUNCH_ONLY
from gemm_lessons.kernels.hopper import multicast
from gemm_lessons.kernels.hopper.any_shape import check_depths, split_k_launches
from gemm_lessons.kernels.hopper.instruction import instruction_header
from gemm_lessons.kernels.hopper.stages import (
    MBARRIER_BYTES,
    WARPGROUP_SIZE,
    WGMMA_M,
    stage_bytes,
)
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_LAYOUT
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.layout import ceil_div, round_up
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program

PIECE = 8 * 16  # partial sums, which a warp sends at once


@dataclass(frozen=True)
class Config:
    block_m: int = 128
    block_n: int = 128
    block_k: int = 64
    stages: int = 6
    cluster: int = 2  # blocks that split a tile's K, and add up their results themselves
    layers: int = field(default=1, metadata=LAUNCH_ONLY)  # clusters that do; for reduce_slices
    read_once: bool = False  # whether the L2 is told that it need not keep a and b
    head_start: int = field(default=0, metadata=LAUNCH_ONLY)  # k-tiles prefetched into the L2
    dependent_launch: bool = field(default=True, metadata=LAUNCH_ONLY)

    def __post_init__(self) -> None:
        require(self.block_m in range(8, 257, 8), "`block_m` must be a multiple of 8, up to 256.")
        require(self.block_n in (64, 128), "`block_n` must be 64 or 128: 64 for each consumer.")
        require(1 <= self.cluster <= 8, "`cluster` must be 1 to 8.")
        check_depths(self)

    @property
    def slices(self) -> int:
        return self.cluster * self.layers

    @property
    def threads(self) -> int:
        return self.block_n // WGMMA_M * WARPGROUP_SIZE + WARP_SIZE

    def shared_bytes(self, k_major: tuple[bool, bool]) -> int:
        stages = self.stages * stage_bytes(self.block_m, self.block_n, k_major)
        partials = partials_bytes(self)
        return max(stages, partials) + (self.stages * 2 + 1) * MBARRIER_BYTES


def partials_bytes(config: Any) -> int:
    """Of the partial sums that a block receives, in whole pieces from each block of the cluster."""
    return (
        round_up(config.block_m * config.block_n, config.cluster * PIECE) * torch.float32.itemsize
    )


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    m, n = problem.out.shape
    grid = ceil_div(m, config.block_m) * config.cluster, ceil_div(n, config.block_n)
    return split_k_launches(config, problem, program, grid, splits=config.cluster)


KERNEL = replace(
    multicast.KERNEL,
    file=source_beside(__file__),
    parent=multicast.KERNEL,
    requirements=ANY_LAYOUT,
    config=Config(),
    launches=launches,
    writes=(lambda config, problem: instruction_header(config.block_m, problem.dtype),),
)
