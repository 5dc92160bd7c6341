from dataclasses import dataclass

from gemm_lessons.errors import require
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import CUDA_CORES
from gemm_lessons.models.gpu import TURING_ON, Gpu
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config:
    block: int = 32  # the side of a block of threads, and of its tile

    def __post_init__(self) -> None:
        require(
            1 <= self.block <= 32, "`block` must be 1 to 32: a block has at most 1,024 threads."
        )


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    m, n, k = problem.shape
    a, b, out = problem.a, problem.b, problem.out
    matrices = (a, a.stride(0), b, b.stride(0), out, out.stride(0))
    launch = Launch(
        program,
        grid=(ceil_div(m, config.block) * ceil_div(n, config.block),),
        block=(config.block, config.block),
        arguments=(*matrices, m, n, k, epilogue_argument(problem.epilogue)),
    )
    return (launch,)


KERNEL = Kernel(
    source_beside(__file__),
    parent=None,
    architectures=TURING_ON,
    requirements=CUDA_CORES,
    config=Config(),
    launches=launches,
)
