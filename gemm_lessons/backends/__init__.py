"""Runs a Plan where its tensors are: on their GPU, or for CPU tensors on the simulator."""

import torch

from gemm_lessons.backends import gpu, library, simulator
from gemm_lessons.backends.simulator.card import check_size, current_card
from gemm_lessons.backends.simulator.recorder import Recorder
from gemm_lessons.backends.triton import compiler, interpreter
from gemm_lessons.errors import Unsupported
from gemm_lessons.models.card import Card
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import AnyShape
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.device import gpu_card
from gemm_lessons.runtime.nvcc import compile_library
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import Copy, HostLaunch, Launch, Plan, TritonLaunch, launch_of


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
            launch_on_gpu(launch, problem.device.index)
        elif isinstance(launch, TritonLaunch):
            interpreter.launch(launch)
        elif isinstance(launch, HostLaunch):
            raise Unsupported(
                f"{launch.program.source.stem} is launched by its own host code, which the "
                "simulator cannot run. Pass CUDA tensors, or use gl.matmul."
            )
        elif launch is step:
            simulator.launch(launch, problem.tensors, recorder)
            recorder = None
        else:
            simulator.launch(launch, problem.tensors)


def launch_on_gpu(launch: Launch, index: int) -> None:
    if isinstance(launch, TritonLaunch):
        compiler.launch(launch, index)
    elif isinstance(launch, HostLaunch):
        library.launch(launch, index)
    else:
        gpu.launch(launch, index)


def binary_of(launch: Launch) -> Binary:
    """What it compiles to. This needs no GPU."""
    if isinstance(launch, TritonLaunch):
        return compiler.compile_ahead(launch)
    if isinstance(launch, HostLaunch):
        return compile_library(launch.program)[0]
    return compile_program(launch.program)


def stand_in(launch: Launch) -> str | None:
    """What runs it on the CPU, if anything can."""
    if isinstance(launch, TritonLaunch):
        return "Triton's interpreter"
    return None if isinstance(launch, HostLaunch) else current_card().name
