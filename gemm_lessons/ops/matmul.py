"""`matmul`: any GEMM or batch of them, on the best kernel that the GPU has for it."""

from typing import Any

import torch
from torch import Tensor

from gemm_lessons.dispatch import parameters as p
from gemm_lessons.dispatch.entry import dispatch, register
from gemm_lessons.dispatch.operation import Operation, Outline, Wanted
from gemm_lessons.errors import NoGradient
from gemm_lessons.ops import gemm_choice
from gemm_lessons.ops.gradients import before_activation, is_by_columns, summed_to, through_gemm
from gemm_lessons.problems import folding
from gemm_lessons.problems.dtypes import result_dtype
from gemm_lessons.problems.matmul import Factor, Matmul
from gemm_lessons.problems.shape import is_one
from gemm_lessons.problems.tree import Node


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    c: Tensor | None = None,
    alpha: Factor = 1,  # as floats, torch.compile would take these two for variables
    beta: Factor = 0,
    bias: Tensor | None = None,
    activation: str | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    epilogue: Node | None = None,
) -> Tensor:
    """Compute activation(alpha * a @ b + beta * c + bias), summing in fp32 and rounding once.

    Args:
        a: (..., M, K) or (K,), in fp32, fp16, bf16 or int8, with any strides.
        b: (..., K, N) or (K,), in the same dtype and on the same device. The leading dimensions
            of the two broadcast, as in torch.matmul.
        c: of the result's shape. It is not read when `beta` is the number 0.
        alpha: a number, or a scalar tensor. So is `beta`.
        bias: (N,) for one value per column, (M, 1) for one per row, or whatever else broadcasts.
        activation: None, "relu", "gelu", "gelu_tanh" or "silu".
        out: where to write. It may be `c`, but may not overlap any other input.
        out_dtype: torch.float32, in place of the inputs' dtype. int8 is summed exactly, and gives
            int32 unless it has an epilogue, which needs this.
        epilogue: a tree from `gl.epilogue`, in place of `alpha`, `beta`, `bias` and `activation`.
            A tree has no gradient, so `backward` raises an error if it reaches one.

    CUDA tensors run on their GPU, and CPU tensors on the simulator.
    """
    return dispatch(MATMUL, (a, b, c, alpha, beta, bias, activation, out_dtype, epilogue, out))


def _result(a: Tensor, b: Tensor, out_dtype: torch.dtype | None, **_: Any) -> Tensor:
    rows, cols = folding.result_sides(a, b)
    return a.new_empty((*rows, *cols), dtype=out_dtype or result_dtype(a.dtype))


def gradient(
    grad: Tensor,
    wanted: Wanted,
    a: Any,
    b: Any,
    c: Any = None,
    alpha: Factor = 1.0,
    beta: Factor = 0.0,
    bias: Tensor | None = None,
    activation: str | None = None,
    epilogue: Node | None = None,
    **_: Any,
) -> dict[str, Tensor]:
    """A tensor that none of the wanted gradients needs was not saved, and is None."""
    if epilogue is not None:
        raise NoGradient("matmul has no gradient when it is given an `epilogue`")
    grad = before_activation(
        grad,
        activation,
        lambda dtype: matmul(a, b, c=c, alpha=alpha, beta=beta, bias=bias, out_dtype=dtype),
    )
    terms = {
        "a": lambda like: _for_left(grad, b, like, alpha),
        "b": lambda like: _for_right(a, grad, like, alpha),
        "c": lambda like: grad.to(torch.promote_types(grad.dtype, like.dtype)) * beta,
        "bias": lambda like: summed_to(grad, like),
        "alpha": lambda like: summed_to(grad * matmul(a, b, out_dtype=torch.float32), like),
        "beta": lambda like: summed_to(grad.float() * c, like),
    }
    return {name: terms[name](like) for name, like in wanted.items()}


def _for_left(grad: Tensor, b: Tensor, like: Outline, alpha: Factor) -> Tensor:
    grad, b = (grad, b) if b.dim() > 1 else (grad[..., None], b[:, None])
    grad = grad if len(like.shape) > 1 else grad[..., None, :]
    grad, b = _folded_into_k(grad, b.mT, like)
    found = through_gemm(grad, b.dtype, -1, lambda x, dtype: _gemm(x, b, like, alpha, dtype))
    return found.reshape(like.shape)


def _for_right(a: Tensor, grad: Tensor, like: Outline, alpha: Factor) -> Tensor:
    grad = grad if len(like.shape) > 1 else grad[..., None]
    a, grad = (a, grad) if a.dim() > 1 else (a[None], grad[..., None, :])
    a, grad = _folded_into_k(a.mT, grad, like)
    found = through_gemm(grad, a.dtype, -2, lambda y, dtype: _gemm(a, y, like, alpha, dtype))
    return found.reshape(like.shape)


def _folded_into_k(x: Tensor, y: Tensor, like: Outline) -> tuple[Tensor, Tensor]:
    """An operand that was broadcast gets a sum over those dimensions, so they become part of K."""
    rank, own = max(x.dim(), y.dim()), tuple(like.shape[:-2])
    dims = [dim for dim, side in enumerate((1,) * (rank - 2 - len(own)) + own) if is_one(side)]
    if not dims:
        return x, y
    x, y = (each[(None,) * (rank - each.dim())] for each in (x, y.mT))
    last = list(range(rank - 1 - len(dims), rank - 1))
    x, y = (each.movedim(dims, last).flatten(last[0]) for each in (x, y))
    return x, y.mT


def _gemm(x: Tensor, y: Tensor, like: Outline, alpha: Factor, dtype: Any) -> Tensor:
    if is_by_columns(like):
        return matmul(y.mT, x.mT, alpha=alpha, out_dtype=dtype or like.dtype).mT
    return matmul(x, y, alpha=alpha, out_dtype=dtype or like.dtype)


OPTIONS = (
    p.OptionalTensor("c"),
    p.Factor("alpha", 1),
    p.Factor("beta", 0),
    p.OptionalTensor("bias"),
    p.Activation("activation", None),
    p.Dtype("out_dtype", None),
    p.Tree("epilogue"),
    p.OUT,
)
MATMUL = Operation(
    "matmul",
    (p.Operand("a"), p.Operand("b"), *OPTIONS),
    Matmul,
    pose=folding.folded,
    result=_result,
    kernels=gemm_choice.kernels,
    choose=gemm_choice.choose,
    gradient=gradient,
    needs={"a": ("b", "alpha"), "b": ("a", "alpha"), "c": ("beta",), "bias": (), "epilogue": ()},
)
register(MATMUL, matmul)
