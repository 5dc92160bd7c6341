"""`scaled_matmul`: a GEMM of narrow numbers, which scales turn back into what they stand for."""

from typing import Any

import torch
from torch import Tensor

from gemm_lessons.dispatch import parameters as p
from gemm_lessons.dispatch.choice import Choice, first_that_runs
from gemm_lessons.dispatch.entry import dispatch, register
from gemm_lessons.dispatch.operation import Operation, Wanted
from gemm_lessons.errors import NoGradient
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.quantized.mixed_input import WEIGHTS
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.kernels.tiling import count_tiles
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.ops import gemm_choice, matmul
from gemm_lessons.ops.gradients import before_activation, summed_to
from gemm_lessons.problems.dtypes import FP8, HALVES
from gemm_lessons.problems.matmul import Factor
from gemm_lessons.problems.scaled import Scaled, unpacked


def scaled_matmul(
    a: Tensor,
    b: Tensor,
    scale_a: Factor,
    scale_b: Factor,
    *,
    out_dtype: torch.dtype,
    bias: Tensor | None = None,
    activation: str | None = None,
    promote: bool = True,
) -> Tensor:
    """Compute activation(scale_a * scale_b * (a @ b) + bias). `gl.formats` makes the operands.

    Args:
        a: (M, K), in int8, fp8 (torch.float8_e4m3fn), fp16 or bf16.
        b: (K, N), in a's dtype if that has 8 bits. Otherwise int8, or int4 from `pack_int4`.
            It is copied unless it is `w.T`.
        scale_a: a number, or a tensor of one element or of shape (M, 1).
        scale_b: likewise, or of shape (1, N).
        out_dtype: torch.float32 or a's dtype, or either 16-bit one if a has 8 bits. An 8-bit
            result is rounded to the nearest, and saturates.
        promote: for fp8, whether partial sums are moved to fp32. Without, it is a little faster
            and much less exact.

    It has a gradient if `a` has 16 bits. With 8, `backward` raises an error if it reaches this.
    """
    return dispatch(SCALED, (a, b, scale_a, scale_b, out_dtype, bias, activation, bool(promote)))


def _kernels(dtype: torch.dtype) -> list[Kernel]:
    if dtype == torch.int8:
        return gemm_choice.kernels(dtype)
    return [kernel("fp8" if dtype == FP8 else "mixed_input")]


def _choose(problem: Scaled, gpu: Gpu) -> Choice:
    if problem.dtype == torch.int8:
        return gemm_choice.choose(problem, gpu)
    chosen, _ = first_that_runs(_kernels(problem.dtype), problem.dtype, gpu)
    if problem.dtype == FP8:
        chosen = chosen.configure(promote=problem.promote is not False)
        return gemm_choice.for_8_bits_on_hopper(problem, chosen, gpu)

    # A weight is dequantized once for each tile that it is in, so tiles are as tall as M allows.
    bits = next(bits for bits, dtype in WEIGHTS.items() if dtype == problem.b.dtype)
    height = next((side for side in (16, 32) if problem.shape.m <= side), 64)
    depth = {"block_k": 128} if height > 16 else {}
    wide = chosen.configure(bits=bits, block_m=height, warp_m=height, **depth)
    narrow = wide.configure(block_n=32, warp_n=16)
    fits = narrow if count_tiles(wide.config, problem) < gpu.sms else wide
    return Choice(problem, fits, rivals=(narrow, wide))


def _gradient(
    grad: Tensor,
    wanted: Wanted,
    a: Tensor,
    b: Tensor,
    scale_a: Factor,
    scale_b: Factor,
    bias: Tensor | None,
    activation: str | None,
    **_: Any,
) -> dict[str, Tensor]:
    if a.dtype not in HALVES:
        raise NoGradient("scaled_matmul has no gradient when `a` is quantized")

    def in_fp32(*scales: Factor, bias: Tensor | None = None) -> Tensor:
        return scaled_matmul(a, b, *scales, out_dtype=torch.float32, bias=bias)

    grad = before_activation(grad, activation, lambda _: in_fp32(scale_a, scale_b, bias=bias))

    def for_a(like: Any) -> Tensor:
        """The scales of `b` lie along this GEMM's K, so they go on the other operand."""
        weights = unpacked(b, a.shape[1]).to(a.dtype)  # exactly
        return matmul.gradient(grad.float() * scale_a * scale_b, {"a": like}, a, weights)["a"]

    terms = {
        "a": for_a,
        "bias": lambda like: summed_to(grad, like),
        "scale_a": lambda like: summed_to(grad * in_fp32(1.0, scale_b), like),
        "scale_b": lambda like: summed_to(grad * in_fp32(scale_a, 1.0), like),
    }
    return {name: terms[name](like) for name, like in wanted.items()}


SCALED = Operation(
    "scaled_matmul",
    (
        *map(p.Operand, "ab"),
        *map(p.Factor, ("scale_a", "scale_b")),
        p.Dtype("out_dtype"),
        p.OptionalTensor("bias"),
        p.Activation("activation", None),
        p.Flag("promote", None),
    ),
    Scaled,
    pose=Scaled.of,
    result=lambda a, b, out_dtype, **_: a.new_empty((a.shape[0], b.shape[-1]), dtype=out_dtype),
    kernels=_kernels,
    choose=_choose,
    gradient=_gradient,
)
register(SCALED, scaled_matmul)
