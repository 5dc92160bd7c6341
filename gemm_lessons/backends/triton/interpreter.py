"""Runs a launch in Triton's interpreter, which lives in a process of its own.

It does bf16 arithmetic wrongly and silently, so it is given fp32 copies, which are exact.
"""

import torch
from torch import Tensor

from gemm_lessons.backends.simulator import unseen
from gemm_lessons.backends.triton import worker
from gemm_lessons.backends.triton.child import Child
from gemm_lessons.problems.layout import memory_of
from gemm_lessons.runtime.plan import TritonLaunch, mapped
from gemm_lessons.runtime.tools import TRITON

CHILD = Child(interprets=True)


def launch(step: TritonLaunch) -> None:
    TRITON.require()
    unseen.note(unseen.TRITON)
    memories: list[Tensor] = []

    def view_of(tensor: Tensor) -> worker.View:
        memories.append(memory_of(tensor))
        return worker.View(len(memories) - 1, tensor.shape, tensor.stride())

    step = mapped(step, Tensor, view_of)
    before = [
        (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy().copy() for x in memories
    ]
    for memory, old, new in zip(
        memories, before, CHILD.call(worker.run, step, before), strict=True
    ):
        bits = f"u{old.itemsize}"
        if (written := torch.from_numpy(old.view(bits) != new.view(bits))).any():
            memory[written.to(memory.device)] = torch.from_numpy(new)[written].to(memory)
