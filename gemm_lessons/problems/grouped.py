"""One call of `grouped_matmul`, validated: each group of a's rows is multiplied by its own b."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor

from gemm_lessons.errors import require
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.checks import (
    LISTS,
    check_device,
    check_operands,
    check_out_dtype,
    check_tensor,
)
from gemm_lessons.problems.dtypes import HALVES
from gemm_lessons.problems.examples import Form, Source, Terms
from gemm_lessons.problems.matmul import Matmul, layer
from gemm_lessons.problems.problem import Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.staging import Staging
from gemm_lessons.problems.tree import PRODUCT, Node

Weights: TypeAlias = Tensor | tuple[Tensor, ...]

OFFSET_WORK = 2**16  # the multiply-adds that the simulator does in the time of one offset


class Groups(NamedTuple):
    """An m × n × k GEMM whose rows fall into g uneven groups, each with its own `b`."""

    m: int
    n: int
    k: int
    g: int

    def __str__(self) -> str:
        return "×".join(map(str, self))

    @property
    def gemms(self) -> tuple[Shape, ...]:
        return (Shape(self.m, self.n, self.k),)

    @property
    def flops(self) -> int:
        return self.gemms[0].flops

    @classmethod
    def like(cls, shape: Shape) -> "Groups":
        return cls(*shape, 3)

    @property
    def offsets(self) -> list[int]:
        """At random places, so that many groups are small and a few are several times the mean."""
        generator = random.Random(0)
        return [*sorted(int(generator.random() * self.m) for _ in range(self.g - 1)), self.m]


@dataclass(frozen=True, eq=False)
class Grouped(Problem):
    NAME: ClassVar = "grouped_matmul"
    OPERANDS: ClassVar = ("a", "b", "offsets")
    MATRICES: ClassVar = ("a", "b")
    UNUSUAL: ClassVar = MappingProxyType({"gaps": True})
    SHAPE: ClassVar = Groups
    CHECKED_WITH: ClassVar = Terms(activation="silu")

    a: Tensor
    b: Weights  # (G, K, N), or a matrix for each group
    offsets: Tensor
    out: Tensor
    epilogue: Node

    @classmethod
    def of(
        cls,
        a: Tensor,
        b: Tensor | Sequence[Tensor],
        offsets: Tensor,
        *,
        activation: str | None = None,
        out_dtype: torch.dtype | None = None,
    ) -> "Grouped":
        weights = _checked_weights(a, b)
        check_offsets(offsets, a, len(weights))
        check_out_dtype(out_dtype, a)
        size = len(a), weights[0].shape[1]
        tree = layer(PRODUCT, "bias", None, activation, a, size)
        staging, out = Staging(), a.new_empty(size, dtype=out_dtype)
        return cls(a, weights, staging.contiguous("offsets", offsets), out, tree, staging=staging)

    @classmethod
    def example(
        cls, shape: Groups, form: Form, source: Source, gaps: bool = False, **options: Any
    ) -> "Grouped":
        """With `gaps`, the first group is empty and the last rows belong to none."""
        m, n, k, groups = shape
        a, stack = source.matrix(m, k, form.dtype), source.matrix(groups * n, k, form.dtype)
        ends = [0, *shape._replace(m=m * 3 // 4).offsets[1:]] if gaps else shape.offsets
        offsets = torch.tensor(ends, dtype=torch.int32, device=a.device)
        b = stack.unflatten(0, (groups, n)).mT
        own: dict[str, Any] = {"activation": form.terms.activation}
        return cls.of(a, b, offsets, **own | options)

    @property
    def shape(self) -> Shape:
        """Of all the groups together."""
        return Shape(len(self.a), self.out.shape[1], self.a.shape[1])

    @property
    def tensors(self) -> dict[str, Tensor]:
        return super().tensors | {f"b[{group}]": each for group, each in enumerate(self.b)}

    def work(self, tile: Shape) -> int:
        """A group with any rows has a tile of its own, and every block walks past each offset."""
        groups, rows = len(self.b), len(self.a)
        padded = self.shape._replace(m=max(rows, min(rows, groups) * tile.m))
        return padded.padded_to(tile) + groups * OFFSET_WORK

    def gemms(self) -> list[Matmul]:
        """One for each group that has any rows. This waits for the offsets."""
        rows = (slice(*ends) for ends in pairwise([0, *self.offsets.tolist()]))
        pairs = zip(rows, self.b, strict=True)
        return [
            Matmul(self.a[r], b, self.out[r], self.epilogue) for r, b in pairs if len(self.a[r])
        ]

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        rest = self.out[int(self.offsets[-1]) :]
        zeros = torch.zeros_like(rest, dtype=torch.float64)
        parts = [*(each.reference() for each in self.gemms()), (zeros, zeros)]
        return tolerance.Estimate(*map(torch.cat, zip(*parts, strict=True)))

    def baselines(self) -> Baselines:
        gemms = self.gemms()
        loop: Baselines = {"a loop of cuBLAS calls": lambda: [x.baseline() for x in gemms]}
        # Elsewhere torch copies the offsets to the host and loops, which a graph cannot capture.
        is_one_kernel = torch.cuda.get_device_capability(self.device)[0] in (9, 10)
        if is_one_kernel and self.dtype == torch.bfloat16 and self.shape.n % 8 == 0:
            return {"torch._grouped_mm": partial(torch._grouped_mm, *self.operands)} | loop
        return loop


def _checked_weights(a: Tensor, b: Tensor | Sequence[Tensor]) -> Weights:
    if isinstance(b, LISTS):
        matrices = b = tuple(b)
    else:
        check_tensor("b", b)
        assert isinstance(b, Tensor)
        require(
            b.dim() == 3,
            f"`b` has shape {tuple(b.shape)}. Give it shape (G, K, N), or pass a list of matrices.",
        )
        check_operands(HALVES, a=a)
        require(
            b.shape[1] == a.shape[1],
            f"`a` is {tuple(a.shape)} and `b` is {tuple(b.shape)}, but `b` must be (G, K, N), "
            "where K counts the columns of `a`. If it is (G, N, K), pass b.mT.",
        )
        matrices = tuple(b[:1])
    require(matrices, "`b` has no groups. Give it at least one.")
    for each in matrices:
        check_operands(HALVES, a=a, b=each)
        require(
            each.shape == matrices[0].shape,
            f"`b` has matrices of shapes {tuple(matrices[0].shape)} and {tuple(each.shape)}. "
            "Groups may differ only in their rows of `a`.",
        )
    return b


def check_offsets(offsets: Tensor, a: Tensor, groups: int) -> None:
    check_tensor("offsets", offsets)
    check_device("offsets", offsets, a)
    require(offsets.dtype == torch.int32, f"`offsets` is {offsets.dtype}. Pass offsets.int().")
    require(
        offsets.shape == (groups,),
        f"`offsets` has shape {tuple(offsets.shape)}, but `b` has {groups} groups. "
        "Give the row at which each group ends, without a leading 0.",
    )
    if offsets.is_cpu:  # to read them from a GPU would be to wait for it
        ends = [0, *offsets.tolist(), len(a)]
        require(
            ends == sorted(ends),
            f"`offsets` must never fall, and must lie from 0 to the {len(a)} rows of `a`. "
            "Pass sizes.cumsum(0).int().",
        )
