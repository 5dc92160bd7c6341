"""Which kernel runs a GEMM: the fastest that the GPU has, in its cheapest config."""

from functools import lru_cache

import torch

from gemm_lessons.dispatch.choice import Candidate, Choice, first_that_runs
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.models.cost import cost
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.ops.tile_configs import KMajor, kernel_for, tile_configs
from gemm_lessons.problems.layout import round_up
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import Shape

FOR_FLOATS = ("flexible", "swizzled", "fused_epilogue", "wmma", "prefetched")
FOR_INT8 = ("int8_hopper", "int8")
SHORTLIST = 8
FINEST_ROWS = 8  # every tile has a multiple of so many
NARROW, WIDE = {"block_n": 128, "stages": 6}, {"block_n": 256, "stages": 4}
FEW_ROWS = {"block_m": 32, "block_k": 16, "warp_m": 32, "warp_n": 32, "thread_m": 8, "thread_n": 4}


def kernels(dtype: torch.dtype) -> list[Kernel]:
    return list(map(kernel, FOR_INT8 if dtype == torch.int8 else FOR_FLOATS))


def choose(problem: Matmul, gpu: Gpu) -> Choice:
    chosen, obstacles = first_that_runs(
        kernels(problem.dtype), problem.dtype, gpu, problem.epilogue
    )
    if chosen.name == "int8_hopper":
        return for_8_bits_on_hopper(problem, chosen, gpu)
    if chosen.name != "flexible" or problem.out.numel() == 0:
        return Choice(problem, fitted(chosen, problem), obstacles)
    k_major = chosen.requirements.k_major(*problem.matrices)
    candidates = shortlist(problem.shape, k_major, problem.out.itemsize, gpu)
    rivals = tuple(each.kernel for each in candidates)
    return Choice(problem, rivals[0], rivals=rivals, candidates=candidates)


def shortlist(shape: Shape, k_major: KMajor, out_itemsize: int, gpu: Gpu) -> tuple[Candidate, ...]:
    """No tile tells apart two numbers of rows that round up alike, so they share the answer."""
    return _shortlist(shape._replace(m=round_up(shape.m, FINEST_ROWS)), k_major, out_itemsize, gpu)


@lru_cache(maxsize=4096)
def _shortlist(shape: Shape, k_major: KMajor, out_itemsize: int, gpu: Gpu) -> tuple[Candidate, ...]:
    tilings = tile_configs(shape, k_major, gpu)
    costs = {tiling: cost(tiling, shape, gpu, out_itemsize) for tiling in tilings}
    return tuple(
        Candidate(
            kernel_for(tiling, shape, k_major, out_itemsize, gpu),
            tiling,
            costs[tiling],
            tiling.waves(shape, gpu),
        )
        for tiling in sorted(costs, key=lambda tiling: costs[tiling].total)[:SHORTLIST]
    )


def for_8_bits_on_hopper(problem: Matmul, chosen: Kernel, gpu: Gpu) -> Choice:
    """Narrower tiles if wide ones would leave half of the GPU idle."""
    chosen = chosen.configure(cluster=1) if problem.shape.m <= 128 else chosen
    narrow, wide = chosen.configure(**NARROW), chosen.configure(**WIDE)
    fits = narrow if count_tiles(narrow.config, problem) <= gpu.sms else wide
    return Choice(problem, fits, rivals=(narrow, wide))


def fitted(chosen: Kernel, problem: Problem) -> Kernel:
    """On the CUDA cores, a tile's empty rows cost as much as its full ones."""
    is_short = not chosen.requirements.tensor_cores and problem.shape.m <= FEW_ROWS["block_m"]
    return chosen.configure(**FEW_ROWS) if is_short else chosen
