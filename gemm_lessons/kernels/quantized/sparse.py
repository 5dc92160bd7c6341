from dataclasses import dataclass, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels import tiling
from gemm_lessons.kernels.epilogue import epilogue_argument
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_OUT
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.kernels.tensor_cores.tiles import CHUNK
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.sparse import Sparse
from gemm_lessons.runtime.plan import Launch, Plan, zeros
from gemm_lessons.runtime.program import Program


@dataclass(frozen=True)
class Config(swizzled.Config):
    block_k: int = 128
    stages: int = 2
    group: int = 16  # rows of tiles that are walked together

    def __post_init__(self) -> None:
        super().__post_init__()
        tiling.check_group(self.group)
        require(self.block_k >= 64, "`block_k` must be at least 64: two steps of 32.")
        require(
            self.block_m * self.block_k // 2 >= self.threads * CHUNK,
            f"A stage has too few values for {self.threads} threads. Make `block_k` larger.",
        )

    def stages_bytes(self, itemsize: int) -> int:
        return self.stages * (self.block_m // 2 + self.block_n) * self.block_k * itemsize


def launches(config: Config, problem: Sparse, program: Program, gpu: Gpu) -> Plan:
    # With a K of 0 there is no metadata either, but the kernel loads some before it finds out.
    metadata = problem.metadata
    if problem.shape.k == 0:
        metadata = zeros((1, WARP_SIZE), dtype=metadata.dtype, device=problem.device)
    matrices = problem.values, metadata, problem.b.T, problem.out
    launch = Launch(
        program,
        grid=(tiling.count_tiles(config, problem),),
        block=(config.threads,),
        arguments=(*map(tiling.matrix_argument, matrices), epilogue_argument(problem.epilogue)),
        shared_bytes=config.shared_bytes(problem),
    )
    return (launch,)


KERNEL = replace(
    swizzled.KERNEL,
    file=source_beside(__file__),
    parent=swizzled.KERNEL,
    requirements=ANY_OUT,
    config=Config(),
    launches=launches,
    operation=Sparse,
)
