"""Finds the CUDA toolkit's headers and programs, in pip's wheels or in an installed toolkit."""

import importlib.util
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from gemm_lessons.errors import Unavailable
from gemm_lessons.runtime.extras import cuda_extra, install

# Each release's own come first. nvdisasm has a wheel only for CUDA 13, which reads CUDA 12's code.
CUDA_12 = ("cuda_runtime", "cuda_nvcc", "cuda_cccl")
WHEELS = {"cuda12": (*CUDA_12, "cu13"), "cuda13": ("cu13", *CUDA_12)}


def roots() -> list[Path]:
    """Folders that may hold an include/ or a bin/, with the wheels first."""
    spec = importlib.util.find_spec("nvidia")
    wheels = [
        Path(location, package)
        for location in (spec and spec.submodule_search_locations) or ()
        for package in WHEELS[cuda_extra()]
    ]
    installed = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.getenv(name))]
    if nvcc := shutil.which("nvcc"):
        installed.append(Path(nvcc).resolve().parents[1])
    return [*wheels, *installed, Path("/usr/local/cuda")]


@cache
def include_directories() -> tuple[Path, ...]:
    candidates = (root / folder for root in roots() for folder in ("include", "include/cccl"))
    found = tuple(dict.fromkeys(path for path in candidates if os.access(path, os.R_OK)))
    if not any((path / "cuda_fp16.h").exists() for path in found):
        raise Unavailable(f"The CUDA headers were not found. Set CUDA_HOME, or run: {install()}")
    return found


def find_program(name: str) -> str | None:
    folders = os.pathsep.join(str(root / "bin") for root in roots())
    return shutil.which(name) or shutil.which(name, path=folders)


@cache
def disassemble(cubin: bytes) -> str:
    """SASS: the machine code that the GPU really runs."""
    nvdisasm = find_program("nvdisasm")
    if nvdisasm is None:
        raise Unavailable(f"Showing SASS needs nvdisasm. Run: {install()}")
    with os.fdopen(os.memfd_create("kernel.cubin"), "wb", buffering=0) as file:
        file.write(cubin)
        command = [nvdisasm, "--print-code", f"/proc/self/fd/{file.fileno()}"]
        return subprocess.check_output(command, text=True, pass_fds=[file.fileno()])
