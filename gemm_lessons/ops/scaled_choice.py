"""Which kernel runs a `scaled_matmul`, and in which config."""

import torch

from gemm_lessons.dispatch.choice import Choice, first_that_runs
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.ops import gemm_choice, split_k_configs
from gemm_lessons.problems.dtypes import FP8S, PACKED_INT4
from gemm_lessons.problems.scaled import Scaled

FEW_ROWS = 64  # up to which fp8_blocks would leave one of its two consumers idle


def kernels(dtype: torch.dtype) -> list[Kernel]:
    """Those that say where the operation can run, and how its examples are laid out."""
    if dtype == torch.int8:
        return gemm_choice.kernels(dtype)
    return [kernel("fp8" if dtype in FP8S else "mixed_input")]


def choose(problem: Scaled, gpu: Gpu) -> Choice:
    if problem.dtype == torch.int8:
        return gemm_choice.choose(problem, gpu)
    if problem.dtype not in FP8S:
        return _for_narrow_weights(problem, gpu)
    if problem.scaling.along_k:
        return _for_blocks(problem, gpu)
    chosen, _ = first_that_runs(kernels(problem.dtype), problem.dtype, gpu)
    chosen = chosen.configure(promote=problem.promote is not False)
    return gemm_choice.for_8_bits_on_hopper(problem, chosen, gpu)


def _for_blocks(problem: Scaled, gpu: Gpu) -> Choice:
    chosen, _ = first_that_runs([kernel("fp8_blocks")], problem.dtype, gpu)
    one_tile_high = problem.shape.m <= chosen.config.block_m
    chosen = chosen.configure(cluster=1) if one_tile_high else chosen
    narrow = chosen.configure(block_n=128, stages=5)
    tiles = count_tiles(narrow.config, problem)
    # fp8_skinny has the slower mainloop. It wins where it can split K, or memory is the limit.
    if problem.shape.m <= FEW_ROWS or tiles <= (gpu.sms if one_tile_high else gpu.sms // 2):
        return _with_split_k(problem, kernel("fp8_skinny"), gpu)
    fits = narrow if one_tile_high or tiles <= gpu.sms else chosen
    return Choice(problem, fits, rivals=(narrow, chosen))


def _for_narrow_weights(problem: Scaled, gpu: Gpu) -> Choice:
    hopper, with_mma = kernel("int4_hopper"), kernel("mixed_input")
    if problem.b.dtype != PACKED_INT4:
        options = [with_mma.configure(bits=8)]
    else:
        options = [hopper, kernel("int4_groups") if problem.scaling.along_k else with_mma]
    chosen, obstacles = first_that_runs(options, problem.dtype, gpu)
    if chosen is hopper:
        return _with_split_k(problem, chosen, gpu)
    return _with_mma(problem, chosen, gpu, obstacles)


def _with_split_k(problem: Scaled, chosen: Kernel, gpu: Gpu) -> Choice:
    rivals = split_k_configs.shortlist(chosen, problem, gpu)
    return Choice(problem, rivals[0], rivals=rivals)


def _with_mma(problem: Scaled, chosen: Kernel, gpu: Gpu, obstacles: tuple[str, ...]) -> Choice:
    """A weight is dequantized again for each row of tiles, so tiles are as tall as M allows."""
    height = next((side for side in (16, 32) if problem.shape.m <= side), 64)
    depth = {"block_k": 128} if height > 16 else {}
    wide = chosen.configure(block_m=height, warp_m=height, **depth)
    narrow = wide.configure(block_n=32, warp_n=16)
    fits = narrow if count_tiles(wide.config, problem) < gpu.sms else wide
    return Choice(problem, fits, obstacles, rivals=(narrow, wide))
