"""A batch of GEMMs of one shape, validated."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from gemm_lessons.errors import Unavailable
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.examples import PLAIN, Form, Source, Terms
from gemm_lessons.problems.matmul import Matmul, epilogue_options
from gemm_lessons.problems.problem import CUBLAS, Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.tree import PRODUCT, Node


class Batch(NamedTuple):
    """b GEMMs of m × n × k."""

    m: int
    n: int
    k: int
    b: int

    def __str__(self) -> str:
        return "×".join(map(str, self))

    @property
    def gemms(self) -> tuple[Shape, ...]:
        return (Shape(self.m, self.n, self.k),)

    @property
    def flops(self) -> int:
        return self.b * self.gemms[0].flops

    @classmethod
    def like(cls, shape: Shape) -> "Batch":
        return cls(*shape, 3)


@dataclass(frozen=True, eq=False)
class Batched(Problem):
    """The results lie one below the other, as the rows of the epilogue's tensors do."""

    NAME: ClassVar = "batched_matmul"
    OPERANDS: ClassVar = ("a", "b")
    MATRICES: ClassVar = OPERANDS
    DTYPES: ClassVar = Matmul.DTYPES
    SHAPE: ClassVar = Batch
    INSTEAD: ClassVar = "gl.matmul"
    CHECKED_WITH: ClassVar = Terms("c")
    ANY_LAYOUT: ClassVar = True
    OBJECTION: ClassVar = "`b` must be one matrix, and not a batch"

    a: Tensor  # (B, M, K), or (1, M, K) if the whole batch shares it
    b: Tensor  # (B, K, N), likewise
    out: Tensor  # (B·M, N)
    epilogue: Node
    size: int  # B

    @classmethod
    def example(cls, shape: Batch, form: Form, source: Source, **options: Any) -> "Problem":
        from gemm_lessons.problems.folding import batched  # which makes these of a caller's tensors

        m, n, k, size = shape

        def stack(rows: int, cols: int, by_columns: bool) -> Tensor:
            if by_columns:
                return stack(cols, rows, False).mT
            return source.matrix(size * rows, cols, form.dtype).unflatten(0, (size, rows))

        a, b = stack(m, k, form.transposed_a), stack(k, n, form.transposed_b)
        own = epilogue_options(Shape(size * m, n, k), form, source)
        own |= {"c": own["c"].unflatten(0, (size, m))} if "c" in own else {}
        return batched(a, b, **own | options)

    @classmethod
    def measured_as(cls, dtype: torch.dtype, terms: Terms) -> tuple[type[Problem], Terms]:
        return cls, PLAIN if dtype == torch.int8 else terms.only("add", "activation")

    @property
    def shape(self) -> Batch:
        return Batch(self.a.shape[1], self.b.shape[2], self.a.shape[2], self.size)

    @property
    def first(self) -> Matmul:
        """The batch's first GEMM, from which the others are only some strides away."""
        return Matmul(self.a[0], self.b[0], self.out[: self.shape.m], self.epilogue)

    def work(self, tile: Shape) -> int:
        return self.size * super().work(tile)

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        each = tolerance.of_product(self.a.expand(self.size, -1, -1), self.b, tf32)
        product = tolerance.Estimate(*(x.flatten(0, 1) for x in each))
        return tolerance.of_epilogue(self.epilogue, product, self.out.dtype)

    def baselines(self) -> Baselines:
        if self.dtype == torch.int8 or self.epilogue is not PRODUCT:
            raise Unavailable("torch.bmm takes floats, and has no epilogue")
        out = self.out.unflatten(0, (self.size, -1))
        return {CUBLAS: partial(torch.bmm, self.a, self.b, out=out)}
