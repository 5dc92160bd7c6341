"""`pitfall`: one GEMM timed twice, in a way that misleads and in a way that does not."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, Self

import pandas as pd
import torch

from gemm_lessons.backends import timer
from gemm_lessons.backends.timer import Replay
from gemm_lessons.errors import unknown
from gemm_lessons.measure.benchmark import significant
from gemm_lessons.measure.inputs import cublas_call, rotating_problems
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.recordings.job import Job, Origin, obtain_one
from gemm_lessons.recordings.store import Samples

Pair = list[timer.Samples]  # the misleading samples, then the fair ones


def _host_clock(problems: list[Problem], calls: int, wait: bool) -> Pair:
    call = cublas_call(problems)
    fair = timer.burst([Replay.of(call)])
    samples = []
    for _ in range(timer.ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for index in range(calls):
            call(index)
        if wait:
            torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / calls)
    torch.cuda.synchronize()
    return [samples, *fair]


def _hot_l2(problems: list[Problem]) -> Pair:
    hot = Replay.of(cublas_call(problems[:1]), flush=False)
    return timer.burst([hot, Replay.of(cublas_call(problems))])


def _zeros(problems: list[Problem]) -> Pair:
    zeros = [Matmul.of(*map(torch.zeros_like, each.operands)) for each in problems]
    return timer.sustained([Replay.of(cublas_call(zeros)), Replay.of(cublas_call(problems))])


def _power_limit(problems: list[Problem]) -> Pair:
    replays = [Replay.of(cublas_call(problems))]
    return timer.burst(replays) + timer.sustained(replays)


class Experiment(NamedTuple):
    shape: Shape
    ways: tuple[str, str]
    run: Callable[[list[Problem]], Pair]


EXPERIMENTS = {
    "no sync": Experiment(
        Shape(8192, 8192, 8192),
        ("host clock, without waiting", "GPU events"),
        lambda problems: _host_clock(problems, calls=1, wait=False),
    ),
    "launch cost": Experiment(
        Shape(256, 256, 256),
        ("a Python loop, then a wait", "a CUDA graph"),
        lambda problems: _host_clock(problems, calls=100, wait=True),
    ),
    "hot L2": Experiment(
        Shape(16, 4096, 2048), ("the same inputs every time", "rotating inputs"), _hot_l2
    ),
    "zeros": Experiment(
        Shape(8192, 8192, 8192), ("zeros, sustained", "random data, sustained"), _zeros
    ),
    "power limit": Experiment(Shape(8192, 8192, 8192), ("burst", "sustained"), _power_limit),
}


@dataclass(frozen=True)
class PitfallJob(Job):
    METHOD = f"cuBLAS in fp16, timed in two ways. The fair one: {timer.METHOD}"
    SAMPLES = ("misleading", "fair")

    title: str

    def __str__(self) -> str:
        return f"The pitfall {self.title!r}"

    @property
    def name(self) -> str:
        return f"card/pitfall-{self.title.lower().replace(' ', '-')}"

    def fingerprint(self, gpu: Gpu) -> str:
        return "x".join(map(str, EXPERIMENTS[self.title].shape))

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        results = []
        for job in jobs:
            shape, _, run = EXPERIMENTS[job.title]
            pair = run(rotating_problems(shape))
            results.append(dict(zip(cls.SAMPLES, pair, strict=True)))
        return results


@dataclass(frozen=True, repr=False)
class Pitfall:
    shape: Shape
    seconds: dict[str, float]  # by way of timing, the misleading one first
    origin: Origin

    def summary(self) -> pd.DataFrame:
        fair = list(self.seconds.values())[-1]
        return pd.DataFrame(
            {
                "timed with": way,
                "µs": significant(seconds * 1e6),
                "TFLOP/s": significant(self.shape.flops / seconds / 1e12),
                "apparent speed": f"{fair / seconds:.2f}×",
            }
            for way, seconds in self.seconds.items()
        )

    def notes(self) -> list[str]:
        return [f"cuBLAS in fp16 at {self.shape}.", str(self.origin)]

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


def pitfall(name: str) -> Pitfall:
    """Run "no sync", "launch cost", "hot L2", "zeros" or "power limit", or replay it."""
    if name not in EXPERIMENTS:
        raise unknown("pitfall", name, EXPERIMENTS)
    shape, ways, _ = EXPERIMENTS[name]
    result = obtain_one(PitfallJob(name))
    seconds = [median(result.samples[key]) for key in PitfallJob.SAMPLES]
    return Pitfall(shape, dict(zip(ways, seconds, strict=True)), result.origin)
