"""`gemm-lessons doctor`."""

import tempfile
from collections.abc import Callable
from functools import partial

import torch

from gemm_lessons.errors import CompileError, Unavailable
from gemm_lessons.kernels.registry import kernel, kernel_names
from gemm_lessons.measure.catalog import catalog, defect
from gemm_lessons.measure.subject import Subject
from gemm_lessons.runtime import cache, nvrtc, toolkit
from gemm_lessons.runtime.device import import_cupy, local_card
from gemm_lessons.runtime.tools import CUTLASS, NVCC, TRITON, Tool


def doctor() -> bool:
    """Print a line for each piece. Only a piece that no kernel can do without is a failure."""
    has_gpu = torch.cuda.is_available()
    pieces: list[tuple[str, Callable[[], str], bool]] = [
        ("compiler", _compiler, True),
        ("CuPy", lambda: import_cupy().__version__, has_gpu),
        ("GPU", _gpu, False),
        (
            "nvdisasm",
            lambda: _program("nvdisasm", f"SASS cannot be shown. {toolkit.INSTALL}"),
            False,
        ),
        ("ncu", lambda: _program("ncu", "Profiles are replayed. Install Nsight Compute."), False),
        *((tool.name, partial(_tool, tool), False) for tool in (TRITON, CUTLASS, NVCC)),
        ("cache", _cache, False),
        ("recordings", _recordings, False),
    ]
    healthy = True
    for name, examine, essential in pieces:
        try:
            status, finding = "ok", examine()
        except (Unavailable, CompileError) as error:
            status, finding = "FAIL" if essential else "note", str(error)
            healthy &= not essential
        print(f"{status:6}{name:12}{finding}")
    return healthy


def _compiler() -> str:
    major, minor = nvrtc.version()
    registers = kernel("naive").resources.registers
    return f"NVRTC {major}.{minor} compiles naive.cu, to {registers} registers"


def _gpu() -> str:
    card = local_card()
    if card is None:
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU only"
        raise Unavailable(
            f"torch {torch.__version__}, built for {build}, finds none. Timings are replayed."
        )
    native = [name for name in kernel_names() if Subject.of(name).obstacle() is None]
    return f"{card.name} ({card.architecture}, {card.sms} SMs) runs {', '.join(native)}"


def _program(name: str, consequence: str) -> str:
    if path := toolkit.find_program(name):
        return path
    raise Unavailable(f"Not found. {consequence}")


def _tool(tool: Tool) -> str:
    if tool.absence:
        raise Unavailable(f"{tool.absence}. Only part 6 needs it.")
    return str(tool.require())


def _cache() -> str:
    try:
        cache.directory().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache.directory()).close()
    except OSError as error:
        raise Unavailable(
            f"{cache.directory()} cannot be written ({error.strerror}), so every process compiles "
            f"anew. Set {cache.VARIABLE} to another folder."
        ) from error
    return str(cache.directory())


def _recordings() -> str:
    jobs = catalog()
    if defects := sum(defect(job) is not None for job in jobs):
        raise Unavailable(f"{defects} are missing or stale: see `gemm-lessons record --check`.")
    return f"all {len(jobs)} are current"
