"""Runs a launch on the CPU, in Triton's interpreter.

That takes over the whole of Triton from the moment of its import, so it lives in a process of its
own. It does bf16 arithmetic wrongly and silently, so it is given fp32 copies, which are exact.
"""

import atexit
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from gemm_lessons.backends.triton.worker import View, mapped
from gemm_lessons.errors import KernelFault
from gemm_lessons.problems.layout import span
from gemm_lessons.runtime.child import child_environment
from gemm_lessons.runtime.plan import TritonLaunch
from gemm_lessons.runtime.tools import TRITON

_CHILD = "from gemm_lessons.backends.triton.worker import serve; serve()"
_turn = threading.Lock()


def launch(step: TritonLaunch) -> None:
    TRITON.require()
    memories: list[Tensor] = []

    def view_of(tensor: Tensor) -> View:
        memories.append(tensor.detach().as_strided((span(tensor) // tensor.itemsize,), (1,)))
        return View(len(memories) - 1, tensor.shape, tensor.stride())

    step = replace(step, arguments=mapped(step.arguments, Tensor, view_of))
    before = [(x.float() if x.dtype == torch.bfloat16 else x).numpy().copy() for x in memories]
    for memory, old, new in zip(memories, before, _ask(step, before), strict=True):
        bits = f"u{old.itemsize}"
        if (written := torch.from_numpy(old.view(bits) != new.view(bits))).any():
            memory[written] = torch.from_numpy(new)[written].to(memory.dtype)


def _ask(step: TritonLaunch, memories: list[np.ndarray]) -> list[np.ndarray]:
    with _turn:
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((step, memories), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except BaseException as error:  # an interrupt too, or the next call would get this answer
            _stop(child)
            _child.cache_clear()
            if isinstance(error, EOFError | OSError):
                raise KernelFault("Triton's interpreter crashed.", "crash") from error
            raise
    if isinstance(answer, Exception):
        raise answer
    return answer


@cache
def _child() -> subprocess.Popen[bytes]:
    environment = child_environment() | {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}
    child = subprocess.Popen(
        [sys.executable, "-c", _CHILD],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    )
    atexit.register(_stop, child)
    return child


def _stop(child: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), child:  # which closes its pipes, and waits for it
        child.kill()
