"""An operation outside the package, which docs/adding-a-lesson.md lists: min(a[i, k] + b[k, j])."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gemm_lessons.dispatch.choice import Choice
from gemm_lessons.dispatch.entry import dispatch, register
from gemm_lessons.dispatch.operation import Operation
from gemm_lessons.dispatch.parameters import Operand
from gemm_lessons.errors import require
from gemm_lessons.kernels.kernel import Kernel, source_beside
from gemm_lessons.kernels.requirements import Requirements
from gemm_lessons.kernels.tiling import matrix_argument
from gemm_lessons.models.gpu import TURING_ON
from gemm_lessons.problems.checks import check_operands
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.tolerance import Estimate
from gemm_lessons.problems.tree import PRODUCT
from gemm_lessons.runtime.plan import Launch


@dataclass(frozen=True, eq=False)
class MinPlus(Problem):
    NAME = "min_plus"
    OPERANDS = MATRICES = ("a", "b")
    DTYPES = (torch.float32,)
    epilogue = PRODUCT

    a: Tensor
    b: Tensor
    out: Tensor

    @classmethod
    def of(cls, a, b):
        check_operands(cls.DTYPES, a=a, b=b)
        require(len(b), "K is 0, so there is no least. Give `b` a row.")
        return cls(a, b, a.new_empty((len(a), b.shape[1])))

    @classmethod
    def example(cls, shape, form, source):
        m, n, k = shape
        return cls.of(source.matrix(m, k, form.dtype), source.matrix(k, n, form.dtype))

    @property
    def shape(self):
        return Shape(*self.out.shape, len(self.b))

    def reference(self, tf32=False):
        value = (self.a.double()[..., None] + self.b.double()).amin(1)
        return Estimate(value, error=0 * value)  # the one rounding of the result is allowed for

    def baselines(self):
        return {"eager torch": lambda: (self.a[..., None] + self.b).amin(1)}


@dataclass(frozen=True)
class Config:
    threads: int = 256


def launches(config, problem, program, gpu):
    blocks = ceil_div(problem.out.numel(), config.threads)
    arguments = tuple(map(matrix_argument, (problem.a, problem.b, problem.out)))
    return (Launch(program, (blocks,), (config.threads,), arguments),)


KERNEL = Kernel(
    source_beside(__file__),
    parent=None,
    architectures=TURING_ON,
    requirements=Requirements(MinPlus.DTYPES, transposed_b=False),
    config=Config(),
    launches=launches,
    operation=MinPlus,
)


def min_plus(a, b):
    return dispatch(MIN_PLUS, (a, b))


MIN_PLUS = Operation(
    "min_plus",
    (Operand("a"), Operand("b")),
    MinPlus,
    pose=MinPlus.of,
    result=lambda a, b: a.new_empty((a.shape[0], b.shape[1])),
    kernels=lambda dtype: [KERNEL],
    choose=lambda problem, gpu: Choice(problem, KERNEL),
)
register(MIN_PLUS, min_plus)
