"""`trace`: what does each line of this kernel ask of memory?"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from gemm_lessons import backends
from gemm_lessons.backends.simulator.recorder import Event, Recorder
from gemm_lessons.dispatch import planning
from gemm_lessons.dispatch.entry import call_of
from gemm_lessons.errors import require, unknown
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.problems.layout import cloned
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import Launch, launches
from gemm_lessons.runtime.untraced import untraced
from gemm_lessons.verify.merging import keeps_shared_accesses
from gemm_lessons.verify.subject import Subject, SubjectLike

CPU = torch.device("cpu")
SOURCE_WIDTH = 34  # characters of a line that a table shows
COUNTS = ("requests", "sectors", "wavefronts", "conflicts")
KINDS = (
    *(
        f"{space} {verb}"
        for space in ("global", "shared", "cluster", "local")
        for verb in ("load", "store", "atomic")
    ),
    *("cp.async", "ldmatrix", "stmatrix"),
)


@dataclass(frozen=True, repr=False)
class Trace:
    label: str
    problem: Problem
    launch: Launch
    accesses: dict[tuple[int, str], Counter[str]]  # by line and kind, over the whole grid
    instructions: Counter[int]  # of PTX, by line, once for each warp that runs it
    events: tuple[Event, ...]  # of one block, in order
    truncated: bool  # whether that block had more events than these

    @property
    def result(self) -> Tensor:
        return self.problem.result

    def total(self, count: str, *kinds: str) -> int:
        """All the "requests", "sectors", "wavefronts" or "conflicts" of these kinds, or of any."""
        if count not in COUNTS:
            raise unknown("count", count, COUNTS)
        for kind in set(kinds).difference(KINDS):
            raise unknown("kind of access", kind, KINDS)
        chosen = (each for (_, kind), each in self.accesses.items() if kind in (kinds or KINDS))
        return sum(counts[count] for counts in chosen)

    def table(self) -> pd.DataFrame:
        """The counts as numbers, with a row for each line and kind of access."""
        source = self.launch.program.source
        rows = [
            (line, kind, *(counts[name] for name in COUNTS), source.line(line).strip())
            for (line, kind), counts in sorted(self.accesses.items())
        ]
        return pd.DataFrame(rows, columns=["line", "access", *COUNTS, "source"])

    def summary(self) -> pd.DataFrame:
        """The counts as they are shown, without the columns that do not apply."""
        table = self.table()
        shared, reaches_global = table["wavefronts"] > 0, table["sectors"] > 0
        applies = {"sectors": reaches_global, "wavefronts": shared, "conflicts": shared}
        shown = table[["line", "access"]].assign(requests=table["requests"].map("{:,}".format))
        for name, rows in applies.items():
            if rows.any():
                shown[name] = table[name].map("{:,}".format).where(rows, "")
        each = (table["sectors"] + table["wavefronts"]) / table["requests"]
        shown["per request"] = each.map("{:.3g}".format).where(each > 0, "")
        return shown.assign(source=table["source"].map(_shorten))

    @cached_property
    def ptx_level(self) -> bool:
        """Whether the GPU may count fewer shared loads and stores, because ptxas merges them."""
        if not self.total("requests", "shared load", "shared store"):
            return False
        return not keeps_shared_accesses(compile_program(self.launch.program))

    def notes(self) -> list[str]:
        total = sum(self.instructions.values())
        note = (
            f"{self.label} at {self.problem.shape}, on the simulator: {total:,} PTX instructions."
        )
        merged = "Shared loads and stores are PTX-level counts: the machine code may merge some."
        return [note] + [merged] * self.ptx_level

    def __repr__(self) -> str:
        return "\n".join([self.summary().to_string(index=False), *self.notes()])


@untraced
def trace(kernel: SubjectLike, *operands: Any, block: int = 0, **options: Any) -> Trace:
    """Run `kernel(*operands, **options)` on the simulator, and count its accesses line by line.

    Every lane's addresses are kept for one `block`. CUDA tensors are copied to the CPU first.
    """
    subject = Subject.of(kernel)
    call = call_of(subject.kernel or kernel, operands, options)
    planning.decide(call, call.stand_ins(), CPU)  # which refuses before any copy
    problem = call.pose([x.detach() if x.is_cpu else cloned(x, CPU) for x in call.tensors])
    return _trace(replace(subject, dtype=problem.dtype), problem, block)


def trace_example(subject: Subject, like: Shape, block: int = 0) -> Trace:
    """On made-up tensors, in the kernel's own layout."""
    subject.check_size(shape := subject.like(like))
    return _trace(subject, subject.problem(shape, BOOK_GPU, "cpu"), block)


def _trace(subject: Subject, problem: Problem, block: int) -> Trace:
    gpu = backends.gpu_for(problem.device)
    plan = subject.plan(problem, gpu)
    require(plan, f"A GEMM of {problem.shape} launches nothing. Trace one with a result.")
    launch = launches(plan)[0]
    require(
        type(launch) is Launch,
        f"{subject.label} does not run on the simulator, so it has no trace. Use gl.profile.",
    )
    blocks = math.prod(launch.grid)
    require(block in range(blocks), f"`block` must be 0 to {blocks - 1}, not {block!r}.")

    recorder = Recorder(block)
    backends.run(plan, problem, recorder)
    return Trace(
        subject.label,
        problem,
        launch,
        dict(recorder.accesses),
        recorder.instructions,
        tuple(recorder.events),
        recorder.truncated,
    )


def _shorten(line: str) -> str:
    return line if len(line) <= SOURCE_WIDTH else line[: SOURCE_WIDTH - 1] + "…"
