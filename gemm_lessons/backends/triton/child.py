"""Calls a function in another process, where Triton is set up otherwise than in this one.

TRITON_INTERPRET takes over the whole of Triton from the moment of its import. So a process can
interpret kernels or compile them, but never both.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from gemm_lessons.errors import CompileError, KernelFault
from gemm_lessons.runtime.child import child_environment

Answer = TypeVar("Answer")


class Child:
    def __init__(self, interprets: bool) -> None:
        self._environment = {"TRITON_INTERPRET": str(int(interprets)), "CUDA_VISIBLE_DEVICES": ""}
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)
        os.register_at_fork(after_in_child=self._disown)

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((function, arguments), process.stdin)
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            except BaseException as error:  # an interrupt too, or the next call gets this answer
                self.stop()
                if isinstance(error, EOFError | OSError):
                    raise KernelFault("Triton's process crashed.", "crash") from error
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:  # which closes its pipes, and waits for it
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import serve; serve({os.getpid()})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment() | self._environment,
            start_new_session=True,
        )

    def _disown(self) -> None:
        """A forked process that shared the pipes would get another's answers, so it starts its own.

        It closes its ends beneath their buffers, which may hold part of the parent's request.
        """
        if self._process:
            self._process.poll()  # finds that it is no child of this process
            for pipe in (self._process.stdin, self._process.stdout):
                pipe.raw.close()  # type: ignore[union-attr]
        self._process, self._lock = None, threading.Lock()


def _exit_with(parent: int) -> None:
    """A closed pipe would not be noticed in the middle of a kernel."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def serve(parent: int) -> None:
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # a kernel may print
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer = function(*arguments)
        except (CompileError, KernelFault) as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()
