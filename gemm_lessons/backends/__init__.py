"""Runs a Plan where its tensors are: on their GPU, or for CPU tensors on the simulator."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from gemm_lessons.backends import cuda, library, simulator
from gemm_lessons.backends.simulator.device import simulated_gpu
from gemm_lessons.backends.simulator.recorder import Recorder
from gemm_lessons.backends.triton import compiler, interpreter
from gemm_lessons.errors import Unsupported
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.checks import check_memory
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime import elf
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.device import describe_gpu
from gemm_lessons.runtime.nvcc import compile_library
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import Copy, HostLaunch, Launch, Plan, TritonLaunch, launch_of
from gemm_lessons.runtime.tools import triton_only_interprets


def gpu_for(device: torch.device) -> Gpu:
    """The GPU that runs the tensors of this device."""
    if device.type == "cuda":
        return describe_gpu(device.index)
    if device.type == "cpu":
        return simulated_gpu()
    raise Unsupported(f"Kernels do not run on {device} tensors. Move them with .cuda() or .cpu().")


def run(plan: Plan, problem: Problem, recorder: Recorder | None = None) -> None:
    """`recorder` is given the first launch, which is the kernel's own."""
    check_memory("out", problem.out)  # under a mode that makes fake tensors, say
    increment_version(problem.written)  # or autograd would trust what it had saved of them
    names = problem.tensors if problem.device.type == "cpu" else {}
    own = next((step for step in plan if isinstance(step, Launch)), None)
    for step in plan:
        run_step(step, problem.device, names, recorder if step is own else None)


def run_step(
    step: Launch | Copy,
    device: torch.device,
    names: Mapping[str, Tensor],  # for the simulator's faults and traces
    recorder: Recorder | None = None,
) -> None:
    launch = launch_of(step)
    if launch is None:
        assert isinstance(step, Copy)
        step.run()
    elif device.type == "cuda":
        launch_on_gpu(launch, device.index)
    elif isinstance(launch, TritonLaunch):
        interpreter.launch(launch)
    elif isinstance(launch, HostLaunch):
        raise Unsupported(
            f"{launch.program.source.stem} is launched by its own host code, which the "
            "simulator cannot run. Pass CUDA tensors, or use gl.matmul."
        )
    else:
        simulator.launch(launch, names, recorder)


def launch_on_gpu(launch: Launch, index: int) -> None:
    if isinstance(launch, TritonLaunch) and triton_only_interprets():
        interpreter.launch(launch)
    elif isinstance(launch, TritonLaunch):
        compiler.launch(launch, index)
    elif isinstance(launch, HostLaunch):
        library.launch(launch, index)
    else:
        cuda.launch(launch, index)


def binary_of(launch: Launch) -> Binary:
    """What it compiles to. This needs no GPU."""
    if isinstance(launch, TritonLaunch):
        return compiler.compile_ahead(launch)
    if isinstance(launch, HostLaunch):
        return compile_library(launch.program)[0]
    return compile_program(launch.program)


def machine_code_of(launch: Launch) -> list[object]:
    """Of every kernel that it may run, and of any host code that launches it."""
    variants = compiler.variants(launch) if isinstance(launch, TritonLaunch) else [launch]
    code: list[object] = [binary_of(each).machine_code for each in variants]
    if isinstance(launch, HostLaunch):
        code += elf.digests(compile_library(launch.program)[1], ".text")
    return code


def stand_in(launch: Launch) -> str | None:
    """What runs it on the CPU, if anything can."""
    if isinstance(launch, TritonLaunch):
        return "Triton's interpreter"
    return None if isinstance(launch, HostLaunch) else simulated_gpu().name
