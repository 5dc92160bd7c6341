"""How the kernels for batches find each GEMM's result and epilogue."""

from typing import Any

import numpy as np
from torch import Tensor

from gemm_lessons.kernels.epilogue import form_of
from gemm_lessons.problems.batched import Batched
from gemm_lessons.runtime.program import File


def batch_header(config: Any, problem: Batched) -> File:
    """Each GEMM has its own rows of `out` and of the epilogue's tensors."""
    steps = enumerate(form_of(problem.epilogue))
    fields = [f"epilogue.{x.name}_{number}" for number, x in steps if x.op in ("load", "store")]
    lines = [
        "#pragma once",
        '#include "epilogue/epilogue.cuh"',
        "__device__ inline void move_to_matrix(Matrix<Out>& out, Epilogue& epilogue, int matrix) {",
        *(f"  {x}.data = {x}.at(matrix * out.rows, 0);" for x in ("out", *fields)),
        *(f"  {x}.rows = out.rows;" for x in fields),
        "}",
    ]
    return File("batch_epilogue.cuh", "\n".join(lines) + "\n")


def first_result_argument(problem: Batched) -> tuple[Tensor, int, np.int32, np.int32]:
    """The first of a batch's results as a `struct Matrix`, from which the others can be reached."""
    m, n, _, _ = problem.shape
    return problem.out, problem.out.stride(0), np.int32(m), np.int32(n)
