from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.grouped.stacks import SCATTERED, most_tiles
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.scheduling import rasterized
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.grouped import Grouped
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import File, Program

CAPACITIES = (16, 128, 1024)  # a kernel's arguments may take 32 KB, and a matrix takes 24 bytes


@dataclass(frozen=True)
class Config(swizzled.Config):
    group: int = 16  # rows of one GEMM's tiles that are walked together

    def __post_init__(self) -> None:
        super().__post_init__()
        tiling.check_group(self.group)


def capacity(problem: Grouped) -> int:
    require(
        len(problem.b) <= CAPACITIES[-1],
        f"pointer_array takes {CAPACITIES[-1]:,} groups, not {len(problem.b):,}. Split the call.",
    )
    return min(each for each in CAPACITIES if each >= len(problem.b))


def capacity_header(config: Config, problem: Grouped) -> File:
    return File("capacity.cuh", f"constexpr int MOST_GROUPS = {capacity(problem)};\n")


def launches(config: Config, problem: Grouped, program: Program, gpu: Gpu) -> Plan:
    weights = [tiling.matrix_argument(each.T) for each in problem.b]
    unused = (None, *weights[0][1:]) * (capacity(problem) - len(weights))
    launch = Launch(
        program,
        grid=(most_tiles(config, problem),),
        block=(config.threads,),
        arguments=(
            tiling.matrix_argument(problem.a),
            (*(field for each in weights for field in each), *unused),
            tiling.matrix_argument(problem.out),
            problem.offsets,
            len(weights),
            epilogue_argument(problem.epilogue),
        ),
        shared_bytes=config.shared_bytes(problem),
    )
    return (replace(launch, grid=(min(*launch.grid, tiling.count_block_slots(launch, gpu)),)),)


KERNEL = replace(
    rasterized.KERNEL,
    file=source_beside(__file__),
    parent=rasterized.KERNEL,
    requirements=SCATTERED,
    config=Config(),
    launches=launches,
    operation=Grouped,
    writes=(capacity_header,),
)
