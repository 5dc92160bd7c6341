from dataclasses import dataclass, replace

import torch

from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.cuda_cores import warp_tiled
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES, Requirements
from gemm_lessons.kernels.tensor_cores.tiles import Tiles, check_pad
from gemm_lessons.models.gpu import TURING_ON, Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(Tiles):
    pad: int = 8  # unused elements after each row of a tile
    tf32: bool = False  # take fp32 tensors, and round them to TF32; halves the default block_k

    @property
    def requirements(self) -> Requirements:
        tf32 = replace(TENSOR_CORES, dtypes=(torch.float32,))
        return tf32 if self.tf32 else TENSOR_CORES

    def implied(self, settings: dict[str, int]) -> dict[str, int]:
        """Floats are twice as wide."""
        return {"block_k": Tiles.block_k // (1 + settings.get("tf32", self.tf32))}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pad(self.pad)
        itemsize = self.requirements.dtypes[0].itemsize
        tiling.check_static_shared(self.stage_elements(self.pad) * itemsize)


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    return tiling.block_per_tile(config, problem, problem.b.T, program)


KERNEL = Kernel(
    source_beside(__file__),
    parent=warp_tiled.KERNEL,
    architectures=TURING_ON,
    requirements=TENSOR_CORES,
    config=Config(),
    launches=launches,
)
