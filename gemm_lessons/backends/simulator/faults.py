"""A fault as it is detected, and as it is told to the reader."""

from collections.abc import Sequence

from gemm_lessons.backends.simulator.threads import Threads
from gemm_lessons.errors import KernelFault
from gemm_lessons.runtime.program import File


class Fault(Exception):
    """`what` goes on from the name of the thread at fault: "reads byte 8 of ..."."""

    def __init__(
        self, kind: str, thread: int, what: str, other_lines: Sequence[int] = (), line: int = 0
    ) -> None:
        """`line` is for a fault that does not lie in the instruction that is running."""
        self.kind, self.thread, self.what = kind, int(thread), what
        self.line, self.other_lines = line, other_lines

    def report(self, source: File, running: int, threads: Threads) -> KernelFault:
        line = self.line or running
        lines = tuple(dict.fromkeys([line, *self.other_lines]))
        message = [
            f"{_sentence(self.kind)}, at line {line} of {source.name}.",
            *(f"{number:5} | {source.line(number).strip()}" for number in sorted(lines)),
            f"{_sentence(threads.describe(self.thread))} {self.what}",
        ]
        return KernelFault("\n".join(message), self.kind, lines)


def _sentence(words: str) -> str:
    return words[0].upper() + words[1:]
