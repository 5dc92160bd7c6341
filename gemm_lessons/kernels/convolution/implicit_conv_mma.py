from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.convolution.images import CHANNELS_LAST, im2col_argument
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.convolution import Convolution
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.threads >= self.block_k, "A block needs at least `block_k` threads.")


def launches(config: Config, problem: Convolution, program: Program, gpu: Gpu) -> Plan:
    b, out = map(tiling.matrix_argument, (problem.filters, problem.out))
    launch = Launch(
        program,
        grid=(tiling.count_tiles(config, problem),),
        block=(config.threads,),
        arguments=(im2col_argument(problem), b, out, epilogue_argument(problem.epilogue)),
        shared_bytes=config.shared_bytes(problem),
    )
    return (launch,)


KERNEL = replace(
    swizzled.KERNEL,
    file=source_beside(__file__),
    parent=swizzled.KERNEL,
    requirements=CHANNELS_LAST,
    config=Config(),
    launches=launches,
    operation=Convolution,
)
