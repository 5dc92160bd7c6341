"""`conv2d`: a convolution, computed as a GEMM whose first matrix is never stored."""

from typing import Any

from torch import Tensor

from gemm_lessons.dispatch import parameters as p
from gemm_lessons.dispatch.choice import Choice, first_that_runs
from gemm_lessons.dispatch.entry import dispatch, register
from gemm_lessons.dispatch.operation import Operation
from gemm_lessons.kernels.convolution.implicit_conv import TILES
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.convolution import Convolution, PairLike, geometry

KERNELS = kernel("implicit_conv"), kernel("implicit_conv_mma")


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PairLike | str = 0,
    dilation: PairLike = 1,
) -> Tensor:
    """As torch.nn.functional.conv2d, in fp16 or bf16, with no groups.

    x is (images, channels, height, width), and weight is (filters, channels, height, width). Each
    is copied unless it is channels-last with a multiple of 8 channels. The result is channels-last.
    It has no gradient, so `backward` raises an error if it reaches this.
    """
    return dispatch(CONV2D, (x, weight, bias, stride, padding, dilation))


def _choose(problem: Convolution, gpu: Gpu) -> Choice:
    chosen, obstacles = first_that_runs(KERNELS, problem.dtype, gpu)
    if obstacles:
        return Choice(problem, chosen, obstacles)
    tiled = {(m, n): chosen.configure(block_m=m, block_n=n) for m, n in TILES}
    return Choice(problem, _fitting(tiled, problem, gpu), rivals=tuple(tiled.values()))


def _fitting(tiled: dict[tuple[int, int], Kernel], problem: Convolution, gpu: Gpu) -> Kernel:
    """The largest tile that is not mostly empty, and that leaves no SM without one."""
    filters = problem.shape.n
    if filters % 256 == 0 and count_tiles(tiled[128, 256].config, problem) >= gpu.sms // 2:
        return tiled[128, 256]
    width = 64 if filters <= 64 else 128
    short, tall = tiled[128, width], tiled[256, width]
    return tall if count_tiles(short.config, problem) > gpu.sms else short


def _result(x: Tensor, weight: Tensor, bias: Tensor | None, **steps: Any) -> Tensor:
    _, size = geometry(x, weight, **steps)
    return x.new_empty((x.shape[0], *size, weight.shape[0])).permute(0, 3, 1, 2)


CONV2D = Operation(
    "conv2d",
    (
        *map(p.Operand, Convolution.OPERANDS),
        p.OptionalTensor("bias"),
        p.Pair("stride", 1),
        p.Padding("padding", 0),
        p.Pair("dilation", 1),
    ),
    Convolution,
    pose=Convolution.of,
    result=_result,
    kernels=lambda dtype: KERNELS,
    choose=_choose,
)
register(CONV2D, conv2d)
