"""Runs a call on its tensors' memory. One that is like an earlier one is not planned again.

Planning takes the host longer than a small GEMM takes the GPU. But a plan depends on tensors only
through their shapes, strides and alignment, so it is made on stand-ins that have nothing else. That
also means that a call which is refused has allocated nothing.
"""

from collections.abc import Callable, Hashable
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from gemm_lessons.backends import timer
from gemm_lessons.backends.simulator.device import SMS
from gemm_lessons.dispatch import planning, tuning
from gemm_lessons.dispatch.cached_plan import CachedPlan
from gemm_lessons.dispatch.call import Call
from gemm_lessons.dispatch.copies import staged
from gemm_lessons.problems.layout import cloned, span
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.untraced import never_compiled

MOST_KEPT = 4096

Value = TypeVar("Value")

_entries: dict[Hashable, "Entry"] = {}


@never_compiled
def run(call: Call) -> Tensor:
    entry = _entries.get(key := (call.key, tuning.is_on(), SMS.get()))
    if entry is None:
        entry = Entry(call)
        kept(_entries, key if call.key and entry.is_final else None, entry)
    elif entry.on_cpu or (entry.written and entry.may_overlap(call.addresses)):
        call.pose()
    if entry.written:  # or autograd would trust what it had saved of them
        increment_version([call.tensors[place] for place in entry.written])
    return entry.plan.run(call.tensors, call.addresses if call.key else _addresses(call.tensors))


def kept(store: dict[Hashable, Value], key: Hashable, value: Value) -> Value:
    """Unless there is no key. A store that is full starts again."""
    if key is not None:
        if len(store) >= MOST_KEPT:
            store.clear()
        store[key] = value
    return value


class Entry:
    """Stand-ins show neither that tensors overlap nor what a CPU's offsets are.

    So where those matter, the call is posed on its own tensors too.
    """

    def __init__(self, call: Call) -> None:
        stand_ins = call.stand_ins()
        problem, gpu, choice = planning.decide(call, stand_ins)
        device, self._spans = call.tensors[0].device, list(map(span, stand_ins))
        self.written, self.on_cpu = call.written(), device.type == "cpu"
        if self.on_cpu or self.written:
            call.pose()

        self.is_final = not tuning.is_put_off(device)
        if tuning.is_on() and self.is_final and not self.on_cpu:
            with torch.cuda.device(device):
                choice = tuning.overruled(choice, gpu, _on_scratch(call, problem, stand_ins))
        elif tuning.is_on():
            choice = tuning.overruled(choice, gpu)
        self.plan = CachedPlan(planning.plan_of(problem, choice, gpu), problem, stand_ins, device)

    def may_overlap(self, addresses: list[int]) -> bool:
        """Tensors that start together, as `c` and `out` may, were checked by the first call."""
        for place in self.written:
            start, end = addresses[place], addresses[place] + self._spans[place]
            for at, size in zip(addresses, self._spans, strict=False):
                if at != start and at < end and start < at + size:
                    return True
        return False


def _on_scratch(
    call: Call, problem: Problem, stand_ins: list[Tensor]
) -> Callable[[Plan], timer.Replay]:
    """Plans are timed on copies of the call's tensors, so that the caller's are not written."""

    @cache
    def sets() -> list[list[Tensor]]:
        count = timer.rotation(sum(map(span, (*call.tensors, problem.result))))
        return [[cloned(x, x.device) for x in call.tensors] for _ in range(count)]

    def replay(plan: Plan) -> timer.Replay:
        contender = CachedPlan(staged(problem, plan), problem, stand_ins, call.tensors[0].device)
        scratch = sets()
        results = {}  # kept, or each would take the last one's place in the L2

        def one_call(index: int) -> None:
            tensors = scratch[place := index % len(scratch)]
            results[place] = contender.run(tensors, _addresses(tensors))

        return timer.Replay.of(one_call)

    return replay


def _addresses(tensors: list[Tensor]) -> list[int]:
    return [each.data_ptr() for each in tensors]
