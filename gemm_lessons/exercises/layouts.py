"""Grades a layout: it must give the shared offsets to which a real kernel copies its tile of a."""

from itertools import product
from typing import Any

import numpy as np
import tensor_layouts
import torch

from gemm_lessons.exercises.task import Task
from gemm_lessons.kernels.tensor_cores.tiles import CHUNK
from gemm_lessons.verify.trace import trace


def complaint(exercise: Task, code: str) -> str | None:
    """What is wrong with the `layout` that this Python defines, if anything is."""
    wanted = _offsets(exercise)
    names: dict[str, Any] = dict(vars(tensor_layouts))
    try:
        exec(code, names)
        layout = eval("layout", names)  # so that a missing one is a NameError, as in a cell
        for thread, copy in product(*map(range, wanted.shape)):
            if (given := layout(thread, copy)) != wanted[thread, copy]:
                return (
                    f"Copy {copy} of thread {thread} goes to element {wanted[thread, copy]} in "
                    f"{exercise.original.label}, but layout({thread}, {copy}) is {given}."
                )
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _offsets(exercise: Task) -> np.ndarray:
    """In elements, by thread and then by copy, for the first stage."""
    kernel = exercise.original
    a = torch.zeros(
        (kernel.config.block_m, kernel.config.block_k), dtype=torch.float16, device="cpu"
    )
    copies = [
        event.addresses.ravel() // a.itemsize
        for event in trace(kernel, a, a.clone().T).events
        if event.addresses is not None
        and event.target == "shared"
        and exercise.start in kernel.file.line(event.line)
    ]
    return np.stack(copies[: a.numel() // (kernel.config.threads * CHUNK)], axis=1)
