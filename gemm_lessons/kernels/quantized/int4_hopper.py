from dataclasses import dataclass, replace
from typing import ClassVar

from gemm_lessons.errors import require
from gemm_lessons.kernels.hopper.instruction import instruction_header
from gemm_lessons.kernels.hopper.stages import BLOCK_K, box_map
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.quantized import int4_groups
from gemm_lessons.kernels.quantized.cluster_split_k import SplitKConfig
from gemm_lessons.kernels.quantized.int4_tile import (
    check_depth,
    groups_in_tile,
    int4_operands,
    int4_tile_bytes,
)
from gemm_lessons.kernels.quantized.scale_format import scale_format_header
from gemm_lessons.models.gpu import HOPPER, Gpu
from gemm_lessons.problems.int4 import PER_WORD
from gemm_lessons.problems.scaled import Scaled
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(SplitKConfig):
    MOST_ROWS: ClassVar = {64: 224, 128: 224, 192: 152}  # beside two sets of dequantized weights

    block_k: int = 256
    set_k: int = 32  # the elements along K that are dequantized between two waits

    def __post_init__(self) -> None:
        super().__post_init__()
        check_depth(self.block_k)
        require(
            self.set_k in (32, 64, 128) and 2 * self.set_k <= self.block_k,
            "`set_k` must be 32, 64 or 128, and at most half of `block_k`.",
        )

    def operand_bytes(self, problem: Scaled) -> int:
        return self.block_m * self.block_k * problem.a.itemsize + int4_tile_bytes(self, problem)


def launches(config: Config, problem: Scaled, program: Program, gpu: Gpu) -> Plan:
    a, words, *others = int4_operands(problem)
    maps = [
        box_map(a, (config.block_m, BLOCK_K)),
        box_map(words, (config.block_n, config.block_k // PER_WORD), swizzle=config.block_k // 2),
    ]
    groups = groups_in_tile(config, problem), config.block_n
    unread = maps[1]  # any map will do for scales or zero points that the call does not have
    maps += [unread if x is None else box_map(x, groups, swizzle=0) for x in others]
    return (config.launch(problem, program, *maps),)


KERNEL = replace(
    int4_groups.KERNEL,
    file=source_beside(__file__),
    parent=int4_groups.KERNEL,
    architectures=HOPPER,
    config=Config(),
    launches=launches,
    writes=(
        scale_format_header,
        lambda config, problem: instruction_header(config.block_m, problem.dtype, a="registers"),
    ),
)
