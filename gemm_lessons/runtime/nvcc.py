"""Compiles CUDA that has host code too, which NVRTC cannot, into a shared library."""

import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from gemm_lessons.errors import CompileError
from gemm_lessons.runtime import cache as disk_cache
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.program import Program
from gemm_lessons.runtime.tools import CUTLASS, NVCC

FLAGS = (
    *("-std=c++17", "-O2", "-DNDEBUG", "--expt-relaxed-constexpr"),
    "-DCUTLASS_ENABLE_GDC_FOR_SM90",  # without which its kernels ignore PDL
    *("--shared", "--compiler-options=-fPIC,-fno-gnu-unique"),
    *("--ptxas-options=--verbose", "--keep"),
)
PRODUCTS = {"ptx": "*.ptx", "cubin": "{}*.cubin", "library": "library.so"}


@cache
def compile_library(program: Program) -> tuple[Binary, bytes]:
    """Its device code, and the library. It takes a minute or so, unless it is in the cache."""
    banner = subprocess.check_output([NVCC.require(), "--version"], text=True)
    release = (CUTLASS.require() / "include/cutlass/version.h").read_text(encoding="utf-8")
    inputs = program, FLAGS, re.findall(r"V[\d.]+", banner), release
    files = disk_cache.fetch(inputs, (*PRODUCTS, "log"), lambda: _compile(program))
    return Binary(files["ptx"].decode(), files["cubin"], files["log"].decode()), files["library"]


def _compile(program: Program) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in program.files:
            (folder / file.name).parent.mkdir(exist_ok=True)
            (folder / file.name).write_text(file.text, encoding="utf-8")
        virtual = program.architecture.replace("sm_", "compute_")
        command: list[str | Path] = [
            *(NVCC.require(), *FLAGS, f"-gencode=arch={virtual},code={program.architecture}"),
            *(
                "-I.",
                f"-I{CUTLASS.require() / 'include'}",
                program.source.name,
                "-o",
                PRODUCTS["library"],
            ),
        ]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode:
            raise CompileError(
                f"{program.source.name} does not compile for {program.architecture}:\n{run.stderr}"
            )
        found = {
            kind: next(folder.glob(pattern.format(program.source.stem))).read_bytes()
            for kind, pattern in PRODUCTS.items()
        }
        return found | {"log": run.stderr.encode()}
