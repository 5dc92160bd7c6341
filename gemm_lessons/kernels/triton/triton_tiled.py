from dataclasses import dataclass, replace

from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_LAYOUT
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.kernels.triton.triton_kernel import Tiles, TritonKernel, triton_launch
from gemm_lessons.models.gpu import AMPERE_ON, Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Argument, Plan
from gemm_lessons.runtime.program import TRITON_SUFFIX, Program
from gemm_lessons.runtime.tools import TRITON


@dataclass(frozen=True)
class Config(Tiles):
    autotune: bool = False  # whether Triton chooses the tile, warps and stages, on a GPU


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    a, b, out = problem.a, problem.b, problem.out
    arguments: tuple[Argument, ...]
    arguments = a, *a.stride(), b, *b.stride(), out, out.stride(0), *problem.shape
    launch = triton_launch(config, problem, program, count_tiles(config, problem), arguments)
    return (replace(launch, tuned_for=out.shape) if config.autotune else launch,)


KERNEL = TritonKernel(
    file=source_beside(__file__, TRITON_SUFFIX),
    parent=None,
    architectures=AMPERE_ON,
    requirements=replace(ANY_LAYOUT, alignment=1),
    config=Config(),
    launches=launches,
    tools=(TRITON,),
)
