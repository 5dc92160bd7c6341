from dataclasses import dataclass, replace

import torch

from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.scheduling import rasterized
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tensor_cores.tiles import FRAGMENT
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.tree import REDUCTIONS
from gemm_lessons.runtime.plan import Launch, Plan, zeros
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    group: int = 16  # rows of tiles that are walked together

    def __post_init__(self) -> None:
        super().__post_init__()
        tiling.check_group(self.group)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    m, n, _ = problem.shape
    arrivals = None
    if problem.epilogue.nodes(*REDUCTIONS):
        arrivals = zeros((ceil_div(m, config.block_m),), dtype=torch.int32, device=problem.device)
    padded_row = config.warp_n + ceil_div(config.warp_n, 32) * 4  # as in SumTile
    sum_tiles = config.warps * FRAGMENT * padded_row * torch.float32.itemsize
    launch = Launch(
        program,
        grid=(tiling.count_tiles(config, problem),),
        block=(config.threads,),
        arguments=(
            *map(tiling.matrix_argument, (problem.a, problem.b.T, problem.out)),
            epilogue_argument(problem.epilogue, n, config.warp_n),
            arrivals,
        ),
        shared_bytes=max(config.shared_bytes(problem), sum_tiles),
    )
    return (launch,)


KERNEL = replace(
    rasterized.KERNEL,
    file=source_beside(__file__),
    parent=rasterized.KERNEL,
    requirements=replace(TENSOR_CORES, reduces_rows=True),
    config=Config(),
    launches=launches,
)
