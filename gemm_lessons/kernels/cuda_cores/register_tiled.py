from dataclasses import dataclass, replace

from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.cuda_cores import smem_tiled
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config:
    block_m: int = 128
    block_n: int = 128
    block_k: int = 16
    thread_m: int = 8
    thread_n: int = 8

    @property
    def threads(self) -> int:
        return self.block_m // self.thread_m * self.block_n // self.thread_n

    def __post_init__(self) -> None:
        tiling.check_sides(self, smallest=1)
        tiling.check_shares(self, self.threads, width=1)
        tiling.check_static_shared(4 * (self.block_m + self.block_n) * self.block_k)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    return tiling.block_per_tile(config, problem, problem.b, program)


KERNEL = replace(
    smem_tiled.KERNEL,
    file=source_beside(__file__),
    parent=smem_tiled.KERNEL,
    config=Config(),
    launches=launches,
)
