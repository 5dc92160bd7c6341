"""`profile`: what does the hardware count while this kernel runs?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import pandas as pd
import torch

from gemm_lessons.errors import require, unknown
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.measure.benchmark import significant
from gemm_lessons.measure.ncu import read_counters
from gemm_lessons.measure.remarks import provenance
from gemm_lessons.problems.dtypes import DtypeLike
from gemm_lessons.problems.examples import Source, Terms, example
from gemm_lessons.problems.shape import AnyShape, ShapeLike, as_kind
from gemm_lessons.recordings.job import Origin
from gemm_lessons.recordings.store import Samples
from gemm_lessons.runtime.device import describe_gpu
from gemm_lessons.verify.kernel_job import KernelJob, obtain_some
from gemm_lessons.verify.subject import Subject, SubjectLike, shape_kind

_OF_PEAK = "avg.pct_of_peak_sustained_elapsed"
_STALLS = {
    "global memory": "long_scoreboard",
    "shared memory": "short_scoreboard",
    "global queue": "lg_throttle",
    "shared queue": "mio_throttle",
    "barrier": "barrier",
    "math pipe": "math_pipe_throttle",
}

# The book's name for each counter, and Nsight Compute's.
COUNTERS = {
    "instructions": "smsp__inst_executed.sum",
    "global load requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global load sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global store requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global store sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared load wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared store wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "L2 read requests": "lts__t_requests_srcunit_tex_op_read.sum",
    "L2 read sectors": "lts__t_sectors_srcunit_tex_op_read.sum",
    "L1 hit rate (%)": "l1tex__t_sector_hit_rate.pct",
    "L2 hit rate (%)": "lts__t_sector_hit_rate.pct",
    "DRAM bytes read": "dram__bytes_read.sum",
    "DRAM bytes written": "dram__bytes_write.sum",
    "L1 and shared memory busy (%)": f"l1tex__throughput.{_OF_PEAK}",
    "L2 busy (%)": f"lts__throughput.{_OF_PEAK}",
    "DRAM busy (%)": f"dram__throughput.{_OF_PEAK}",
    "CUDA cores busy (%)": f"sm__pipe_fma_cycles_active.{_OF_PEAK}",
    "Tensor Cores busy (%)": f"sm__pipe_tensor_cycles_active.{_OF_PEAK}",
    "occupancy (%)": "sm__warps_active.avg.pct_of_peak_sustained_active",
    **{
        f"stall: {name}": f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"
        for name, reason in _STALLS.items()
    },
}


@dataclass(frozen=True)
class ProfileJob(KernelJob):
    KIND = "profile"
    METHOD = "Nsight Compute with --clock-control none: one launch, from cold caches."
    SAMPLES = ("counters",)

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        gpu = describe_gpu(torch.cuda.current_device())
        problem_for = cache(example)  # tensors that are shared are sent to ncu only once
        steps, source = [], Source(torch.device("cuda"))
        for job in jobs:
            problem = problem_for(job.shape, job.subject.form(gpu), source)
            steps.append(job.subject.own_launch(problem, gpu))
        return [{"counters": found} for found in read_counters(steps, COUNTERS.values())]


@dataclass(frozen=True, repr=False)
class Profile:
    shape: AnyShape
    counters: dict[str, dict[str, float]]  # by kernel, then by counter
    origins: dict[str, Origin]
    missing: tuple[str, ...]

    def select(self, *words: str, kernels: Iterable[Kernel] = ()) -> "Profile":
        """Only the counters whose names contain one of these, and only these kernels if given."""
        labels = [each.label for each in kernels] or list(self.counters)
        for word in words:
            if not any(word in name for name in COUNTERS):
                raise unknown("counter", word, COUNTERS)
        counters = {
            label: {name: values[name] for word in words for name in values if word in name}
            for label, values in self.counters.items()
            if label in labels
        }
        return replace(self, counters=counters)

    def table(self) -> pd.DataFrame:
        """The counters as numbers, with a column for each kernel."""
        return pd.DataFrame(self.counters)

    def summary(self) -> pd.DataFrame:
        """The counters as they are shown."""

        def show(value: float) -> str:
            whole = value != value or value.is_integer()
            return f"{value:,.0f}" if whole else significant(value) if value > 1 else f"{value:.2f}"

        return self.table().map(show).rename_axis(f"at {self.shape}").reset_index()

    def notes(self) -> list[str]:
        return [*provenance(self.origins.items()), *self.missing]

    def __repr__(self) -> str:
        table = [self.summary().to_string(index=False)] if self.counters else []
        return "\n".join(table + self.notes())


def profile(
    kernels: SubjectLike | Iterable[SubjectLike],
    shape: ShapeLike,
    *,
    dtype: DtypeLike | None = None,
    add: str | None = None,
    activation: str | None = None,
    scales: str | None = None,
) -> Profile:
    """Nsight Compute's counters for one launch of each kernel, or their recordings.

    `add`, `activation` and `scales` are as in `bench`.
    """
    subjects = Subject.all_of(kernels, dtype, Terms(add, activation, scales))
    size = as_kind(shape, shape_kind(subjects))
    labels = [subject.label for subject in subjects]
    require(len(set(labels)) == len(labels), f"Two kernels share a label in {labels}. Pass one.")
    found, missing = obtain_some([ProfileJob(subject, size) for subject in subjects])
    counters = {
        job.subject.label: {
            name: result.samples["counters"][metric]
            for name, metric in COUNTERS.items()
            if metric in result.samples["counters"]
        }
        for job, result in found
    }
    origins = {job.subject.label: result.origin for job, result in found}
    return Profile(size, counters, origins, missing)
