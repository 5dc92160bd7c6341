from dataclasses import dataclass

from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.tensor_cores import wmma
from gemm_lessons.kernels.tensor_cores.tiles import FRAGMENT, Tiles, check_pad, check_stages
from gemm_lessons.models.gpu import AMPERE_ON, Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(Tiles):
    pad: int = 8  # unused elements after each row of a tile
    stages: int = 2
    bypass_l1: bool = False  # a padded tile is out of step with its source, and the L1 absorbs that

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pad(self.pad)
        check_stages(self.stages)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    stages = config.stages * config.stage_elements(config.pad) * problem.dtype.itemsize
    scratch = config.warps * FRAGMENT * FRAGMENT * 4
    return tiling.block_per_tile(config, problem, problem.b.T, program, max(stages, scratch))


KERNEL = Kernel(
    source_beside(__file__),
    parent=wmma.KERNEL,
    architectures=AMPERE_ON,
    requirements=TENSOR_CORES,
    config=Config(),
    launches=launches,
)
