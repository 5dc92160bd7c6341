"""What depends on the compiler's version. `make test-toolchains` runs this with two others."""

import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

import gemm_lessons as gl
from gemm_lessons.kernels.registry import own_names
from gemm_lessons.models.gpu import GPUS
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.program import File, Program
from gemm_lessons.verify.subject import Subject

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*own_names(), "cute_ampere"])
def test_a_kernel_compiles_cleanly_and_simulates(name):
    kernel = gl.kernel(name)
    result = gl.check(kernel, [Subject.of(kernel).like(Shape(141, 277, 331))], simulate=True)
    assert result, result
    problem = kernel.sample_problem(kernel.requirements.dtypes[0])
    assert "Performance Loss" not in compile_program(kernel.program(problem, "sm_90a")).log


def test_blackwell_has_its_own_instructions():
    code = 'extern "C" __global__ void fence() { asm("tcgen05.fence::after_thread_sync;"); }'
    program = Program(File("fence.cu", code), (), GPUS["B200"].architecture)
    assert compile_program(program).cubin
    with pytest.raises(gl.CompileError):
        compile_program(replace(program, architecture="sm_100"))


@pytest.mark.slow
def test_cupy_has_a_wheel_for_the_newest_python_that_is_allowed(tmp_path):
    *_, newest = SpecifierSet(PROJECT["requires-python"]).filter(f"3.{x}" for x in range(99))
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--python-version", newest, "-d", tmp_path, "cupy-cuda13x"], check=True)
    assert list(tmp_path.glob("cupy*.whl"))
