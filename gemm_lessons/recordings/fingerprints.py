"""Two hashes of what a Plan runs, which say whether a measurement of it still holds."""

import hashlib
from collections.abc import Callable, Iterable

from gemm_lessons import backends
from gemm_lessons.runtime.plan import Copy, Launch, launch_of


def of_source(plan: Iterable[Launch | Copy]) -> str:
    """Of the code without its comments, and the launch geometry. It needs no compiler."""
    return _hash(plan, lambda launch: [file.tokens() for file in launch.program.files])


def of_machine_code(plan: Iterable[Launch | Copy]) -> str:
    """Of what this machine's compilers make of that code, which no name affects."""
    return _hash(plan, backends.machine_code_of)


def _hash(plan: Iterable[Launch | Copy], code: Callable[[Launch], object]) -> str:
    steps = [(code(step), step.geometry) if step else "copy" for step in map(launch_of, plan)]
    return hashlib.sha256(repr(steps).encode()).hexdigest()[:16] if steps else ""
