"""The config and the launch of a kernel that is built on cluster_split_k.cuh."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import LAUNCH_ONLY
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.hopper.any_shape import MOST_STAGES
from gemm_lessons.kernels.hopper.skinny import partials_bytes
from gemm_lessons.kernels.hopper.stages import (
    MBARRIER_BYTES,
    SWIZZLE_BYTES,
    SWIZZLE_ROWS,
    WARPGROUP_SIZE,
    WGMMA_M,
)
from gemm_lessons.kernels.tiling import check_group, count_tiles, matrix_argument
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.problems.layout import round_up
from gemm_lessons.problems.scaled import Scaled
from gemm_lessons.runtime.plan import Argument, Launch
from gemm_lessons.runtime.program import Program

STAGE_ALIGNMENT = SWIZZLE_ROWS * SWIZZLE_BYTES


@dataclass(frozen=True)
class SplitKConfig(ABC):
    MOST_ROWS: ClassVar[Mapping[int, int]]  # for each block_n: what the registers can hold

    block_m: int = 16
    block_n: int = 128
    block_k: int = 128
    stages: int = 4
    cluster: int = 2  # blocks that split a tile's K
    group: int = 8  # rows of tiles that are walked together
    read_once: bool = False  # whether the L2 is told that it need not keep b
    head_start: int = 0  # k-tiles of b prefetched into the L2 before the previous kernel has ended
    dependent_launch: bool = field(default=True, metadata=LAUNCH_ONLY)

    def __post_init__(self) -> None:
        *others, last = self.MOST_ROWS
        widths = f"{', '.join(map(str, others))} or {last}"
        require(
            self.block_n in self.MOST_ROWS, f"`block_n` must be {widths}: 64 for each consumer."
        )
        most = self.MOST_ROWS[self.block_n]
        require(
            self.block_m in range(8, most + 1, 8),
            f"`block_m` must be a multiple of 8, up to {most} for this `block_n`.",
        )
        require(self.head_start >= 0, "`head_start` cannot be negative.")
        require(1 <= self.cluster <= 8, "`cluster` must be 1 to 8.")
        require(2 <= self.stages <= MOST_STAGES, f"`stages` must be 2 to {MOST_STAGES}.")
        check_group(self.group)

    @property
    def slices(self) -> int:
        return self.cluster

    @abstractmethod
    def operand_bytes(self, problem: Scaled) -> int:
        """All that one stage holds."""

    def shared_bytes(self, problem: Scaled) -> int:
        stages = self.stages * round_up(self.operand_bytes(problem), STAGE_ALIGNMENT)
        partials = partials_bytes(self)
        barriers = (self.stages * 2 + 1) * MBARRIER_BYTES
        return round_up(max(stages, partials), STAGE_ALIGNMENT) + barriers

    def launch(self, problem: Scaled, program: Program, *operands: Argument) -> Launch:
        out, epilogue = matrix_argument(problem.out), epilogue_argument(problem.epilogue)
        return Launch(
            program,
            grid=(count_tiles(self, problem) * self.cluster,),
            block=(self.block_n // WGMMA_M * WARPGROUP_SIZE + WARP_SIZE,),
            arguments=(*operands, out, problem.shape.k, epilogue),
            shared_bytes=self.shared_bytes(problem),
            dependent=self.dependent_launch,
        )
