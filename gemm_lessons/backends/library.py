"""Launches a kernel through its own host code, which nvcc compiles."""

import ctypes
import os
from functools import cache
from pathlib import Path
from typing import Any

import torch

from gemm_lessons.errors import Unsupported
from gemm_lessons.runtime.arguments import pack_struct
from gemm_lessons.runtime.context import current_context
from gemm_lessons.runtime.nvcc import compile_library
from gemm_lessons.runtime.plan import HostLaunch, TensorMap
from gemm_lessons.runtime.program import Program


def launch(step: HostLaunch, index: int) -> None:
    fields = (each for each in step.arguments if not isinstance(each, TensorMap))
    references = [pack_struct(each, torch.Tensor.data_ptr) for each in fields]
    stream = ctypes.c_void_p(torch.cuda.current_stream(index).cuda_stream)
    with current_context(index):
        complaint = _function(step.program)(*references, ctypes.c_bool(step.dependent), stream)
    if complaint:
        raise Unsupported(
            f"{step.program.source.name} could not launch: {complaint.decode()}. Use gl.matmul."
        )


@cache
def _function(program: Program) -> Any:
    # From memory, since a temporary folder may not allow code to run. The loader knows a library
    # by its path, so the descriptor stays open and is never reused.
    path = Path(f"/proc/self/fd/{os.memfd_create('library.so')}")
    path.write_bytes(compile_library(program)[1])
    function = ctypes.CDLL(str(path)).launch
    function.restype = ctypes.c_char_p
    return function
