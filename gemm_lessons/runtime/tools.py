"""The tools that only some kernels and measurements need, and how to get each."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from gemm_lessons.errors import Unavailable
from gemm_lessons.runtime.extras import install
from gemm_lessons.runtime.toolkit import find_program


@dataclass(frozen=True)
class Tool:
    name: str
    locate: Callable[[], Path | None]
    remedy: str

    @property
    def absence(self) -> str | None:
        return None if self.locate() else f"{self.name} is not installed ({self.remedy})"

    def require(self) -> Path:
        if path := self.locate():
            return path
        raise Unavailable(f"{self.absence}.")


@cache
def _triton() -> Path | None:
    try:
        triton = importlib.import_module("triton")
    except (ImportError, OSError):
        return None
    release = tuple(map(int, triton.__version__.split(".")[:2]))
    return Path(*triton.__path__) if release >= (3, 6) else None


def triton_only_interprets() -> bool:
    """Whether TRITON_INTERPRET is set, or was when Triton was imported."""
    if not _triton():
        return False
    import triton

    return triton.knobs.runtime.interpret or not isinstance(
        triton.language.zeros, triton.JITFunction
    )


@cache
def _inside(package: str, folder: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).with_name(folder) if spec and spec.origin else None


def _nvcc() -> Path | None:
    found = find_program("nvcc")
    return Path(found) if found else None


TRITON = Tool(
    "Triton", _triton, f"it takes 3.6 or later: run {install('triton')}, and restart Python"
)
CUTLASS = Tool(
    "CUTLASS",
    partial(_inside, "cutlass_library", "source"),
    f"run {install('cutlass')}, and restart Python",
)
NVMATH = Tool(
    "nvmath-python", partial(_inside, "nvmath", "bindings"), f"run {install()}, and restart Python"
)
NVCC = Tool(
    "nvcc",
    _nvcc,
    "the extra cuda13 brings it; with CUDA 12, install NVIDIA's CUDA toolkit, or run "
    "conda install -c conda-forge cuda-nvcc",
)
