"""From a problem to its kernels and its Plan, by rules and the cost model alone."""

import torch
from torch import Tensor

from gemm_lessons import backends
from gemm_lessons.backends.simulator.device import check_work
from gemm_lessons.dispatch.call import Call
from gemm_lessons.dispatch.choice import Choice
from gemm_lessons.dispatch.copies import plan_with_copies, staged
from gemm_lessons.dispatch.operation import BY_PROBLEM
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import AnyShape
from gemm_lessons.runtime.plan import Plan


def choose(problem: Problem, gpu: Gpu, named: Kernel | None = None) -> Choice:
    if named is None:
        return BY_PROBLEM[type(problem)].choose(problem, gpu)
    if not isinstance(problem, named.operation):
        raise named.refusal(problem.OBJECTION, "takes such a call")
    for move in (*problem.staging.before, *problem.staging.after):
        if move.name in (*problem.MATRICES, "out"):
            raise named.refusal(move.rule, "copies what a kernel cannot take")
    return Choice(problem, named, named=True)


def steps_of(choice: Choice, gpu: Gpu) -> Plan:
    """Of this part of a call alone."""
    if choice.named:
        return choice.kernel.plan(choice.problem, gpu)
    return plan_with_copies(choice.kernel, choice.problem, gpu)


def plan_of(problem: Problem, choice: Choice, gpu: Gpu) -> Plan:
    steps = steps_of(choice, gpu)
    return staged(problem, steps + steps_of(choice.then, gpu) if choice.then else steps)


def check_size(choice: Choice, asked: AnyShape | None = None) -> None:
    """Refuses a launch that is too large for the simulator, naming the shape that was asked for."""
    check_work(choice.kernel.work(choice.problem), asked or choice.problem.shape)
    if choice.then:
        check_size(choice.then, asked)


def decide(
    call: Call, stand_ins: list[Tensor], device: torch.device | None = None
) -> tuple[Problem, Gpu, Choice]:
    """For the device that its tensors are on, or for this one. Nothing is allocated."""
    problem, device = call.pose(stand_ins), device or call.tensors[0].device
    gpu = backends.gpu_for(device)
    choice = choose(problem, gpu, call.kernel)
    if device.type == "cpu":
        check_size(choice)
    return problem, gpu, choice


def plan(problem: Problem, gpu: Gpu, named: Kernel | None = None) -> Plan:
    return plan_of(problem, choose(problem, gpu, named), gpu)
