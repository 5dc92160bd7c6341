from dataclasses import dataclass, replace
from typing import ClassVar

from gemm_lessons.kernels.hopper.instruction import instruction_header
from gemm_lessons.kernels.hopper.stages import check_stages, operand_maps, stage_bytes
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.quantized import fp8_blocks
from gemm_lessons.kernels.quantized.cluster_split_k import SplitKConfig
from gemm_lessons.kernels.quantized.scale_format import (
    block_scale_arguments,
    scale_format_header,
    scale_tile_bytes,
)
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.scaled import Scaled
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(SplitKConfig):
    MOST_ROWS: ClassVar = {64: 128, 128: 128}  # as totals, and again as partial sums

    def __post_init__(self) -> None:
        super().__post_init__()
        check_stages(self.block_k, self.stages, itemsize=1)

    def operand_bytes(self, problem: Scaled) -> int:
        return stage_bytes(self.block_m, self.block_n) + scale_tile_bytes(self)


def launches(config: Config, problem: Scaled, program: Program, gpu: Gpu) -> Plan:
    a, b, _ = operand_maps(problem, TENSOR_CORES, (config.block_m, config.block_n))
    return (config.launch(problem, program, a, b, *block_scale_arguments(problem)),)


KERNEL = replace(
    fp8_blocks.KERNEL,
    file=source_beside(__file__),
    parent=fp8_blocks.KERNEL,
    requirements=replace(fp8_blocks.KERNEL.requirements, unaligned_out=True),
    config=Config(),
    launches=launches,
    writes=(
        scale_format_header,
        lambda config, problem: instruction_header(config.block_m, problem.b.dtype, problem.dtype),
    ),
)
