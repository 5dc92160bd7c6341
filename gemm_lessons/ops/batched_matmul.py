"""A batch of GEMMs. `matmul` poses this problem whenever a batch does not fold into one GEMM."""

from dataclasses import replace
from itertools import product

import torch

from gemm_lessons.dispatch.choice import Choice, first_that_runs
from gemm_lessons.dispatch.entry import register
from gemm_lessons.kernels.grouped import batched, strided_batch
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.cost import TileConfig, cost
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.ops import gemm_choice
from gemm_lessons.ops.matmul import MATMUL
from gemm_lessons.problems import folding
from gemm_lessons.problems.batched import Batched
from gemm_lessons.problems.layout import round_up
from gemm_lessons.problems.shape import Shape

MOST_STAGES = 8
# In microseconds, by a fit. `batched` hides no store, and a warp stores its rows column by column.
BETWEEN_TILES, COLUMN_STORE = 0.3, 0.006


def _kernels(dtype: torch.dtype) -> list[Kernel]:
    others = (
        strided_batch.KERNELS.get(f"batched_{each.name}") for each in gemm_choice.kernels(dtype)
    )
    return [batched.KERNEL] * (dtype != torch.int8) + [each for each in others if each]


def _choose(problem: Batched, gpu: Gpu) -> Choice:
    dtype = problem.dtype
    chosen, obstacles = first_that_runs(_kernels(dtype), dtype, gpu, problem.epilogue)
    if chosen is not batched.KERNEL or problem.out.numel() == 0:
        return Choice(problem, gemm_choice.fitted(chosen, problem), obstacles)

    def time(tiling: TileConfig) -> float:
        """As for one tall GEMM, in which each of the batch's has whole tiles."""
        m, n, k, size = problem.shape
        tall = Shape(size * round_up(m, tiling.tile_m), n, k)
        between_tiles = BETWEEN_TILES + COLUMN_STORE * tiling.tile_n
        return cost(tiling, tall, gpu).multiplying + tiling.waves(tall, gpu) * between_tiles

    def configured(tiling: TileConfig) -> Kernel:
        tiled = chosen.configure(block_m=tiling.tile_m, block_n=tiling.tile_n)
        room = gpu.shared_per_block - tiled.config.store_bytes
        return tiled.configure(stages=min(MOST_STAGES, room // tiled.config.stage_bytes))

    tiles = (TileConfig(*sides) for sides in product(batched.HEIGHTS, batched.WIDTHS))
    rivals = tuple(map(configured, sorted(tiles, key=time)))
    return Choice(problem, rivals[0], rivals=rivals)


BATCHED = replace(
    MATMUL,
    name=Batched.NAME,
    problem=Batched,
    pose=folding.batched,
    kernels=_kernels,
    choose=_choose,
)
register(BATCHED)
