"""Holds one result against the float64 reference."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gemm_lessons.dispatch.autocast import autocast
from gemm_lessons.dispatch.call import Call
from gemm_lessons.dispatch.operation import BY_FUNCTION
from gemm_lessons.errors import Unsupported
from gemm_lessons.problems.checks import check_tensor
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.problem import Problem

MAP_ROWS, MAP_COLS = 16, 64


@dataclass(frozen=True, repr=False)
class Comparison:
    wrong: int  # elements outside their bound
    worst: float  # the largest error, as a fraction of its bound
    where: str  # for a failure: the first wrong element, and a map of them all

    @property
    def passed(self) -> bool:
        return self.wrong == 0

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.where or f"Correct. The worst error is {self.worst:.2f} of its bound."


@dataclass(frozen=True)
class Expectation:
    """Made before the kernel runs, because it may overwrite `c`."""

    reference: Tensor
    bound: Tensor

    @classmethod
    def of(cls, problem: Problem, exact: bool = False, tf32: bool = False) -> "Expectation":
        reference, dtype = problem.reference(tf32), problem.out.dtype
        if exact:
            return cls(reference.value.to(dtype).double(), torch.zeros_like(reference.value))
        return cls(*reference.stored_in(dtype))

    def compare(self, out: Tensor) -> Comparison:
        got = out.double()
        error = (got - self.reference).abs()
        # Asked this way round, a NaN is wrong. A NaN or an overflow in the reference too is right.
        overflowed = got.isinf() & (got == self.reference.to(out.dtype).double())
        wrong = ~((error <= self.bound) | overflowed | (got.isnan() & self.reference.isnan()))
        count = int(wrong.sum())
        worst = float((error / self.bound).nan_to_num(0.0).max()) if out.numel() else 0.0
        if count == 0:
            return Comparison(0, worst, "")
        row, col = divmod(int(wrong.flatten().byte().argmax()), out.shape[1])
        first = (
            f"{count:,} of {out.numel():,} elements are wrong. The first is out[{row}, {col}] = "
            f"{got[row, col]:.6g}, which should be {self.reference[row, col]:.6g} "
            f"± {self.bound[row, col]:.2g}."
        )
        return Comparison(count, worst, f"{first}\n{_map(wrong)}")


def compare(result: Tensor, *operands: Tensor, **options: Any) -> Comparison:
    """Is `result` a correct value of `matmul`, or with three operands of `two_gemms`?"""
    check_tensor("result", result)
    writers = (each for each in BY_FUNCTION.values() if "out" in each.names)
    operation = next((x for x in writers if len(x.problem.OPERANDS) == len(operands)), None)
    if operation is None:
        raise Unsupported(f"Give `result` and then two or three operands, not {len(operands)}.")
    call = autocast(Call(operation, None, operation.bind(operands, options)))
    problem = operation.pose(**operation.named(call.arguments()) | {"out": result})
    for move in problem.staging.before:
        move.destination.copy_(move.source.detach())
    return Expectation.of(problem).compare(result.detach().reshape(problem.out.shape))


def _map(wrong: Tensor) -> str:
    cell = (ceil_div(wrong.shape[0], MAP_ROWS), ceil_div(wrong.shape[1], MAP_COLS))
    coarse = F.max_pool2d(wrong.float()[None], cell, ceil_mode=True)[0]
    rows = ["".join("#" if bad else "." for bad in row) for row in coarse.tolist()]
    legend = f"Each mark covers {cell[0]}×{cell[1]} elements of out; # holds a wrong one."
    return "\n".join([legend, *rows])
