"""`bench`: how fast is this kernel, beside cuBLAS in the same run?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import median
from typing import Self

import torch

from gemm_lessons.backends import timer
from gemm_lessons.errors import Unavailable, WrongResult
from gemm_lessons.kernels.requirements import Requirements
from gemm_lessons.measure import cublaslt
from gemm_lessons.measure.benchmark import AUTOTUNED, IN_MODEL, Benchmark, Race, Timing
from gemm_lessons.measure.inputs import baseline_calls, fp32_precision, rotating_problems
from gemm_lessons.problems.dtypes import DtypeLike, dtype_name
from gemm_lessons.problems.examples import Form, Terms
from gemm_lessons.problems.layout import LAYOUTS, layout_name
from gemm_lessons.problems.problem import CUBLAS
from gemm_lessons.problems.shape import AnyShape, Shape, ShapeLike, as_shapes
from gemm_lessons.recordings.store import Samples
from gemm_lessons.runtime.device import describe_gpu
from gemm_lessons.runtime.progress import progress_bar
from gemm_lessons.runtime.tools import NVMATH
from gemm_lessons.verify.compare import Expectation
from gemm_lessons.verify.kernel_job import KernelJob, obtain_some
from gemm_lessons.verify.subject import Subject, SubjectLike, shape_kind

LADDER_SHAPE = Shape(4096, 4096, 4096)
LARGE_FLOPS = 1e11  # from about here on, a GEMM keeps the whole GPU busy
TUNING_ROUNDS = 3


@dataclass(frozen=True)
class BenchJob(KernelJob):
    KIND = "bench"
    METHOD = timer.METHOD
    SAMPLES = ("layout", "burst")

    sustained: bool = True
    rounds: int = timer.ROUNDS
    in_model: bool = False

    @property
    def name(self) -> str | None:
        return super().name and f"{super().name}{'-in-model' * self.in_model}"

    @property
    def method(self) -> str:
        return f"{self.METHOD} {IN_MODEL}" if self.in_model else self.METHOD

    def obstacle(self) -> str | None:
        return super().obstacle() or (NVMATH.absence if self.in_model else None)

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        gpu = describe_gpu(torch.cuda.current_device())
        heats = defaultdict(list)  # jobs that take turns
        for job in jobs:
            needs = job.subject.requirements(gpu)
            inputs = job.shape, job.subject.dtype, job.subject.terms, _layout(needs)
            heats[(inputs, job.sustained, job.rounds, job.in_model), needs.tf32].append(job)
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
    scales: str | None = None,
    layout: str | None = None,
    dependent_launch: bool = True,
    live: bool = True,
    in_model: bool = False,
) -> Benchmark:
    """Time kernels beside cuBLAS, each in its own layout and by default in its own first dtype.

    Large shapes are also timed under sustained load, unless `sustained` is false. What this
    machine cannot run is replayed from a recording, and labelled so.

    `add`, which is "bias" or "c", and `activation` give the GEMM an epilogue. Two GEMMs always
    have biases, and by default ReLU. The baseline is then the most fused call that torch has.
    `scales` is "tensor" or "row" for 8-bit inputs, "block" for fp8, and "group32", "group64" or
    "group128" for int4 weights. Part 7's baselines are named in the result, which says so if
    torch refuses a shape.

    `layout` says whether a and then b are row-major or column-major. "rc" is `x @ w.T`, which is
    BLAS's "TN", and the others are "rr" (TT), "cc" (NN) and "cr" (NT).

    With `dependent_launch` false, no kernel uses programmatic dependent launch (PDL). With `live`
    false, recordings are shown even where there is a GPU.

    Calls are timed back to back, unless `in_model` is true. Each then follows a small kernel of
    torch's, on both sides alike, and the baseline of a plain GEMM is the fastest of `torch.mm` and
    every algorithm that cuBLASLt offers.
    """
    subjects = [
        each.measured(layout, dependent_launch)
        for each in Subject.all_of(kernels, dtype, Terms(add, activation, scales))
    ]
    sizes = as_shapes(shapes, shape_kind(subjects))
    jobs = [
        BenchJob(each, size, sustained, in_model=in_model) for size in sizes for each in subjects
    ]
    found, missing = obtain_some(jobs, live)
    timings = []
    for job, result in found:
        has_long_run = job.sustained and result.samples.get("sustained")
        timings.append(
            Timing(
                label=job.subject.label,
                shape=job.shape,
                dtype=job.subject.dtype,
                terms=job.subject.terms,
                layout=result.samples["layout"],
                dependent_launch=job.subject.dependent_launch,
                burst=_race(result.samples, "burst"),
                sustained=_race(result.samples, "sustained") if has_long_run else None,
                origin=result.origin,
                baselines=tuple(result.samples.get("baselines", ())),
                absence=result.samples.get("absence", ""),
                in_model=in_model,
            )
        )
    return Benchmark(tuple(timings), missing)


def _race(samples: Samples, mode: str) -> Race:
    """Autotuning may pick a loser by chance. If `torch.mm` then beats it, that is the baseline."""
    race = Race.of(samples[mode])
    if AUTOTUNED in samples.get("baselines", ()) and race.eager_seconds < race.cublas_seconds:
        return replace(race, cublas_samples=race.eager_samples)
    return race


class Inputs:
    """Those of one form, which its jobs share, and the baselines that run on them."""

    def __init__(
        self, shape: AnyShape, form: Form, tf32: bool = False, in_model: bool = False
    ) -> None:
        self.problems = rotating_problems(shape, form)
        self._expectations = {
            self.problems[0].out.dtype: Expectation.of(self.problems[0], tf32=tf32)
        }
        self._tf32, self._in_model = tf32, in_model
        self.notes: Samples = {}
        try:
            calls = baseline_calls(self.problems)
        except Unavailable as refusal:
            calls, self.notes = {}, {"absence": str(refusal)}
        baselines = {name: self._captured(call) for name, call in calls.items()}
        if in_model and cublaslt.takes(self.problems[0]):
            default = baselines[CUBLAS]
            baselines = {AUTOTUNED: self._autotuned(default), "torch.mm": default}
        if baselines and CUBLAS not in baselines:
            self.notes["baselines"] = list(baselines)
        self.baselines = list(baselines.values())

    def _captured(self, call: timer.Call) -> timer.Replay:
        return timer.Replay.of(timer.after_torch_kernel(call) if self._in_model else call)

    def _autotuned(self, default: timer.Replay) -> timer.Replay:
        """The winner is found in rounds of its own, so that its luck there is not reported."""
        with cublaslt.algorithms(self.problems, self._tf32) as calls:
            replays = [default, *map(self._captured, calls)]
        seconds = list(map(median, timer.burst(replays, rounds=TUNING_ROUNDS)))
        return replays[seconds.index(min(seconds))]

    def replay(self, subject: Subject, check: bool = True) -> timer.Replay:
        first = self.problems[0]
        out = subject.run_from_poison(first)
        if out.dtype not in self._expectations:  # a reader's function may return fp32
            self._expectations[out.dtype] = Expectation.of(
                first.with_tensors(out=out), tf32=self._tf32
            )
        if check and not (comparison := self._expectations[out.dtype].compare(out)):
            what = f"{subject.label} at {first.shape} in {dtype_name(subject.dtype)}"
            raise WrongResult(f"{what} is wrong, so it was not timed.\n{comparison}")
        results = {}  # kept, so that a function that allocates its own rotates those too

        def call(index: int) -> None:
            index %= len(self.problems)
            results[index] = subject.run(self.problems[index])

        return self._captured(call)


def _run_heat(jobs: Sequence[BenchJob], progress: timer.Progress) -> list[Samples]:
    first, gpu = jobs[0], describe_gpu(torch.cuda.current_device())
    layout = first.subject.requirements(gpu)
    inputs_for = cache(partial(Inputs, first.shape, tf32=layout.tf32, in_model=first.in_model))
    inputs = [inputs_for(job.subject.form(gpu)) for job in jobs]
    ours = [each.replay(job.subject) for job, each in zip(jobs, inputs, strict=True)]
    replays = list(dict.fromkeys([*ours, *(rival for each in inputs for rival in each.baselines)]))

    modes: dict[str, Callable[..., list[timer.Samples]]]
    modes = {"burst": partial(timer.burst, rounds=first.rounds)}
    if first.sustained and first.shape.flops >= LARGE_FLOPS:
        modes["sustained"] = timer.sustained
    results: list[Samples] = [{"layout": _layout(layout), **each.notes} for each in inputs]
    for mode, measure in modes.items():
        taken = measure(replays, lambda fraction: progress(fraction / len(modes)))
        samples = dict(zip(replays, taken, strict=True))
        for result, replay, each in zip(results, ours, inputs, strict=True):
            race = map(samples.get, (replay, *each.baselines))
            result[mode] = dict(zip(Race.KEYS, race, strict=False))
    return results


def _layout(needs: Requirements) -> str:
    return LAYOUTS[layout_name(needs.transposed_a, needs.transposed_b)]
