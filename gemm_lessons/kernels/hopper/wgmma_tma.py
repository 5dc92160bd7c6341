from dataclasses import dataclass
from typing import ClassVar

from gemm_lessons.errors import require
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.hopper.instruction import instruction_header
from gemm_lessons.kernels.hopper.stages import (
    MBARRIER_BYTES,
    WARPGROUP_SIZE,
    check_stages,
    operand_maps,
    stage_bytes,
)
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tiling import check_group, count_tiles, matrix_argument
from gemm_lessons.models.gpu import HOPPER, Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config:
    ITEMSIZE: ClassVar = 2  # of an operand

    block_m: int = 128
    block_n: int = 256
    block_k: int = 64
    stages: int = 4
    group: int = 16  # rows of tiles that are walked together

    def __post_init__(self) -> None:
        require(self.block_m == 128, "`block_m` must be 128: two warpgroups take 64 rows each.")
        require(self.block_n in (128, 256), "`block_n` must be 128 or 256.")
        check_stages(self.block_k, self.stages, self.ITEMSIZE)
        check_group(self.group)

    @property
    def threads(self) -> int:
        return 2 * WARPGROUP_SIZE

    @property
    def shared_bytes(self) -> int:
        return self.stages * (stage_bytes(self.block_m, self.block_n) + MBARRIER_BYTES)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    a, b, k = operand_maps(problem, TENSOR_CORES, (config.block_m, config.block_n))
    launch = Launch(
        program,
        grid=(count_tiles(config, problem),),
        block=(config.threads,),
        arguments=(a, b, matrix_argument(problem.out), k, epilogue_argument(problem.epilogue)),
        shared_bytes=config.shared_bytes,
    )
    return (launch,)


KERNEL = Kernel(
    source_beside(__file__),
    parent=swizzled.KERNEL,
    architectures=HOPPER,
    requirements=TENSOR_CORES,
    config=Config(),
    launches=launches,
    writes=(lambda config, problem: instruction_header(config.block_n, problem.dtype),),
)
