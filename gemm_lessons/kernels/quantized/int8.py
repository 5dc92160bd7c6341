from dataclasses import dataclass, replace

import torch

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_OUT
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.models.gpu import TURING_ON
from gemm_lessons.models.swizzle import CHUNK_BYTES


@dataclass(frozen=True)
class Config(swizzled.Config):
    block_k: int = 128
    stages: int = 2  # all that Turing's 64 KB have room for

    def __post_init__(self) -> None:
        super().__post_init__()
        tiling.check_shares(self, self.threads, CHUNK_BYTES)
        require(self.block_k >= 64, "`block_k` must be at least 64: two steps of 32.")
        require(self.warp_n >= 32, "`warp_n` must be at least 32, for a chunk from each lane.")


KERNEL = replace(
    swizzled.KERNEL,
    file=source_beside(__file__),
    parent=swizzled.KERNEL,
    architectures=TURING_ON,
    requirements=replace(ANY_OUT, dtypes=(torch.int8,)),
    config=Config(),
    launches=lambda config, problem, program, gpu: tiling.block_per_tile(
        config, problem, problem.b.T, program, config.shared_bytes(problem)
    ),
)
