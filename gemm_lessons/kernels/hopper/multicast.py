from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels.hopper import persistent
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(persistent.Config):
    group: int = 8  # rows of clusters that are walked together
    cluster: int = 2  # blocks that share their part of b

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.cluster in (1, 2, 4), "`cluster` must be 1, 2 or 4.")


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    return persistent.launches(config, problem, program, gpu, config.cluster)


KERNEL = replace(
    persistent.KERNEL,
    file=source_beside(__file__),
    parent=persistent.KERNEL,
    config=Config(),
    launches=launches,
)
