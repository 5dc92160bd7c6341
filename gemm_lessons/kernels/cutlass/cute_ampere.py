from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tensor_cores.tiles import Tiles, check_stages
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program
from gemm_lessons.runtime.tools import CUTLASS

SWIZZLE_WIDTH = 64


@dataclass(frozen=True)
class Config(Tiles):
    stages: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_stages(self.stages)
        require(
            self.block_k == SWIZZLE_WIDTH <= self.block_n,
            "`block_k` must be 64, which is the width of the swizzle, and `block_n` no less.",
        )


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    stages = config.stages * config.stage_elements(pad=0) * problem.dtype.itemsize
    shared = max(stages, config.block_m * config.block_n * problem.out.itemsize)
    return tiling.block_per_tile(config, problem, problem.b.T, program, shared)


KERNEL = replace(
    swizzled.KERNEL,
    file=source_beside(__file__),
    parent=swizzled.KERNEL,
    requirements=TENSOR_CORES,
    config=Config(),
    launches=launches,
    tools=(CUTLASS,),
)
