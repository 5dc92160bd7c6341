from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_B
from gemm_lessons.kernels.tensor_cores import mma
from gemm_lessons.kernels.tensor_cores.tiles import FRAGMENT, Tiles, check_stages
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(Tiles):
    stages: int = 3
    bypass_l1: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_stages(self.stages)
        require(self.block_k >= 32, mma.TWO_STEPS)

    def stages_bytes(self, itemsize: int) -> int:
        return self.stages * self.stage_elements(pad=0) * itemsize

    def shared_bytes(self, problem: Problem) -> int:
        stages = self.stages_bytes(problem.dtype.itemsize)
        return max(stages, self.warps * FRAGMENT * self.warp_n * problem.out.itemsize)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    b = problem.b.T if ANY_B.by_columns("b", problem.b) else problem.b
    return tiling.block_per_tile(config, problem, b, program, config.shared_bytes(problem))


KERNEL = replace(
    mma.KERNEL, file=source_beside(__file__), parent=mma.KERNEL, config=Config(), launches=launches
)
