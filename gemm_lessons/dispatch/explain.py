"""`explain`: what would this call run, and why?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gemm_lessons.dispatch import planning, tuning
from gemm_lessons.dispatch.choice import Candidate
from gemm_lessons.dispatch.entry import call_of
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.problems.tree import Node
from gemm_lessons.runtime.plan import Copy
from gemm_lessons.runtime.untraced import untraced


@dataclass(frozen=True, repr=False)
class Explanation:
    kernel: Kernel
    passed_over: tuple[str, ...]  # why each faster kernel was not chosen
    copies: tuple[str, ...]  # the rule behind each copy
    epilogue: Node  # of the last GEMM
    second: Kernel | None = None  # for the second of two GEMMs, if they are not fused
    candidates: tuple[Candidate, ...] = ()  # the cost model's, cheapest first
    tuned: bool = False  # whether autotuning overrules them

    @property
    def fused(self) -> bool:
        """Whether one kernel does it all."""
        return self.second is None

    def __repr__(self) -> str:
        lines = [f"Runs {self.kernel.label}."]
        if self.second:
            lines = ["Runs two GEMMs, unfused:", f"  {self.kernel.label}", f"  {self.second.label}"]
        if self.tuned:
            lines.append("Autotuning measured it to be the fastest on this GPU.")
        elif self.candidates:
            best, *others = self.candidates
            lines.append(f"The cost model expects {best.cost.total:.1f} µs: {best.cut}.")
            lines += [f"Next best, {each.cost.total:.1f} µs: {each.cut}." for each in others[:1]]
        lines += [f"Passed over: {obstacle}." for obstacle in self.passed_over]
        lines += [f"Copies, because {rule}." for rule in self.copies] or ["Copies nothing."]
        return "\n".join(lines)


@untraced
def explain(operation: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Explanation:
    """What `operation(*args, **kwargs)` would run and copy, and why. Nothing is launched.

    `operation` is gl.matmul or one of its kin, or a kernel.
    """
    call = call_of(operation, args, kwargs)
    problem, gpu, choice = planning.decide(call, call.stand_ins())
    choice = tuning.overruled(choice, gpu) if tuning.is_on() else choice
    copies = (step for step in planning.plan_of(problem, choice, gpu) if isinstance(step, Copy))
    return Explanation(
        choice.kernel,
        choice.passed_over,
        tuple(dict.fromkeys(step.reason for step in copies)),
        call.pose().epilogue,
        choice.then.kernel if choice.then else None,
        () if choice.then else choice.candidates,
        choice.tuned,
    )
