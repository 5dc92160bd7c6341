"""Autotuning: time the cost model's best few on this card, and remember which was fastest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

import torch

from gemm_lessons import backends
from gemm_lessons.backends import timer
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.requirements import ANY_LAYOUT
from gemm_lessons.models.card import Card
from gemm_lessons.ops import tuning_file
from gemm_lessons.ops.choice import choose
from gemm_lessons.problems.dtypes import dtype_name
from gemm_lessons.problems.layout import layout_name
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.tree import PRODUCT, WRITERS

CONTENDERS = 8
ROUNDS = 5

_blocks: list[None] = []  # one for each open `with`, in any thread: autograd runs in its own


@contextmanager
def autotune() -> Iterator[None]:
    """Inside this block, `matmul` runs the kernel that was measured to be fastest on this card.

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


def is_put_off(problem: Matmul) -> bool:
    """Whether this call would be tuned, but for the capture that it is in."""
    return is_on() and problem.device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def stored(problem: Matmul, card: Card) -> Kernel | None:
    return tuning_file.load(card.name, _key(problem))


def fastest(problem: Matmul, card: Card) -> Kernel:
    """The cost model's choice stands where nothing can be timed: in a capture, or on the CPU."""
    choice = choose(problem, card)
    if not choice.candidates or problem.device.type != "cuda":
        return choice.kernel
    if known := stored(problem, card):
        return known
    with torch.cuda.device(problem.device):
        if is_put_off(problem):
            return choice.kernel
        kernels = [each.kernel for each in choice.candidates[:CONTENDERS]]
        seconds = _time(kernels, problem, card)
    best = kernels[seconds.index(min(seconds))]
    tuning_file.save(card.name, _key(problem), best, min(seconds))
    return best


def _key(problem: Matmul) -> str:
    layout = layout_name(
        ANY_LAYOUT.by_columns("a", problem.a), ANY_LAYOUT.by_columns("b", problem.b)
    )
    types = f"{dtype_name(problem.dtype)} to {dtype_name(problem.out.dtype)}"
    nodes = " ".join(node.op for node in problem.epilogue.nodes())
    return f"{'x'.join(map(str, problem.shape))}, {layout}, {types}, {nodes}"


def _time(kernels: Sequence[Kernel], problem: Matmul, card: Card) -> list[float]:
    """Nothing of the caller's is written, so an epilogue with other outputs is left out."""
    epilogue = PRODUCT if problem.epilogue.nodes(*WRITERS) else problem.epilogue
    generator = torch.Generator(problem.device)  # the caller's random numbers stay as they were

    def scratch() -> Matmul:
        matrices = {
            name: ANY_LAYOUT.workspace_for(name, getattr(problem, name)).normal_(
                generator=generator
            )
            for name in (*problem.OPERANDS, "out")
        }
        return replace(problem, **matrices, epilogue=epilogue)

    sets = [scratch() for _ in range(timer.rotation(problem.shape.elements * problem.a.itemsize))]

    def replay(kernel: Kernel) -> timer.Replay:
        return timer.Replay.of(
            lambda i: backends.run(kernel.plan(sets[i % len(sets)], card), problem)
        )

    return list(map(median, timer.burst(list(map(replay, kernels)), rounds=ROUNDS)))
