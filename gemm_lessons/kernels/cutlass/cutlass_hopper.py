import math
from dataclasses import dataclass, field, replace

import numpy as np

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import LAUNCH_ONLY
from gemm_lessons.kernels.cutlass.visitor_tree import visitor_header
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.hopper.stages import BLOCK_K, WARPGROUP_SIZE
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.models.gpu import HOPPER, Gpu
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Field, HostLaunch, Plan, tma_leading_dimension, zeros
from gemm_lessons.runtime.program import Program
from gemm_lessons.runtime.tools import CUTLASS, NVCC


@dataclass(frozen=True)
class Config:
    block_m: int = 128
    block_n: int = 256
    block_k: int = 64
    cluster: int = 2  # blocks one above the other, which share b
    group: int = field(default=8, metadata=LAUNCH_ONLY)  # the most clusters walked together
    ping_pong: bool = False  # whether each consumer has a tile of its own
    dependent_launch: bool = field(default=True, metadata=LAUNCH_ONLY)

    def __post_init__(self) -> None:
        heights = (64, 128) if self.ping_pong else (128, 256)
        require(self.block_m in heights, f"`block_m` must be one of {heights} in this schedule.")
        require(self.block_n in (64, 128, 256), "`block_n` must be 64, 128 or 256.")
        require(self.block_k == BLOCK_K, "`block_k` must be 64.")
        require(
            self.block_m * self.block_n <= heights[0] * 256,
            "A consumer cannot hold so many accumulators. Make `block_m` or `block_n` smaller.",
        )
        require(self.cluster in (1, 2), "`cluster` must be 1 or 2.")
        require(self.group in (1, 2, 4, 8), "`group` must be 1, 2, 4 or 8.")


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    (m, n, k), a, w = problem.shape, problem.a, problem.b.T
    if k == 0:  # a tensor map cannot be empty, and a sum of zeros is as good as none
        a, w = (zeros((rows, 8), dtype=a.dtype, device=a.device) for rows in (m, n))
    matrices: list[tuple[Field, ...]] = [
        (x, tma_leading_dimension(x), *map(np.int32, x.shape)) for x in (a, w, problem.out)
    ]
    # CUTLASS pads both sides of its grid to whole groups, and then computes the padding too.
    down, across = ceil_div(m, config.cluster * config.block_m), ceil_div(n, config.block_n)
    group = math.gcd(config.group, down, across)
    launch = HostLaunch(
        program,
        grid=(gpu.sms,),
        block=(3 * WARPGROUP_SIZE,),
        arguments=(*matrices, epilogue_argument(problem.epilogue), gpu.sms, group),
        dependent=config.dependent_launch,
    )
    return (launch,)


KERNEL = Kernel(
    file=source_beside(__file__),
    parent=None,
    architectures=HOPPER,
    requirements=replace(TENSOR_CORES, multiple=8, loads_numbers=False),
    config=Config(),
    launches=launches,
    writes=(lambda config, problem: visitor_header(problem.epilogue, problem.out.dtype),),
    tools=(CUTLASS, NVCC),
)
