"""Experiments on a whole kernel: its pipelines one at a time, and its time by two clocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm_lessons.backends import timer
from gemm_lessons.experiments.microbenchmarks import FOLDER
from gemm_lessons.experiments.setup import Setup, Table
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.kernels.requirements import TENSOR_CORES
from gemm_lessons.kernels.tensor_cores import swizzled
from gemm_lessons.measure.bench import Inputs
from gemm_lessons.measure.inputs import FP16
from gemm_lessons.measure.ncu import read_counters
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.plan import Launch, launches
from gemm_lessons.runtime.program import File
from gemm_lessons.verify.subject import Subject

SHAPES = (Shape(4096, 4096, 4096), Shape(1024, 1024, 8192))  # two blocks on an SM, and one
CUBES = (Shape(256, 256, 256), Shape(1024, 1024, 1024), Shape(4096, 4096, 4096))
DURATION = "gpu__time_duration.sum"  # in nanoseconds


@dataclass(frozen=True)
class Config(swizzled.Config):
    copy_ahead: bool = True
    load_ahead: bool = True
    copies: bool = True
    multiplies: bool = True


SWITCHED = replace(
    swizzled.KERNEL, file=File.read(FOLDER / "pipelines.cu"), requirements=TENSOR_CORES
)
VARIANTS = {
    "both pipelines": Config(),
    "only cp.async's": Config(load_ahead=False),
    "only ldmatrix's": Config(copy_ahead=False),
    "neither": Config(copy_ahead=False, load_ahead=False),
    "both, with no copies": Config(copies=False),
    "the copies alone": Config(multiplies=False),
}
SUBJECTS = [Subject.of(replace(SWITCHED, config=each), "fp16") for each in VARIANTS.values()]


def _launches(subjects: list[Subject], gpu: Gpu) -> Iterator[Launch]:
    return (subject.sample_launch(gpu) for subject in subjects)


def _pipelines(gpu: Gpu) -> Table:
    table: Table = {name: {} for name in VARIANTS}
    for shape in SHAPES:
        inputs = Inputs(shape, FP16)
        replays = [
            inputs.replay(subject, check=config.copies and config.multiplies)
            for subject, config in zip(SUBJECTS, VARIANTS.values(), strict=True)
        ]
        for name, samples in zip(VARIANTS, timer.burst(replays), strict=True):
            table[name][f"{shape}, µs"] = timer.microseconds(samples)
    return table


def _clocks(gpu: Gpu) -> Table:
    subject, inputs = Subject.of("swizzled", "fp16"), [Inputs(shape, FP16) for shape in CUBES]
    timed = timer.burst([each.replay(subject) for each in inputs])
    steps = [launches(subject.plan(each.problems[0], gpu))[0] for each in inputs]
    profiled = [found[DURATION] / 1e3 for found in read_counters(steps, [DURATION])]
    return {
        str(shape): {"our timer, µs": timer.microseconds(samples), "the profiler, µs": [alone]}
        for shape, samples, alone in zip(CUBES, timed, profiled, strict=True)
    }


SETUPS = {
    "pipelines": Setup(
        "swizzled, with",
        "In fp16, in bursts. The last two give wrong results, and the others were checked.",
        lambda gpu: _launches(SUBJECTS, gpu),
        _pipelines,
    ),
    "two clocks": Setup(
        "swizzled at",
        "In fp16: calls in a row in a graph, and one launch under Nsight Compute.",
        lambda gpu: _launches([Subject.of(kernel("swizzled"), "fp16")], gpu),
        _clocks,
    ),
}
