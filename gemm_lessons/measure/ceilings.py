"""`ceilings`: the GPU's facts, and the best rates that can be had from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Self

import pandas as pd
import torch

from gemm_lessons.backends import timer
from gemm_lessons.errors import require
from gemm_lessons.measure.benchmark import significant
from gemm_lessons.measure.inputs import cublas_call, fp32_precision, rotating_problems
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.roofline import Roofline
from gemm_lessons.problems.dtypes import FLOATS, DtypeLike, as_dtype
from gemm_lessons.problems.examples import Form
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.shape import Shape
from gemm_lessons.recordings.job import Job, Origin, obtain_one
from gemm_lessons.recordings.store import Samples
from gemm_lessons.runtime.device import describe_gpu

COPY_BYTES = 2**29
SHAPE = Shape(4096, 4096, 4096)


@dataclass(frozen=True)
class CeilingsJob(Job):
    METHOD = f"A {COPY_BYTES >> 20} MiB device copy, and cuBLAS at {SHAPE}. {timer.METHOD}"
    SAMPLES = ("card", "bytes_per_second", "fp32_flops_per_second", "fp16_flops_per_second")

    def __str__(self) -> str:
        return "The GPU's ceilings"

    @property
    def name(self) -> str:
        return "card/ceilings"

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        source = torch.randn(COPY_BYTES // 4, dtype=torch.float32, device="cuda")
        destination = torch.empty_like(source)
        calls = (
            lambda _: torch.neg(source, out=destination),
            cublas_call(rotating_problems(SHAPE, Form(Matmul, torch.float32))),
            cublas_call(rotating_problems(SHAPE)),
        )
        with fp32_precision():
            copy, fp32, fp16 = timer.burst([timer.Replay.of(call) for call in calls])
        samples = {
            "card": asdict(describe_gpu(torch.cuda.current_device())),
            "bytes_per_second": [2 * COPY_BYTES / seconds for seconds in copy],
            "fp32_flops_per_second": [SHAPE.flops / seconds for seconds in fp32],
            "fp16_flops_per_second": [SHAPE.flops / seconds for seconds in fp16],
        }
        return [samples] * len(jobs)


@dataclass(frozen=True, repr=False)
class Ceilings:
    card: Gpu
    cuda_cores: Roofline
    tensor_cores: Roofline
    origin: Origin

    def roofline(self, dtype: DtypeLike) -> Roofline:
        """The CUDA cores' for fp32, and the Tensor Cores' for the 16-bit types."""
        require(as_dtype(dtype) in FLOATS, "The roofs of 8-bit types are not measured. Use fp16's.")
        return self.cuda_cores if as_dtype(dtype) == torch.float32 else self.tensor_cores

    def summary(self) -> pd.DataFrame:
        gpu, slow, fast = self.card, self.cuda_cores, self.tensor_cores
        rows = {
            "SMs": f"{gpu.sms}",
            "Resident threads per SM": f"{gpu.threads_per_sm:,}",
            "Registers per SM": f"{gpu.registers_per_sm * 4 >> 10} KB",
            "Shared memory per SM": f"{gpu.shared_per_sm >> 10} KB",
            "L2 cache": f"{gpu.l2_bytes / 2**20:g} MB",
            "Memory bandwidth": f"{significant(slow.bytes_per_second / 1e12)} TB/s",
            "fp32 on CUDA cores": f"{significant(slow.flops_per_second / 1e12)} TFLOP/s",
            "fp16 on Tensor Cores": f"{significant(fast.flops_per_second / 1e12)} TFLOP/s",
            "Ridge, fp32": f"{slow.ridge:.0f} FLOP/byte",
            "Ridge, fp16": f"{fast.ridge:.0f} FLOP/byte",
        }
        return pd.DataFrame(rows.items(), columns=["", gpu.name])

    def notes(self) -> list[str]:
        return [str(self.origin)]

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


def ceilings() -> Ceilings:
    """Measure this GPU's memory bandwidth and cuBLAS's rates, or replay their recording."""
    result = obtain_one(CeilingsJob())
    bandwidth, fp32, fp16 = (median(result.samples[key]) for key in CeilingsJob.SAMPLES[1:])
    gpu = Gpu(**result.samples["card"])
    return Ceilings(gpu, Roofline(fp32, bandwidth), Roofline(fp16, bandwidth), result.origin)
