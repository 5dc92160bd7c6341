"""Runs a launch on the CPU, in Triton's interpreter.

That takes over the whole of Triton from the moment of its import, so it lives in a process of its
own. It does bf16 arithmetic wrongly and silently, so it is given fp32 copies, which are exact.
"""

import atexit
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gemm_lessons.backends.triton.loader import arguments_of, blamed_on, line_of, load, root_cause
from gemm_lessons.errors import CompileError, KernelFault
from gemm_lessons.problems.layout import span
from gemm_lessons.runtime.child import child_environment
from gemm_lessons.runtime.plan import TensorMap, TritonLaunch
from gemm_lessons.runtime.tools import TRITON

_CHILD = "from gemm_lessons.backends.triton.interpreter import serve; serve()"
_turn = threading.Lock()


@dataclass(frozen=True)
class View:
    """A tensor, as it travels."""

    number: int  # of its memory
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def launch(step: TritonLaunch) -> None:
    TRITON.require()
    memories: list[Tensor] = []

    def view_of(tensor: Tensor) -> View:
        memories.append(tensor.detach().as_strided((span(tensor) // tensor.itemsize,), (1,)))
        return View(len(memories) - 1, tensor.shape, tensor.stride())

    step = replace(step, arguments=_mapped(step.arguments, Tensor, view_of))
    before = [(x.float() if x.dtype == torch.bfloat16 else x).numpy().copy() for x in memories]
    for memory, old, new in zip(memories, before, _ask(step, before), strict=True):
        bits = f"u{old.itemsize}"
        if (written := torch.from_numpy(old.view(bits) != new.view(bits))).any():
            memory[written] = torch.from_numpy(new)[written].to(memory.dtype)


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_mapped(each, kind, change) for each in value)
    if isinstance(value, TensorMap):
        return replace(value, matrix=change(value.matrix))
    return change(value) if isinstance(value, kind) else value


def _ask(step: TritonLaunch, memories: list[np.ndarray]) -> list[np.ndarray]:
    with _turn:
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((step, memories), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except BaseException as error:  # an interrupt too, or the next call would get this answer
            child.kill()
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
    pipes: Mapping[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", _CHILD]
    child = subprocess.Popen(command, env=environment, start_new_session=True, **pipes)
    atexit.register(child.kill)
    return child


def serve() -> None:
    """The other process's whole life."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # a kernel may print
    np.seterr(all="ignore")
    extents: list[tuple[int, int]] = []
    _amend_triton(extents)
    while True:
        try:
            step, arrays = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        memories = [torch.from_numpy(each).clone() for each in arrays]
        extents[:] = [(x.data_ptr(), x.data_ptr() + x.nbytes) for x in memories]
        pickle.dump(_run(step, memories), answers)
        answers.flush()


def _run(step: TritonLaunch, memories: list[Tensor]) -> list[np.ndarray] | Exception:
    def tensor_of(view: View) -> Tensor:
        return memories[view.number].as_strided(view.shape, view.strides)

    step = replace(step, arguments=_mapped(step.arguments, View, tensor_of))
    try:
        function = load(step.program).gemm
        with blamed_on(step.program):
            function[step.grid](*arguments_of(step), **step.options)
    except CompileError as error:
        if not isinstance(stray := root_cause(error), _Stray):
            return CompileError(str(error))
        line, source = line_of(stray, step.program), step.program.source
        where = f"at line {line} of {source.name}.\n{line:5} | {source.line(line).strip()}"
        return KernelFault(f"Out of bounds, {where}\n{stray}", "out of bounds", (line,))
    return [memory.numpy() for memory in memories]


class _Stray(Exception):
    pass


def _amend_triton(extents: list[tuple[int, int]]) -> None:
    from triton.runtime import interpreter

    # It would follow any pointer at all.
    def guarded(access: Callable[..., Any], verb: str, mask_at: int) -> Callable[..., Any]:
        def checked(*arguments: Any, **options: Any) -> Any:
            at = arguments[0].data[np.asarray(arguments[mask_at].data, bool)]
            inside = np.any([(at >= start) & (at < end) for start, end in extents], axis=0)
            if not inside.all():
                raise _Stray(f"It {verb} outside every tensor, where its mask is true.")
            return access(*arguments, **options)

        return checked

    builder = interpreter.interpreter_builder
    builder.create_masked_load = guarded(builder.create_masked_load, "reads", 1)
    builder.create_masked_store = guarded(builder.create_masked_store, "writes", 2)

    # Triton 3.6 makes a loop's bound of an array, which NumPy 2.4 no longer allows.
    patch = interpreter._patch_lang_tensor

    def patch_again(tensor: Any, *others: Any) -> None:
        patch(tensor, *others)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    interpreter._patch_lang_tensor = patch_again
