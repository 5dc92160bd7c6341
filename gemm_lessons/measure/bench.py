"""`bench`: how fast is this kernel, beside cuBLAS in the same run?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch

from gemm_lessons.backends import timer
from gemm_lessons.kernels.requirements import Requirements
from gemm_lessons.measure.benchmark import Benchmark, Race, Timing
from gemm_lessons.measure.compare import Expectation
from gemm_lessons.measure.inputs import Terms, cublas_call, fp32_precision, rotating_problems
from gemm_lessons.measure.kernel_job import KernelJob, obtain_some
from gemm_lessons.measure.progress import progress_bar
from gemm_lessons.measure.recordings import Samples
from gemm_lessons.measure.subject import Subject, SubjectLike, shape_kind
from gemm_lessons.problems.dtypes import DtypeLike
from gemm_lessons.problems.layout import LAYOUTS, layout_name
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import Shape, ShapeLike, as_shapes
from gemm_lessons.runtime.device import gpu_card

LADDER_SHAPE = Shape(4096, 4096, 4096)
LARGE_FLOPS = 1e11  # from about here on, a product keeps the whole card busy


class WrongResult(RuntimeError):
    """A kernel's answer was wrong, so it was not timed."""


@dataclass(frozen=True)
class BenchJob(KernelJob):
    KIND = "bench"
    METHOD = timer.METHOD
    SAMPLES = ("layout", "burst")

    sustained: bool = True
    rounds: int = timer.ROUNDS

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        card = gpu_card(torch.cuda.current_device())
        heats = defaultdict(list)  # jobs that can share their inputs and their baseline
        for job in jobs:
            needs = job.subject.requirements(card)
            inputs = job.shape, job.subject.dtype, job.subject.terms, _layout(needs)
            heats[(inputs, job.sustained, job.rounds), needs.tf32].append(job)
        samples: dict[BenchJob, Samples] = {}
        with progress_bar(len(heats), "Timing") as bar:
            for (_, tf32), heat in heats.items():
                with fp32_precision(tf32):
                    samples.update(zip(heat, _run_heat(heat, bar.update), strict=True))
        return [samples[job] for job in jobs]


def bench(
    kernels: SubjectLike | Iterable[SubjectLike],
    shapes: ShapeLike | Iterable[ShapeLike] = LADDER_SHAPE,
    *,
    dtype: DtypeLike | None = None,
    sustained: bool = True,
    add: str | None = None,
    activation: str | None = None,
    layout: str | None = None,
    dependent_launch: bool = True,
    live: bool = True,
) -> Benchmark:
    """Time kernels beside cuBLAS, each in its own layout and by default in its own first dtype.

    Large shapes are also timed under sustained load, unless `sustained` is false. What this
    machine cannot run is replayed from a recording, and labelled so.

    `add`, which is "bias" or "c", and `activation` give the product an epilogue. Two GEMMs always
    have biases, and by default ReLU. The baseline is then the most fused call that torch has.

    `layout` says whether a and then b lie by rows or by columns: "rc" is `x @ w.T`, and the others
    are "rr", "cc" and "cr". With `live` false, recordings are shown even where there is a GPU.
    """
    subjects = [
        each.measured(layout, dependent_launch)
        for each in Subject.all_of(kernels, dtype, Terms(add, activation))
    ]
    sizes = as_shapes(shapes, shape_kind(subjects))
    jobs = [BenchJob(each, size, sustained) for size in sizes for each in subjects]
    found, missing = obtain_some(jobs, live)
    timings = []
    for job, result in found:
        long_run = result.samples.get("sustained") if job.sustained else None
        timings.append(
            Timing(
                label=job.subject.label,
                shape=job.shape,
                dtype=job.subject.dtype,
                terms=job.subject.terms,
                layout=result.samples["layout"],
                dependent_launch=job.subject.dependent_launch,
                burst=Race.of(result.samples["burst"]),
                sustained=Race.of(long_run) if long_run else None,
                origin=result.origin,
            )
        )
    return Benchmark(tuple(timings), missing)


def _run_heat(jobs: Sequence[BenchJob], progress: timer.Progress) -> list[Samples]:
    first = jobs[0]
    layout = first.subject.requirements(gpu_card(torch.cuda.current_device()))
    problems = rotating_problems(first.shape, first.subject.dtype, layout, first.subject.terms)
    calls = [_kernel_call(job.subject, problems) for job in jobs]

    expectation = Expectation.of(problems[0], tf32=layout.tf32)
    for job, call in zip(jobs, calls, strict=True):
        problems[0].out.fill_(torch.nan)
        call(0)
        if not (comparison := expectation.compare(problems[0].out)):
            raise WrongResult(f"{job} is wrong, so it was not timed.\n{comparison}")
    del expectation

    baselines = {"cublas_seconds": cublas_call(problems)}
    if first.subject.terms.fused_by_cublas:
        baselines["eager_seconds"] = cublas_call(problems, eager=True)
    replays = [timer.Replay.of(call) for call in (*calls, *baselines.values())]
    modes: dict[str, Callable[..., list[timer.Samples]]]
    modes = {"burst": partial(timer.burst, rounds=first.rounds)}
    if first.sustained and first.shape.flops >= LARGE_FLOPS:
        modes["sustained"] = timer.sustained
    results: list[Samples] = [{"layout": _layout(layout)} for _ in jobs]
    for mode, measure in modes.items():
        samples = measure(replays, lambda fraction: progress(fraction / len(modes)))
        theirs = dict(zip(baselines, samples[len(calls) :], strict=True))
        for result, seconds in zip(results, samples, strict=False):
            result[mode] = {"seconds": seconds, **theirs}
    return results


def _layout(needs: Requirements) -> str:
    return LAYOUTS[layout_name(needs.transposed_a, needs.transposed_b)]


def _kernel_call(subject: Subject, problems: list[Problem]) -> timer.Call:
    return lambda index: subject.run(problems[index % len(problems)])
