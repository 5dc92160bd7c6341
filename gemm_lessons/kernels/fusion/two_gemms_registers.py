from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels.fusion import fused_epilogue
from gemm_lessons.kernels.fusion.whole_rows import WHOLE_ROWS, block_per_rows
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tensor_cores.tiles import CHUNK, FRAGMENT
from gemm_lessons.kernels.tiling import count_block_slots
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.waves import fewest_blocks
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.two_gemms import TwoGemms
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    block_n: int = 64  # the most columns that the hidden matrix may have
    warp_m: int = 32
    block_n1: int = 128  # and that `out` may have

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.warp_n == self.block_n,
            "`warp_n` must equal `block_n`: a warp needs whole rows of the hidden matrix.",
        )
        require(self.block_n1 >= self.block_n, "`block_n1` must be at least `block_n`.")
        require(
            self.block_n1 * self.block_n >= self.threads * CHUNK,
            f"{self.threads} threads cannot share a tile of b1. Make `block_n1` larger.",
        )

    def shared_bytes(self, problem: Problem) -> int:
        b1_and_out = (self.block_n1 + self.warps * FRAGMENT) * self.block_n
        return (self.stages * self.stage_elements(pad=0) + b1_and_out) * problem.dtype.itemsize


def launches(config: Config, problem: TwoGemms, program: Program, gpu: Gpu) -> Plan:
    launch = block_per_rows(config, problem, program)
    (tiles,) = launch.grid
    return (replace(launch, grid=(fewest_blocks(tiles, count_block_slots(launch, gpu)),)),)


KERNEL = replace(
    fused_epilogue.KERNEL,
    file=source_beside(__file__),
    parent=fused_epilogue.KERNEL,
    requirements=WHOLE_ROWS,
    config=Config(),
    launches=launches,
    operation=TwoGemms,
)
