"""`timeline`: when does each warpgroup of one block load, multiply and store?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple, Self

import pandas as pd
import torch

from gemm_lessons import backends
from gemm_lessons.errors import Unsupported, require
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.problems.dtypes import DtypeLike
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import AnyShape, ShapeLike, as_shape
from gemm_lessons.recordings.job import Origin
from gemm_lessons.recordings.store import Samples
from gemm_lessons.runtime.device import describe_gpu
from gemm_lessons.runtime.plan import launches
from gemm_lessons.verify.kernel_job import KernelJob, obtain_some
from gemm_lessons.verify.subject import Subject

TICKS = 64  # as in stopwatch.cuh
UNUSED = -1
WARM_UPS = 3
ROLES = {
    "producer": ("load_tile",),
    "consumer 0": ("multiply_tile", "store_tile"),
    "consumer 1": ("multiply_tile", "store_tile"),
}
_CALL = re.compile(r"^ +(?:load|multiply|store)_tile\(.*\);$", re.MULTILINE)
_PARAMETERS_END = "Epilogue epilogue) {"


def with_stopwatch(kernel: Kernel) -> Kernel:
    """It reads the clock around each of the three calls, and takes one more argument."""
    require(
        "Schedule tiles(" in kernel.source and len(_CALL.findall(kernel.source)) == 3,
        f"{kernel.name} has no loop over tiles that calls load_tile, multiply_tile and store_tile. "
        "Pass `persistent` or `multicast`.",
    )
    text = _CALL.sub(r"watch.tick(); \g<0> watch.tick();", kernel.source)
    timed = replace(kernel, file=replace(kernel.file, text=text))
    timed = timed.edit(
        '#include "ptx/wgmma.cuh"', '#include "ptx/wgmma.cuh"\n#include "ptx/stopwatch.cuh"'
    )
    return timed.edit(_PARAMETERS_END, "Epilogue epilogue, int64* ticks) { Stopwatch watch{ticks};")


def read_clocks(kernel: Kernel, problem: Problem, runs: int = 1) -> list[list[int]]:
    """For each role, its ticks in the last of these runs."""
    ticks = torch.full((len(ROLES), TICKS), UNUSED, device=problem.device)
    gpu = backends.gpu_for(problem.device)
    (launch,) = launches(with_stopwatch(kernel).plan(problem, gpu))
    backends.run((replace(launch, arguments=(*launch.arguments, ticks)),) * runs, problem)
    return [row[row != UNUSED].tolist() for row in ticks.cpu()]


@dataclass(frozen=True)
class TimelineJob(KernelJob):
    KIND = "timeline"
    METHOD = f"clock64() in block 0, around each call, after {WARM_UPS} runs on the same inputs."
    SAMPLES = ("ticks",)

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        gpu = describe_gpu(torch.cuda.current_device())
        results = []
        for job in jobs:
            assert job.subject.kernel
            problem = job.subject.problem(job.shape, gpu, "cuda")
            results.append({"ticks": read_clocks(job.subject.kernel, problem, WARM_UPS + 1)})
        return results


class Span(NamedTuple):
    role: str
    call: str
    tile: int
    start: int  # clocks since the block's first tick
    end: int


def spans_of(ticks: Sequence[Sequence[int]]) -> tuple[Span, ...]:
    zero = min(map(min, ticks))
    return tuple(
        Span(role, call, index // len(calls), start - zero, end - zero)
        for (role, calls), row in zip(ROLES.items(), ticks, strict=True)
        for index, (call, start, end) in enumerate(zip(cycle(calls), row[::2], row[1::2]))
    )


@dataclass(frozen=True, repr=False)
class Timeline:
    label: str
    shape: AnyShape
    spans: tuple[Span, ...]
    origin: Origin | None
    missing: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.spans, columns=Span._fields)

    def notes(self) -> list[str]:
        found = [f"Block 0 of {self.label}, at {self.shape}.", str(self.origin)]
        return found if self.origin else list(self.missing)

    def __repr__(self) -> str:
        table = [self.table().to_string(index=False)] if self.spans else []
        return "\n".join(table + self.notes())


def timeline(kernel: Kernel | str, shape: ShapeLike, *, dtype: DtypeLike | None = None) -> Timeline:
    """The first tiles of one block of `persistent` or `multicast`, by the SM's own clock."""
    subject, size = Subject.of(kernel, dtype), as_shape(shape)
    if subject.kernel is None:
        raise Unsupported(f"{subject.label} is not one kernel. Pass `persistent` or `multicast`.")
    with_stopwatch(subject.kernel)
    found, missing = obtain_some([TimelineJob(subject, size)])
    for _, result in found:
        return Timeline(subject.label, size, spans_of(result.samples["ticks"]), result.origin, ())
    return Timeline(subject.label, size, (), None, missing)
