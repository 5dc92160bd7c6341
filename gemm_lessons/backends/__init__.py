"""Runs a Plan where its tensors are: on their GPU, or for CPU tensors on the simulator."""

import torch

from gemm_lessons.backends import gpu, simulator
from gemm_lessons.backends.simulator.card import check_size, current_card
from gemm_lessons.backends.simulator.recorder import Recorder
from gemm_lessons.errors import Unsupported
from gemm_lessons.models.card import Card
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import AnyShape
from gemm_lessons.runtime.device import gpu_card
from gemm_lessons.runtime.plan import Copy, Plan, launch_of


def card_for(shape: AnyShape, device: torch.device) -> Card:
    """The card that would run a problem of this shape. Refuses if none would."""
    if device.type == "cuda":
        return gpu_card(device.index)
    if device.type == "cpu":
        for product in shape.products:
            check_size(product)
        return current_card()
    raise Unsupported(f"Kernels do not run on {device} tensors. Move them with .cuda() or .cpu().")


def run(plan: Plan, problem: Problem, recorder: Recorder | None = None) -> None:
    """`recorder` is given the first launch, which is the kernel's own."""
    for step in plan:
        launch = launch_of(step)
        if launch is None:
            assert isinstance(step, Copy)
            step.run()
        elif problem.device.type == "cuda":
            gpu.launch(launch, problem.device.index)
        elif launch is step:
            simulator.launch(launch, problem.tensors, recorder)
            recorder = None
        else:
            simulator.launch(launch, problem.tensors)
