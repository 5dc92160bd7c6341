"""`duel`: `matmul` against torch, where more is timed than one kernel."""

import copy
import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, Self

import pandas as pd
import torch
from torch import nn

from gemm_lessons.backends import timer
from gemm_lessons.errors import unknown
from gemm_lessons.experiments import llama
from gemm_lessons.experiments.transformer import Linear, Transformer, our_linear, torch_linear
from gemm_lessons.measure.benchmark import Race, significant
from gemm_lessons.measure.remarks import condensed, provenance
from gemm_lessons.measure.suites import MODELS, Decoder
from gemm_lessons.ops.matmul import matmul
from gemm_lessons.ops.patch import patch
from gemm_lessons.problems.shape import Shape
from gemm_lessons.recordings.job import Origin
from gemm_lessons.recordings.store import Samples
from gemm_lessons.verify.kernel_job import KernelJob, obtain_some
from gemm_lessons.verify.subject import Subject

DTYPE = torch.bfloat16
WIDTH, DEPTH = 1024, 4  # 100 MB of weights, which do not stay in the L2
LLAMAS = {"1B": "Llama 3.2 1B", "8B": "Llama 3 8B"}
LLAMA_TOKENS = (1, 24, 200, 777, 2048)
LLAMA_DEPTH = 3
HOST_CALLS = 200  # too few to fill the driver's queue, so the host never waits for the GPU

Pair = list[timer.Samples]  # ours, then torch's


def host_seconds(*calls: Callable[[], object]) -> list[timer.Samples]:
    """What each costs the host. They take turns."""

    def sample(call: Callable[[], object]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(HOST_CALLS):
            call()
        return float(f"{(time.perf_counter() - start) / HOST_CALLS:.5g}")

    _warm_up, *rounds = [list(map(sample, calls)) for _ in range(1 + timer.ROUNDS)]
    return [list(each) for each in zip(*rounds, strict=True)]


def _host(shape: Shape) -> Pair:
    x, w = (torch.randn((rows, shape.k), dtype=DTYPE, device="cuda") for rows in shape[:2])
    return host_seconds(partial(matmul, x, w.T), partial(torch.mm, x, w.T))


def _model(shape: Shape, training: bool) -> Pair:
    model = Transformer(WIDTH, DEPTH).to("cuda", DTYPE)
    x = torch.randn((shape.m, WIDTH), dtype=DTYPE, device="cuda")

    def step(linear: Linear, _: int) -> None:
        with torch.set_grad_enabled(training):
            result = model(x, linear)
            if training:
                torch.autograd.grad(result, list(model.parameters()), x)

    # A process's first step leaves autograd's nodes in a cycle. They remember this stream, and so
    # would break a capture on another.
    step(our_linear, 0)
    gc.collect()
    return timer.burst([timer.Replay.of(partial(step, f)) for f in (our_linear, torch_linear)])


@torch.no_grad()
def _llama(shape: Shape, sizes: Decoder) -> Pair:
    with torch.device("cuda"):
        layers = nn.ModuleList(llama.Layer(sizes) for _ in range(LLAMA_DEPTH)).to(DTYPE)
        x = torch.randn((shape.m, sizes.width), dtype=DTYPE)
        angles = torch.randn((shape.m, sizes.head_width), dtype=DTYPE)
    cos, sin = angles.cos(), angles.sin()

    def step(model: nn.ModuleList, _: int) -> None:
        reduce(lambda hidden, layer: layer(hidden, cos, sin), model, x)

    models = patch(copy.deepcopy(layers)), layers
    return timer.burst([timer.Replay.of(partial(step, model)) for model in models])


class Event(NamedTuple):
    what: str
    shape: Shape  # of its largest GEMM, whose kernel stands for the rest in the fingerprint
    run: Callable[[Shape], Pair]


def _model_event(what: str, tokens: int, training: bool = False) -> Event:
    shape = Shape(tokens, 4 * WIDTH, WIDTH)
    return Event(f"{what}, {tokens:,} tokens", shape, partial(_model, training=training))


def _llama_event(name: str, tokens: int) -> Event:
    sizes, what = MODELS[name], f"{name}, {tokens:,} token{'s' * (tokens > 1)}"
    return Event(what, Shape(tokens, sizes.mlp_width, sizes.width), partial(_llama, sizes=sizes))


USUAL = {
    "host": Event("the host's time for one call", Shape(256, 256, 256), _host),
    "decode": _model_event("transformer forward", 16),
    "prefill": _model_event("transformer forward", 4096),
    "training": _model_event("transformer forward and backward", 4096, training=True),
}
LLAMA = {
    f"llama-{size}-{tokens}": _llama_event(name, tokens)
    for size, name in LLAMAS.items()
    for tokens in LLAMA_TOKENS
}
EVENTS = USUAL | LLAMA


@dataclass(frozen=True)
class DuelJob(KernelJob):
    KIND = "duel"
    METHOD = (
        f"Host: the wall clock around {HOST_CALLS} warm calls on the same inputs, without waiting "
        f"for the GPU. A model, of width {WIDTH} and depth {DEPTH}, or {LLAMA_DEPTH} layers of a "
        "Llama: the burst method, on one set of inputs."
    )
    SAMPLES = ("seconds", "cublas_seconds")

    event: str = ""

    @classmethod
    def of(cls, event: str) -> Self:
        if event not in EVENTS:
            raise unknown("duel", event, [*USUAL, "llama"])
        return cls(Subject.of(matmul, DTYPE), EVENTS[event].shape, event)

    def __str__(self) -> str:
        return f'The duel "{self.event}"'

    @property
    def name(self) -> str:
        return f"matmul/duel-{self.event}"

    @classmethod
    def take(cls, jobs: Sequence[Self]) -> list[Samples]:
        pairs = (EVENTS[job.event].run(EVENTS[job.event].shape) for job in jobs)
        return [dict(zip(cls.SAMPLES, pair, strict=True)) for pair in pairs]


@dataclass(frozen=True, repr=False)
class Duel:
    races: dict[str, Race]  # by event
    origins: dict[str, Origin]
    missing: tuple[str, ...]

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "in bf16": EVENTS[event].what,
                "gl.matmul µs": significant(race.seconds * 1e6),
                "torch µs": significant(race.cublas_seconds * 1e6),
                "ratio (spread)": str(race),
            }
            for event, race in self.races.items()
        )

    def notes(self) -> list[str]:
        return [*provenance(self.origins.items()), *condensed(self.missing)]

    def __repr__(self) -> str:
        table = [self.summary().to_string(index=False)] if self.races else []
        return "\n".join(table + self.notes())


def duel(*events: str) -> Duel:
    """Time "host", "decode", "prefill" or "training" with `matmul` and with torch; by default, all.

    The last three run a `Transformer` that is 1,024 wide and 4 deep, inside a CUDA graph. "llama"
    is run only if it is named. It patches three layers of Llama models of two sizes, and times them
    on 1 to 2,048 tokens.
    """
    names = (name for event in events or USUAL for name in (LLAMA if event == "llama" else [event]))
    found, missing = obtain_some(list(map(DuelJob.of, dict.fromkeys(names))))
    races = {job.event: Race.of(result.samples) for job, result in found}
    return Duel(races, {job.event: result.origin for job, result in found}, missing)
