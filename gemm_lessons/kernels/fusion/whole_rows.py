"""What the two-GEMM kernels have in common: a block takes whole rows of both results."""

from dataclasses import dataclass
from typing import Any

from gemm_lessons.errors import Unsupported
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.requirements import TENSOR_CORES, Requirements
from gemm_lessons.kernels.tiling import matrix_argument
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.two_gemms import Chain, TwoGemms
from gemm_lessons.runtime.plan import Launch
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class WholeRows(Requirements):
    def fitted(self, shape: Chain, config: Any) -> Chain:
        widths = {"block_n": shape.n, "block_n1": shape.n1}
        n, n1 = ((width - 1) % getattr(config, limit, width) + 1 for limit, width in widths.items())
        return shape._replace(n=n, n1=n1)


WHOLE_ROWS = WholeRows(**vars(TENSOR_CORES))


def too_wide(config: Any, shape: Chain) -> str | None:
    """Why a block cannot hold what it must, if it cannot."""
    for name, limit, columns in (("b0", "block_n", shape.n), ("b1", "block_n1", shape.n1)):
        if columns > (most := getattr(config, limit, columns)):
            return f"`{name}` must have at most `{limit}` = {most} columns, not {columns}"
    return None


def block_per_rows(config: Any, problem: TwoGemms, program: Program) -> Launch:
    if rule := too_wide(config, problem.shape):
        raise Unsupported(f"{rule}. Use gl.two_gemms, which takes any shape.")
    matrices = problem.a, problem.b0.T, problem.b1.T, problem.out
    return Launch(
        program,
        grid=(ceil_div(problem.shape.m, config.block_m),),
        block=(config.threads,),
        arguments=(*map(matrix_argument, matrices), *map(epilogue_argument, problem.epilogues)),
        shared_bytes=config.shared_bytes(problem),
    )
