from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gemm_lessons.backends.triton.compiler import DIVISOR
from gemm_lessons.errors import require
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.kernels.triton import triton_tiled
from gemm_lessons.kernels.triton.triton_kernel import Tiles, triton_launch
from gemm_lessons.models.gpu import HOPPER, Gpu
from gemm_lessons.models.waves import fewest_blocks
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import TMA_ALIGNMENT, Plan, TensorMap, zeros
from gemm_lessons.runtime.program import TRITON_SUFFIX, Program


@dataclass(frozen=True)
class Config(Tiles):
    block_n: int = 256
    stages: int = 4
    keep_stages: bool = False  # even where they leave the epilogue no room; `stages` sets it

    def implied(self, settings: dict[str, int]) -> dict[str, int]:
        return {"keep_stages": True} if "stages" in settings else {}

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.block_n >= 32, "`block_n` must be at least 32: a tile is stored in halves.")


def _stages(config: Config, problem: Matmul, gpu: Gpu) -> int:
    """Fewer than the default, if the epilogue or an fp32 result needs their room."""

    def bytes_each(x: Tensor) -> int:  # in which Triton may pass it through shared memory
        whole_vectors = x.numel() % DIVISOR == x.data_ptr() % DIVISOR == 0
        return x.itemsize if x.stride() == (1,) and whole_vectors else torch.float32.itemsize

    others = [bytes_each(node.data) for node in problem.epilogue.nodes("load", "store")]
    if config.keep_stages or (not others and problem.out.dtype == problem.dtype):
        return config.stages
    buffers = config.block_m * config.block_n // 2 * (problem.out.itemsize + max(others, default=0))
    stage = (config.block_m + config.block_n) * config.block_k * problem.dtype.itemsize
    return max(1, min(config.stages, (gpu.shared_per_block - buffers) // stage))


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    (m, n, k), a, w, out = problem.shape, problem.a, problem.b.T, problem.out
    if k == 0:  # a descriptor cannot be empty, and a sum of zeros is as good as none
        a = w = zeros((1, k := config.block_k), dtype=a.dtype, device=a.device)
    config = replace(config, stages=_stages(config, problem, gpu))
    maps = (
        TensorMap(a, box=(config.block_m, config.block_k)),
        TensorMap(w, box=(config.block_n, config.block_k)),
        TensorMap(out, box=(config.block_m, config.block_n // 2)),
    )
    programs = fewest_blocks(count_tiles(config, problem), gpu.sms)
    arguments, chunks = (*maps, out, out.stride(0), m, n, k), n * out.itemsize % TMA_ALIGNMENT == 0
    return (triton_launch(config, problem, program, programs, arguments, WHOLE_CHUNKS=chunks),)


KERNEL = replace(
    triton_tiled.KERNEL,
    file=source_beside(__file__, TRITON_SUFFIX),
    parent=triton_tiled.KERNEL,
    architectures=HOPPER,
    requirements=TENSOR_CORES,
    config=Config(),
    launches=launches,
)
