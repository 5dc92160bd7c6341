from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_B
from gemm_lessons.kernels.tensor_cores import cp_async
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program

TWO_STEPS = "`block_k` must be at least 32: two sets of operands take turns within a stage."


@dataclass(frozen=True)
class Config(cp_async.Config):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.block_k >= 32, TWO_STEPS)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    transposed = ANY_B.by_columns("b", problem.b)
    stages = config.stages * config.stage_elements(config.pad, transposed) * problem.dtype.itemsize
    b = problem.b.T if transposed else problem.b
    return tiling.block_per_tile(config, problem, b, program, stages)


KERNEL = replace(
    cp_async.KERNEL,
    file=source_beside(__file__),
    parent=cp_async.KERNEL,
    requirements=ANY_B,
    config=Config(),
    launches=launches,
)
