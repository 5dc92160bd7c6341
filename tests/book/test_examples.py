"""The programs that the CUTLASS chapter lists do what it says that they do."""

import subprocess
import sys

import pytest
import torch
from helpers import exact, integers

from gemm_lessons.backends import simulator
from gemm_lessons.runtime.binary import Binary
from gemm_lessons.runtime.child import child_environment
from gemm_lessons.runtime.plan import Launch
from gemm_lessons.runtime.program import File, Program
from gemm_lessons.runtime.tools import CUTLASS, NVCC


def printed_by(example, folder):
    command = [sys.executable, "-m", f"gemm_lessons.examples.{example}"]
    return subprocess.check_output(command, cwd=folder, env=child_environment(), text=True)


@pytest.mark.slow
def test_the_python_interface_writes_the_same_parts(tmp_path):
    if absence := CUTLASS.absence or NVCC.absence:
        pytest.skip(absence)
    written = "".join(printed_by("cutlass_python", tmp_path).split())
    assert written.count("CollectiveBuilder<") == 2
    assert "cute::Shape<cute::_128,cute::_256,cute::_64>,cute::Shape<cute::_2," in written
    assert "KernelTmaWarpSpecializedCooperative" in written


def test_the_dsls_ptx_is_exact_on_the_simulator(tmp_path, monkeypatch):
    pytest.importorskip("cutlass", reason="needs the extra cute-dsl")
    binary = Binary(printed_by("cute_dsl", tmp_path), b"", "255 registers")
    monkeypatch.setattr(simulator, "compile_program", lambda program: binary)
    a, w, out = integers(256, 320), integers(384, 320), torch.full((256, 384), torch.nan).half()
    program = Program(File("cute_dsl.py", ""), (), "sm_90a")
    simulator.launch(Launch(program, (2, 3), (128,), ((a,), (w,), (out,)), 96 * 1024), {})
    assert torch.equal(out, exact(a, w.T))
