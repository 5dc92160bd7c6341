"""The package works however the process around it is set up."""

import os
import subprocess
import sys
import textwrap

import pytest
import torch
from calls import CASES
from helpers import exact, integers

import gemm_lessons as gl
from gemm_lessons.runtime.child import child_environment
from gemm_lessons.runtime.tools import TRITON

needs_triton = pytest.mark.skipif(TRITON.absence is not None, reason=str(TRITON.absence))

START = """
import torch
import gemm_lessons as gl

tiled = gl.kernel("triton_tiled")
device = "cuda" if torch.cuda.is_available() else "cpu"

def is_right(kernel, value, device=device):
    x = torch.full((16, 16), value, dtype=torch.bfloat16, device=device)
    return kernel(x, x.T).unique().tolist() == [16 * value * value]
"""


def run_apart(code, first="", **environment):
    program = "\n".join(map(textwrap.dedent, (first, START, code)))
    run = subprocess.run(
        [sys.executable, "-c", program],
        env=child_environment() | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr


@needs_triton
def test_forked_processes_get_their_own_results():
    run_apart("""
        import multiprocessing, os, sys

        def work(value):
            return is_right(tiled, value, "cpu") and is_right(gl.matmul, value, "cpu")

        assert work(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert all(pool.map(work, range(2, 12), chunksize=1))
        if os.fork() == 0:
            sys.exit()  # which runs the parent's atexit functions
        os.wait()
        assert work(3)
    """)


@needs_triton
def test_with_tritons_interpreter_switched_on():
    code = """
        assert is_right(tiled, 3) and gl.check(tiled, 16) and "mma" in tiled.ptx
        assert gl.bench(tiled).table()["replayed"].all()
        assert gl.figures.resources([tiled])
    """
    run_apart(code, TRITON_INTERPRET="1")


@needs_triton
def test_with_no_home_to_write_in():
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "GEMM_LESSONS_CACHE"), os.devnull)
    run_apart(
        'assert is_right(tiled, 3) and "mma" in tiled.ptx', TRITON_CACHE_DIR=os.devnull, **nowhere
    )


def test_with_no_folder_at_all_to_write_in():
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), os.devnull)
    code = """
        assert is_right(gl.matmul, 3) and gl.check("naive", 16)
        assert "FFMA" in gl.kernel("naive").sass
    """
    first = f"import tempfile; tempfile.tempdir = {os.devnull!r}"
    run_apart(code, first, GEMM_LESSONS_CACHE=os.devnull, **nowhere)


DEFAULTS = {
    "float64": (torch.set_default_dtype, torch.float64, torch.float32),
    "bfloat16": (torch.set_default_dtype, torch.bfloat16, torch.float32),
    "another device": (torch.set_default_device, "meta", None),
    "deterministic": (torch.use_deterministic_algorithms, True, False),
}


@pytest.mark.parametrize("name", DEFAULTS)
def test_with_torchs_defaults_changed(device, name):
    change, new, old = DEFAULTS[name]
    calls = [(CASES[x], CASES[x].tensors(device)) for x in ("a batch", "conv2d", "int4 weights")]
    x, shape = integers(16, 32), (35, 79, 19)

    def tools():
        checks = [gl.check(each, shape, simulate=True) for each in ("swizzled", "fp8")]
        assert all(checks)
        return repr(checks), gl.figures.diagram("metadata").body

    before = tools()
    change(new)
    try:
        results = [case.ours(*tensors) for case, tensors in calls]
        traced = gl.trace("swizzled", x, x.T)
        assert tools() == before
    finally:
        change(old)
    assert torch.equal(traced.result, exact(x, x.T))
    for result, (case, tensors) in zip(results, calls, strict=True):
        assert torch.equal(result, case.expected(tensors).to(result.dtype))
