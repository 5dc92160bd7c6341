"""One call of `scaled_matmul`, validated: out = activation(scale_a * scale_b * (a @ b) + bias)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from gemm_lessons.errors import Unavailable, require
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.checks import check_device, check_matrix, check_overflow
from gemm_lessons.problems.dtypes import FLOATS, FP8, HALVES, PACKED_INT4, dtype_name
from gemm_lessons.problems.examples import Form, Source, Terms
from gemm_lessons.problems.formats import PER_WORD, pack_int4, unpack_int4
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Factor, Matmul, check_int_mm, factor, layer
from gemm_lessons.problems.problem import Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.tree import PRODUCT

# For each dtype of a: those that b may have.
WEIGHTS: dict[torch.dtype, tuple[torch.dtype, ...]] = {
    FP8: (FP8,),
    torch.int8: (torch.int8,),
    **dict.fromkeys(HALVES, (torch.int8, PACKED_INT4)),
}


@dataclass(frozen=True, eq=False)
class Scaled(Matmul):
    """The scales are nodes of its epilogue, so a kernel for `Matmul` takes it as it is."""

    NAME: ClassVar = "scaled_matmul"
    OPERANDS: ClassVar = ("a", "b", "scale_a", "scale_b")
    DTYPES: ClassVar = tuple(WEIGHTS)
    CHECKED_WITH: ClassVar = Terms(scales="row")
    ANY_LAYOUT: ClassVar = False

    scale_a: Factor = 1.0
    scale_b: Factor = 1.0
    promote: bool | None = None  # of fp8's accumulators; None leaves it to the kernel

    @classmethod
    def of(  # type: ignore[override]
        cls,
        a: Tensor,
        b: Tensor,
        scale_a: Factor,
        scale_b: Factor,
        *,
        out_dtype: torch.dtype,
        bias: Tensor | None = None,
        activation: str | None = None,
        promote: bool | None = None,
    ) -> "Scaled":
        _check_pair(a, b)
        m, n = size = a.shape[0], b.shape[1]
        allowed = (*FLOATS, a.dtype) if a.itemsize == 1 else (a.dtype, torch.float32)
        choices = " or ".join(map(str, allowed))
        require(out_dtype in allowed, f"`out_dtype` is {out_dtype!r}. Use {choices}.")
        tree = PRODUCT
        for name, scale, shape in (("scale_a", scale_a, (m, 1)), ("scale_b", scale_b, (1, n))):
            if node := factor(name, scale, a, 1, (1, 1), shape):
                tree = tree * node
        tree = layer(tree, "bias", bias, activation, a, size)
        return cls(a, b, a.new_empty(size, dtype=out_dtype), tree, scale_a, scale_b, promote)

    @classmethod
    def example(cls, shape: Shape, form: Form, source: Source, **options: Any) -> "Scaled":
        m, n, k = shape
        a = source.matrix(m, k, form.dtype)
        if form.weights == PACKED_INT4:
            b = source.place(pack_int4(source.draw(k, n, torch.int8, most=7)), by_columns=True)
        else:
            b = source.matrix(k, n, form.weights or form.dtype, by_columns=True)

        def scale(rows: int, cols: int) -> Tensor:
            """Powers of two, which leave an exact product exact."""
            exponents = source.draw(rows, cols, torch.float32).round().clamp(-2, 2) - 3
            return source.place(torch.exp2(exponents))

        scales: tuple[Any, Any] = scale(m, 1), scale(1, n)
        if form.terms.scales != "row":
            scales = (1.0, scales[1]) if form.weights else (scales[0][0, 0], scales[1][0, 0])
        own: dict[str, Any] = {"out_dtype": form.dtype if form.dtype in HALVES else torch.bfloat16}
        return cls.of(a, b, *scales, promote=form.promote, **own | options)

    @classmethod
    def measured_as(cls, dtype: torch.dtype, terms: Terms) -> tuple[type[Problem], Terms]:
        return cls, Terms(scales=terms.scales or ("tensor" if dtype.itemsize == 1 else None))

    @property
    def weights(self) -> Tensor:
        return unpacked(self.b, self.a.shape[1])

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        product = tolerance.of_product(self.a, self.weights)
        return tolerance.of_epilogue(self.epilogue, product, self.out.dtype)

    def baselines(self) -> Baselines:
        if self.dtype in HALVES:
            wide = (self.weights * self.scale_b).to(self.dtype).T.contiguous().T
            name = f"cuBLAS in {dtype_name(self.dtype)}"
            return {name: replace(Matmul.of(self.a, wide), out=self.out).baseline}
        if self.dtype == torch.int8:
            check_int_mm(self.a, self.b)
            return {"torch._int_mm, then scales": self._int_mm_then_scales}
        if self.shape.n % 16 or self.shape.k % 16:
            raise Unavailable("torch._scaled_mm needs N and K to be multiples of 16")
        fast = self.promote is False
        options: dict[str, Any] = {"out_dtype": self.out.dtype, "use_fast_accum": fast}
        name = "torch._scaled_mm" + ", fast" * fast
        return {name: partial(torch._scaled_mm, *self.operands, **options)}

    def _int_mm_then_scales(self) -> Tensor:
        return torch.mul(torch._int_mm(self.a, self.b) * self.scale_a, self.scale_b, out=self.out)


def unpacked(b: Tensor, k: int) -> Tensor:
    """With a row for each element along K."""
    return unpack_int4(b)[:k] if b.dtype == PACKED_INT4 else b


def _check_pair(a: Tensor, b: Tensor) -> None:
    check_matrix("a", a, WEIGHTS, "Pass a.half(), or use gl.formats.quantize.")
    check_matrix("b", b, WEIGHTS[a.dtype], f"Beside `a` in {dtype_name(a.dtype)}, see gl.formats.")
    check_device("b", b, a)
    check_overflow(a)
    packed = b.dtype == PACKED_INT4
    rows = ceil_div(a.shape[1], PER_WORD) if packed else a.shape[1]
    require(
        len(b) == rows,
        f"`a` is {tuple(a.shape)} and `b` is {tuple(b.shape)}, but `b` needs {rows} rows"
        f"{', as an int32 is eight packed int4s' * packed}. If `b` is a weight of shape (N, K), "
        "pass b.T.",
    )
