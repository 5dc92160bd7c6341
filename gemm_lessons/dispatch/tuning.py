"""Autotuning: time a few kernels on this GPU, and remember which was fastest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from statistics import median

import torch

from gemm_lessons.backends import timer
from gemm_lessons.dispatch import planning, tuning_file
from gemm_lessons.dispatch.choice import Choice
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.dtypes import dtype_name
from gemm_lessons.problems.layout import layout_name
from gemm_lessons.runtime.plan import Plan

CONTENDERS = 8
ROUNDS = 5

_blocks: list[None] = []  # one for each open `with`, in any thread: autograd runs in its own


@contextmanager
def autotune() -> Iterator[None]:
    """Inside this block, each operation runs the kernel that was measured fastest on this GPU.

    The first call on a new problem takes some seconds to time the candidates, on scratch tensors.
    The winner is stored, for later calls and later programs.
    """
    _blocks.append(None)
    try:
        yield
    finally:
        _blocks.pop()


def is_on() -> bool:
    return bool(_blocks)


def is_put_off(device: torch.device) -> bool:
    """Whether a call would be tuned, but for the capture that it is in."""
    if not is_on() or device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()


def overruled(
    choice: Choice, gpu: Gpu, replay: Callable[[Plan], timer.Replay] | None = None
) -> Choice:
    """With each part's stored winner. Given a way to time a Plan, it finds any that is missing."""
    choice = replace(choice, then=choice.then and overruled(choice.then, gpu, replay))
    if not choice.rivals or not choice.problem.out.numel():
        return choice
    winner = tuning_file.load(gpu.name, key_of(choice))
    if winner is None and replay:
        winner = _fastest(choice, gpu, replay)
    return replace(choice, kernel=winner, tuned=True) if winner else choice


def key_of(choice: Choice) -> str:
    problem, needs = choice.problem, choice.kernel.requirements
    layout = layout_name(*map(needs.by_columns, "ab", cycle(problem.matrices)))
    types = f"{dtype_name(problem.dtype)} to {dtype_name(problem.out.dtype)}"
    nodes = " ".join(node.op for node in problem.epilogue.nodes())
    key = f"{'x'.join(map(str, problem.shape))}, {layout}, {types}, {nodes}"
    if choice.candidates:  # any of which takes any such call
        return key
    given = *problem.operands, *problem.options.values()  # a config may fit only these scales
    tensors = (f"{dtype_name(x.dtype)} {[*x.shape]}" for x in given if isinstance(x, torch.Tensor))
    return f"{key}, of {', '.join(tensors)}, for {choice.kernel.label}"


def _fastest(choice: Choice, gpu: Gpu, replay: Callable[[Plan], timer.Replay]) -> Kernel:
    kernels = list(dict.fromkeys((choice.kernel, *choice.rivals)))[:CONTENDERS]
    plans = (planning.steps_of(replace(choice, kernel=each), gpu) for each in kernels)
    seconds = list(map(median, timer.burst(list(map(replay, plans)), rounds=ROUNDS)))
    winner = kernels[seconds.index(min(seconds))]
    tuning_file.save(gpu.name, key_of(choice), winner, min(seconds))
    return winner
