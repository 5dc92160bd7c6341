"""What the convolutions ask of their tensors, and how they are told of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gemm_lessons.kernels.requirements import ANY_OUT, Requirements
from gemm_lessons.kernels.tensor_cores.tiles import CHUNK
from gemm_lessons.kernels.tiling import matrix_argument
from gemm_lessons.problems.checks import MAX_SIZE
from gemm_lessons.problems.convolution import Convolution, Images
from gemm_lessons.problems.layout import has_aligned_rows, is_row_major, merged, round_up
from gemm_lessons.runtime.plan import Field, zeros


@dataclass(frozen=True)
class ChannelsLast(Requirements):
    def by_columns(self, name: str, matrix: Tensor) -> bool:
        return name == "b"

    def broken_rule(self, name: str, matrix: Tensor) -> str | None:
        if name == "out":
            return None
        if (channels := matrix.shape[1]) % CHUNK:
            return f"`{name}` must have a multiple of {CHUNK} channels, not {channels}"
        rows = merged(matrix.permute(0, 2, 3, 1), *((0, 2) if name == "x" else (1, 3)))
        if rows is None or not is_row_major(rows):
            return f"`{name}` must be channels-last and uncropped, not of strides {matrix.stride()}"
        if len(rows) > 1 and rows.stride(0) > MAX_SIZE:
            return f"the pixels of `{name}` must be at most {MAX_SIZE:,} elements apart"
        if not has_aligned_rows(rows, self.alignment):
            return f"each pixel of `{name}` must start on its own {self.alignment}-byte boundary"
        return None

    def fitted(self, shape: Images, config: Any) -> Images:
        return shape._replace(c=round_up(shape.c, CHUNK))

    def workspace_for(self, name: str, matrix: Tensor) -> Tensor:
        """Any channels that it has beyond the original's are zeros."""
        count, channels, height, width = matrix.shape
        make = zeros if channels % CHUNK else torch.empty
        size = count, height, width, round_up(channels, CHUNK)
        return make(size, dtype=matrix.dtype, device=matrix.device).permute(0, 3, 1, 2)


CHANNELS_LAST = ChannelsLast(**vars(ANY_OUT))


def im2col_argument(problem: Convolution) -> tuple[Field, ...]:
    """The fields of `struct Im2col`, in order."""
    pixels, pixel_stride, _, channels = matrix_argument(problem.pixels)
    sizes = pixel_stride, problem.shape.m, problem.shape.k, channels
    sides = problem.x.shape[2:], problem.weight.shape[2:], problem.out_size
    steps = problem.stride, problem.padding, problem.dilation
    return pixels, *(np.int32(n) for each in (sizes, *sides, *steps) for n in each)
