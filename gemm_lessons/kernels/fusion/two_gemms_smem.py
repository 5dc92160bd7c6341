from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels.fusion import two_gemms_registers
from gemm_lessons.kernels.fusion.whole_rows import block_per_rows
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.two_gemms import TwoGemms
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    stages: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.block_k <= self.block_n,
            "`block_k` must be at most `block_n`, which is all of the second GEMM's K.",
        )

    def shared_bytes(self, problem: Problem) -> int:
        return super().shared_bytes(problem) + self.block_m * self.block_n * problem.dtype.itemsize


def launches(config: Config, problem: TwoGemms, program: Program, gpu: Gpu) -> Plan:
    return (block_per_rows(config, problem, program),)


KERNEL = replace(
    two_gemms_registers.KERNEL,
    file=source_beside(__file__),
    parent=two_gemms_registers.KERNEL,
    config=Config(),
    launches=launches,
)
