"""What each kind of GPU can run, from what the kernels declare."""

from itertools import groupby

import pandas as pd

from gemm_lessons.figures.output import Output, notes, table
from gemm_lessons.kernels.registry import kernel, kernel_names
from gemm_lessons.models.gpu import BOOK_GPU, GPUS, Gpu
from gemm_lessons.problems.dtypes import dtype_name
from gemm_lessons.verify.subject import Subject, functions

NOTE = (
    "From the kernels' declared architectures, dtypes and shared memory. They were run and "
    f"measured only on {BOOK_GPU.name}: for the other GPUs, they were only compiled."
)


def card_table() -> Output:
    """Which kernels and functions run natively on each GPU, and in which dtypes if not in all."""
    rows = [{"": "compute capability"} | {name: x.capability / 10 for name, x in GPUS.items()}]
    for cells, names in groupby(kernel_names(), _kernel_row):
        first, *others = names
        label = f"{first} to {others[-1]}" if others[1:] else ", ".join([first, *others])
        rows.append({"": label, **cells})
    for operation in functions():
        subjects = [Subject.of(operation.NAME, dtype) for dtype in operation.DTYPES]
        rows.append({"": f"gl.{operation.NAME}", **_row(subjects)})
    frame = pd.DataFrame(rows)
    return Output(frame.to_string(index=False), table(frame) + notes([NOTE]))


def _kernel_row(name: str) -> dict[str, str]:
    return _row([Subject.of(name, dtype) for dtype in kernel(name).requirements.dtypes])


def _row(subjects: list[Subject]) -> dict[str, str]:
    return {name: _cell(subjects, gpu) for name, gpu in GPUS.items()}


def _cell(subjects: list[Subject], gpu: Gpu) -> str:
    runs = {dtype_name(each.dtype): not each.obstacle_on(gpu) for each in subjects}
    native, others = ([name for name in runs if runs[name] is side] for side in (True, False))
    if not native or not others:
        return "yes" if native else "–"
    return f"only {native[0]}" if len(native) == 1 else f"not {', '.join(others)}"
