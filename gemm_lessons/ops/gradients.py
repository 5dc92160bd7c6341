"""The steps between the GEMMs of a backward pass. These are elementwise, and torch takes them."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gemm_lessons.dispatch.operation import Outline
from gemm_lessons.problems.shape import is_one

FLAT = 100.0  # from here out, the slope of GELU is 0 or 1 to the last bit
FP16_TOP = 15  # the exponent of the largest power of two in fp16
FP32_BOTTOM = -126


def _through_silu(grad: Tensor, z: Tensor) -> Tensor:
    if torch.is_grad_enabled():  # torch's fused form has no derivative of its own
        return grad * (z.sigmoid() + F.silu(z) * (-z).sigmoid())
    return torch.ops.aten.silu_backward(grad, z)


SLOPES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gelu": torch.ops.aten.gelu_backward,
    "gelu_tanh": lambda grad, z: torch.ops.aten.gelu_backward(
        grad,
        z.clamp(-FLAT, FLAT),
        approximate="tanh",  # or its square could overflow
    ),
    "silu": _through_silu,
}


def before_activation(
    grad: Tensor, activation: str | None, recompute: Callable[[torch.dtype], Tensor]
) -> Tensor:
    """The activation's input was never stored, so `recompute` gives it again, in a given dtype.

    That input may lie outside the range of fp16 even where the result and the gradients do not.
    """
    if activation is None:
        return grad
    z = recompute(with_range(grad.dtype))
    if activation == "relu":
        return grad.masked_fill(z <= 0, 0)
    return SLOPES[activation](grad.to(z.dtype), z)


def with_range(dtype: torch.dtype) -> torch.dtype:
    """For a value on the way to a gradient of this dtype."""
    return torch.float32 if dtype == torch.float16 else dtype


def through_gemm(
    grad: Tensor, dtype: torch.dtype, dim: int, gemm: Callable[[Tensor, Any], Tensor]
) -> Tensor:
    """`gemm(grad, out_dtype)`, for a GEMM that takes this dtype and sums along `dim` of `grad`.

    fp16 has too little range to take an fp32 gradient as it is. So each line along `dim` is scaled
    by the power of two that brings its largest element near the top of that range.
    """
    if dtype != torch.float16 or grad.dtype == dtype:
        return gemm(grad.to(dtype), None)
    values = grad.detach()
    magnitudes = F.pad(values.abs().nan_to_num(0, 0), (0, 0) * (-dim - 1) + (0, 1))  # never empty
    exponent = magnitudes.amax(dim, keepdim=True).log2().ceil() - FP16_TOP
    scale = exponent.clamp(min=FP32_BOTTOM).exp2()
    result = gemm((values / scale).to(dtype), torch.float32) * scale
    if grad.requires_grad and torch.is_grad_enabled():
        # A second derivative bypasses the scale, because it would underflow on its way back.
        result = result + gemm((grad - values).to(dtype), torch.float32)
    return result


def summed_to(grad: Tensor, like: Outline) -> Tensor:
    """The gradient of a tensor that was broadcast, summed in fp32."""
    sides = (1,) * (grad.dim() - len(like.shape)) + tuple(like.shape)
    dims = [dim for dim, side in enumerate(sides) if is_one(side)]
    return (grad.sum(dims, dtype=torch.float32) if dims else grad).reshape(like.shape)


def is_by_columns(like: Outline) -> bool:
    """A gradient is laid out as its tensor is, so that a transposed weight's needs no copy."""
    return len(like.shape) > 1 and like.strides[-2] < like.strides[-1]
