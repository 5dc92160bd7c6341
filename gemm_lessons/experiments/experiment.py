"""`experiment`: a measurement that settles one question, as a small table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

import pandas as pd
import torch

from gemm_lessons.errors import unknown
from gemm_lessons.experiments import cycles, pipelines, precision
from gemm_lessons.experiments.setup import Setup, Table
from gemm_lessons.measure.benchmark import significant
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.recordings.job import Job, Origin, obtain_one
from gemm_lessons.recordings.store import Samples
from gemm_lessons.runtime.device import NO_GPU, describe_gpu, local_gpu
from gemm_lessons.runtime.plan import Launch

SETUPS = cycles.SETUPS | pipelines.SETUPS | precision.SETUPS


@dataclass(frozen=True)
class ExperimentJob(Job):
    SAMPLES = ("table",)

    experiment: str

    def __str__(self) -> str:
        return f'The experiment "{self.experiment}"'

    @property
    def setup(self) -> Setup:
        return SETUPS[self.experiment]

    @property
    def name(self) -> str:
        return f"experiments/{self.experiment.replace(',', '').replace(' ', '-')}"

    @property
    def method(self) -> str:
        return self.setup.method

    def plan(self, gpu: Gpu) -> Iterable[Launch]:
        return self.setup.launches(gpu)

    def obstacle(self) -> str | None:
        gpu, needed = local_gpu(), self.setup.architectures
        if gpu is None:
            return NO_GPU
        return None if needed.include(gpu.capability) else f"it needs {needed}"

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        return [
            {"table": job.setup.take(describe_gpu(torch.cuda.current_device()))} for job in jobs
        ]


@dataclass(frozen=True, repr=False)
class Experiment:
    setup: Setup
    samples: Table
    origin: Origin

    def table(self) -> pd.DataFrame:
        """The medians, as numbers."""
        samples = pd.DataFrame.from_dict(self.samples, orient="index")
        return samples.map(median).rename_axis(self.setup.heading)

    def summary(self) -> pd.DataFrame:
        return self.table().map(significant).reset_index()

    def notes(self) -> list[str]:
        return [self.setup.method, str(self.origin)]

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


def experiment(name: str) -> Experiment:
    """Run one on this GPU, or replay its recording. An unknown name lists them all."""
    if name not in SETUPS:
        raise unknown("experiment", name, SETUPS)
    result = obtain_one(ExperimentJob(name))
    return Experiment(SETUPS[name], result.samples["table"], result.origin)
