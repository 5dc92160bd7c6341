"""One call of `two_gemms`, validated: out = f(f(a @ b0 + bias0) @ b1 + bias1)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from gemm_lessons.errors import require
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.checks import check_companion, check_operands, check_output
from gemm_lessons.problems.dtypes import FLOATS
from gemm_lessons.problems.examples import Form, Source, Terms
from gemm_lessons.problems.layout import empty_rows
from gemm_lessons.problems.matmul import Matmul, by_cublas, layer
from gemm_lessons.problems.problem import Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.tree import PRODUCT, Node

ALIGNMENT = 16  # of the hidden matrix's rows, so that every kernel can take it


class Chain(NamedTuple):
    """An m × n × k GEMM, whose result is then multiplied by an n × n1 matrix."""

    m: int
    n: int
    k: int
    n1: int

    def __str__(self) -> str:
        return "×".join(map(str, self))

    @property
    def gemms(self) -> tuple[Shape, ...]:
        return Shape(self.m, self.n, self.k), Shape(self.m, self.n1, self.n)

    @property
    def flops(self) -> int:
        return sum(each.flops for each in self.gemms)

    @classmethod
    def like(cls, shape: Shape) -> "Chain":
        return cls(*shape, shape.n + shape.n % 8 * 2)  # ragged widths differ


@dataclass(frozen=True, eq=False)
class TwoGemms(Problem):
    NAME: ClassVar = "two_gemms"
    OPERANDS: ClassVar = ("a", "b0", "b1")
    MATRICES: ClassVar = OPERANDS
    DTYPES: ClassVar = FLOATS
    SHAPE: ClassVar = Chain
    CHECKED_WITH: ClassVar = Terms("bias")
    ANY_LAYOUT: ClassVar = True

    a: Tensor
    b0: Tensor
    b1: Tensor
    out: Tensor
    hidden_epilogue: Node
    epilogue: Node

    @classmethod
    def of(
        cls,
        a: Tensor,
        b0: Tensor,
        b1: Tensor,
        *,
        bias0: Tensor | None = None,
        bias1: Tensor | None = None,
        activation: str | None = "relu",
        out: Tensor | None = None,
    ) -> "TwoGemms":
        """Validate a caller's arguments, and allocate `out` if there is none."""
        check_operands(FLOATS, a=a, b0=b0, b1=b1)
        size = a.shape[0], b1.shape[1]
        epilogues = (
            layer(PRODUCT, "bias0", bias0, activation, a, (a.shape[0], b0.shape[1])),
            layer(PRODUCT, "bias1", bias1, activation, a, size),
        )
        if out is None:
            return cls(a, b0, b1, a.new_empty(size), *epilogues)
        check_companion("out", out, a, [size])
        require(out.dtype == a.dtype, "`out` must have the inputs' dtype. Pass out.to(a.dtype).")
        problem = cls(a, b0, b1, out, *epilogues)
        check_output("out", out, [item for item in problem.tensors.items() if item[0] != "out"])
        return problem

    @classmethod
    def example(cls, shape: Chain, form: Form, source: Source, **options: Any) -> "TwoGemms":
        a = source.matrix(shape.m, shape.k, form.dtype, form.transposed_a)
        b0, b1 = (source.matrix(k, n, form.dtype, form.transposed_b) for _, n, k in shape.gemms)
        own: dict[str, Any] = {"activation": form.terms.activation or "relu"}
        for name, n in {"bias0": shape.n, "bias1": shape.n1}.items() if form.terms.add else ():
            own[name] = source.matrix(1, n, form.dtype)[0]
        return cls.of(a, b0, b1, **own | options)

    @classmethod
    def measured_as(cls, dtype: torch.dtype, terms: Terms) -> tuple[type[Problem], Terms]:
        require(terms.add != "c", "Two GEMMs have biases and no `c`. Leave `add` out.")
        return cls, Terms("bias", terms.activation or "relu")

    @property
    def shape(self) -> Chain:
        return Chain(self.a.shape[0], self.b0.shape[1], self.a.shape[1], self.b1.shape[1])

    @property
    def epilogues(self) -> tuple[Node, ...]:
        return self.hidden_epilogue, self.epilogue

    def unfused(self) -> tuple[Matmul, Matmul]:
        """The two GEMMs, with a new matrix for the hidden result that lies between them."""
        hidden = empty_rows(self.shape.m, self.shape.n, self.dtype, self.device, ALIGNMENT)
        return (
            Matmul(self.a, self.b0, hidden, self.hidden_epilogue),
            Matmul(hidden, self.b1, self.out, self.epilogue),
        )

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        """Fused or not, the hidden result is rounded to the inputs' dtype."""
        hidden = self.unfused()[0].reference(tf32).rounded_to(self.dtype)
        value, error = tolerance.of_product(hidden.value, self.b1, tf32)
        product = tolerance.Estimate(value, error + hidden.error @ self.b1.double().abs())
        return tolerance.of_epilogue(self.epilogue, product, self.dtype)

    def baselines(self) -> Baselines:
        return by_cublas(self)

    def baseline(self, eager: bool = False) -> Tensor:
        first, second = self.unfused()
        return replace(second, a=first.baseline(eager)).baseline(eager)
