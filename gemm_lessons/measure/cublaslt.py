"""cuBLASLt with every algorithm that its heuristic offers. torch runs only the first."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import numpy as np
import torch

from gemm_lessons.backends import timer
from gemm_lessons.problems.dtypes import FLOATS
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.tree import PRODUCT

WORKSPACE_BYTES = 128 << 20
MOST_ALGORITHMS = 100  # that are asked for
DATA_TYPES = {
    torch.float32: "CUDA_R_32F",
    torch.float16: "CUDA_R_16F",
    torch.bfloat16: "CUDA_R_16BF",
}


def takes(problem: Problem) -> bool:
    return type(problem) is Matmul and problem.dtype in FLOATS and problem.epilogue is PRODUCT


@contextmanager
def algorithms(problems: Sequence[Problem], tf32: bool = False) -> Iterator[list[timer.Call]]:
    """A call for each. The problems must be alike, and their matrices must have no padding.

    They can be made only inside this block, but a `Replay` of one outlives it.
    """
    from nvmath import CudaDataType
    from nvmath.bindings import cublasLt as lt
    from nvmath.bindings.cublas import ComputeType  # nvmath.ComputeType has other numbers

    # cuBLAS is column-major, so it is asked for out' = b' a'.
    a, b = problems[0].matrices
    workspace = a.new_empty(WORKSPACE_BYTES, dtype=torch.uint8)
    handle = _handle(a.device)
    with ExitStack() as stack:
        compute = ComputeType.COMPUTE_32F_FAST_TF32 if tf32 else ComputeType.COMPUTE_32F
        gemm = lt.matmul_desc_create(compute, CudaDataType.CUDA_R_32F)
        stack.callback(lt.matmul_desc_destroy, gemm)
        for name, matrix in (("TRANSA", b), ("TRANSB", a)):
            transposed = np.array([not matrix.is_contiguous()], np.int32)
            lt.matmul_desc_set_attribute(gemm, lt.MatmulDescAttribute[name], *_buffer(transposed))

        def layout_of(matrix: torch.Tensor) -> int:
            rows, cols = matrix.mT.shape if matrix.is_contiguous() else matrix.shape
            kind = CudaDataType[DATA_TYPES[matrix.dtype]]
            layout = lt.matrix_layout_create(kind, rows, cols, rows)
            stack.callback(lt.matrix_layout_destroy, layout)
            return layout

        of_b, of_a, of_out = map(layout_of, (b, a, problems[0].out))

        preference = lt.matmul_preference_create()
        stack.callback(lt.matmul_preference_destroy, preference)
        room = np.array([len(workspace)], np.uint64)
        lt.matmul_preference_set_attribute(
            preference, lt.MatmulPreferenceAttribute.MAX_WORKSPACE_BYTES, *_buffer(room)
        )
        offered, count = lt.MatmulHeuristicResult(MOST_ALGORITHMS), np.zeros(1, np.int32)
        lt.matmul_algo_get_heuristic(
            *(handle, gemm, of_b, of_a, of_out, of_out, preference),
            *(MOST_ALGORITHMS, offered.ptr, count.ctypes.data),
        )
        alpha, beta = np.ones(1, np.float32), np.zeros(1, np.float32)

        def call(algorithm: int, index: int) -> None:
            problem = problems[index % len(problems)]
            a, b, out = (each.data_ptr() for each in (*problem.matrices, problem.out))
            lt.matmul(
                *(handle, gemm, alpha.ctypes.data, b, of_b, a, of_a),
                *(beta.ctypes.data, out, of_out, out, of_out, offered[algorithm].ptr),
                *(workspace.data_ptr(), len(workspace), torch.cuda.current_stream().cuda_stream),
            )

        yield [partial(call, algorithm) for algorithm in range(count[0])]


@cache
def _handle(device: torch.device) -> int:
    """Never destroyed, because a captured kernel may use memory that the handle owns."""
    from nvmath.bindings import cublasLt as lt

    with torch.cuda.device(device):
        return lt.create()


def _buffer(array: np.ndarray) -> tuple[int, int]:
    return array.ctypes.data, array.nbytes
