from dataclasses import dataclass, field, replace

import numpy as np

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import LAUNCH_ONLY
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.grouped import grouped
from gemm_lessons.kernels.grouped.batches import batch_header, first_result_argument
from gemm_lessons.kernels.hopper.stages import (
    MBARRIER_BYTES,
    SWIZZLE_BYTES,
    WARPGROUP_SIZE,
    WGMMA_M,
    check_stages,
    operand_maps,
    stage_bytes,
)
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_LAYOUT
from gemm_lessons.kernels.tiling import check_group, count_tiles
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.waves import fewest_blocks
from gemm_lessons.problems.batched import Batched
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program

HEIGHTS, WIDTHS = (64, 128), (64, 128, 192, 256)


@dataclass(frozen=True)
class Config:
    block_m: int = 128
    block_n: int = 256
    block_k: int = 64
    stages: int = 4
    group: int = 16  # rows of one GEMM's tiles that are walked together
    dependent_launch: bool = field(default=True, metadata=LAUNCH_ONLY)

    def __post_init__(self) -> None:
        require(self.block_m in HEIGHTS, "`block_m` must be 64 or 128: 64 for each consumer.")
        require(self.block_n in WIDTHS, "`block_n` must be 64, 128, 192 or 256.")
        check_stages(self.block_k, self.stages)
        check_group(self.group)

    @property
    def stage_bytes(self) -> int:
        return stage_bytes(self.block_m, self.block_n) + 2 * MBARRIER_BYTES

    @property
    def store_bytes(self) -> int:
        return self.block_m * SWIZZLE_BYTES  # a box for each consumer warp


def launches(config: Config, problem: Batched, program: Program, gpu: Gpu) -> Plan:
    a, b, k = operand_maps(problem, ANY_LAYOUT, (config.block_m, config.block_n))
    batch = tuple(map(np.int32, (problem.size, len(a.matrix) > 1, len(b.matrix) > 1)))
    out, epilogue = first_result_argument(problem), epilogue_argument(problem.epilogue)
    launch = Launch(
        program,
        grid=(fewest_blocks(problem.size * count_tiles(config, problem.first), gpu.sms),),
        block=((1 + config.block_m // WGMMA_M) * WARPGROUP_SIZE,),
        arguments=(a, b, out, batch, k, epilogue),
        shared_bytes=config.stages * config.stage_bytes + config.store_bytes,
        dependent=config.dependent_launch,
    )
    return (launch,)


KERNEL = replace(
    grouped.KERNEL,
    file=source_beside(__file__),
    parent=grouped.KERNEL,
    requirements=ANY_LAYOUT,
    config=Config(),
    launches=launches,
    operation=Batched,
    writes=(*grouped.KERNEL.writes, batch_header),
)
