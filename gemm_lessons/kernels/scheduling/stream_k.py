from dataclasses import dataclass, replace

import numpy as np
import torch

from gemm_lessons.errors import require
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.scheduling import split_k
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tiling import count_block_slots, count_tiles
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.waves import stream_k_partition
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime import plan
from gemm_lessons.runtime.plan import Plan, zeros
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    full_waves: int = 0  # that are split up along with the part-filled one

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.full_waves >= 0, "`full_waves` must be 0 or more.")


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    (launch,) = plan.launches(swizzled.launches(config, problem, program, gpu))
    tiles, depth = count_tiles(config, problem), max(1, ceil_div(problem.shape.k, config.block_k))
    resident = count_block_slots(launch, gpu)
    streamed, runs = stream_k_partition(tiles, depth, resident, config.full_waves)

    # From torch's allocator, and so private to this call, on any stream and in any graph.
    slot = config.block_m * config.block_n
    slots = torch.empty((2 * runs, slot), dtype=torch.float32, device=problem.device)
    arrivals = zeros((streamed,), dtype=torch.int32, device=problem.device)
    schedule = tuple(map(np.int32, (streamed, runs, depth)))
    arguments = (*launch.arguments, schedule, slots, arrivals)
    return (replace(launch, grid=(resident if streamed < tiles else runs,), arguments=arguments),)


KERNEL = replace(
    split_k.KERNEL,
    file=source_beside(__file__),
    parent=split_k.KERNEL,
    config=Config(),
    launches=launches,
)
