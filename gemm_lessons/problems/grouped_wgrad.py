"""The gradient of a grouped GEMM's weights, validated: out[g] = a[rows of g].T @ b[rows of g]."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor

from gemm_lessons.errors import require
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.checks import (
    MAX_SIZE,
    check_device,
    check_matrix,
    check_out_dtype,
    check_same_dtype,
    check_tensor,
)
from gemm_lessons.problems.dtypes import HALVES
from gemm_lessons.problems.examples import Form, Source
from gemm_lessons.problems.grouped import Groups, check_offsets
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.staging import Staging
from gemm_lessons.problems.tree import PRODUCT, Node


@dataclass(frozen=True, eq=False)
class GroupedWgrad(Problem):
    """The groups are ragged along the dimension that is summed over."""

    NAME: ClassVar = "grouped_wgrad"
    OPERANDS: ClassVar = ("a", "b", "offsets")
    MATRICES: ClassVar = ("a", "b")
    SHAPE: ClassVar = Groups
    INSTEAD: ClassVar = "the backward pass of gl.grouped_matmul"

    a: Tensor  # (M, K)
    b: Tensor  # (M, N)
    offsets: Tensor
    out: Tensor  # (G·K, N)
    epilogue: Node = PRODUCT

    @classmethod
    def of(
        cls, a: Tensor, b: Tensor, offsets: Tensor, *, out_dtype: torch.dtype | None = None
    ) -> "GroupedWgrad":
        check_matrix("a", a, HALVES)
        check_matrix("b", b, HALVES)
        check_same_dtype("a", a, "b", b)
        check_device("b", b, a)
        require(len(a) == len(b), f"`a` has {len(a)} rows and `b` has {len(b)}. Make them equal.")
        check_tensor("offsets", offsets)
        check_offsets(offsets, a, groups := offsets.numel())
        check_out_dtype(out_dtype, a)
        require(groups * a.shape[1] <= MAX_SIZE, "The result has too many rows. Split the call.")
        result = a.new_empty((groups, a.shape[1], b.shape[1]), dtype=out_dtype)
        staging = Staging(result=result)
        ends = staging.contiguous("offsets", offsets)
        return cls(a, b, ends, result.flatten(0, 1), staging=staging)

    @classmethod
    def example(cls, shape: Groups, form: Form, source: Source, **options: Any) -> "GroupedWgrad":
        m, n, k, _ = shape
        a, b = source.matrix(m, k, form.dtype), source.matrix(m, n, form.dtype)
        offsets = torch.tensor(shape.offsets, dtype=torch.int32, device=a.device)
        return cls.of(a, b, offsets, **options)

    @property
    def shape(self) -> Groups:
        """Of the grouped GEMM whose gradient it is."""
        return Groups(len(self.a), self.b.shape[1], self.a.shape[1], len(self.offsets))

    def work(self, tile: Shape) -> int:
        m, n, k, groups = self.shape
        return groups * Shape(k, n, ceil_div(m, groups)).padded_to(tile)

    def gemms(self) -> list[Matmul]:
        """One for each group. This waits for the offsets."""
        rows = (slice(*ends) for ends in pairwise([0, *self.offsets.tolist()]))
        pairs = zip(rows, self.out.unflatten(0, (len(self.offsets), -1)), strict=True)
        return [Matmul(self.a[r].T, self.b[r], out) for r, out in pairs]

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        parts = (each.reference() for each in self.gemms())
        return tolerance.Estimate(*map(torch.cat, zip(*parts, strict=True)))

    def baselines(self) -> Baselines:
        gemms = self.gemms()
        return {"a loop of cuBLAS calls": lambda: [x.baseline() for x in gemms]}
