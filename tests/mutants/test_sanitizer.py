"""compute-sanitizer and the simulator agree about the mutants that both can judge."""

import os
import re
import subprocess
import sys

import pytest
import torch

import gemm_lessons as gl
from gemm_lessons.backends import gpu_for
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.child import child_environment
from gemm_lessons.runtime.plan import launches
from gemm_lessons.runtime.toolkit import find_program
from gemm_lessons.verify.subject import Subject
from mutants.catalog import mutants

# None of these can hang. Their tensors have no padding, so that both see the same bounds.
KERNELS = [*gl.kernel_names()[: gl.kernel_names().index("split_k")], "two_gemms_smem"]
SHAPE = Shape(141, 152, 392)
TOOLS = {"synchronization": "racecheck", "guard": "memcheck", "bound": "memcheck"}
# memcheck does not know where one shared array ends and the next begins.
SEEN = {"racecheck": "Race", "memcheck": r"Misaligned|Out of bounds.* of `(a|b|b0|b1|out)`"}

CHILD = """
import sys, torch
from gemm_lessons import backends
backends.launch_on_gpu(torch.load(sys.argv[1], weights_only=False), 0)
torch.cuda.synchronize()
"""


def sample():
    own = [x for x in mutants() if x.host in KERNELS and x.file.name.endswith(".cu")]
    barriers = [x for x in own if re.search(r": __sync\w+\(\);.* => void", str(x))]
    bounds = [x for x in own if x.kind in ("guard", "bound")]
    return barriers + sorted(bounds, key=lambda x: (x.kind != "guard", x.rank))[:30]


def simulated_fault(subject, shape):
    try:
        subject.run(subject.problem(shape, gpu_for(torch.device("cpu")), "cpu"))
    except gl.KernelFault as fault:
        return fault
    return None


@pytest.mark.slow
@pytest.mark.gpu("compute-sanitizer")
@pytest.mark.parametrize("mutant", sample(), ids=str)
def test_they_agree(mutant, tmp_path):
    subject, tool = Subject.of(mutant.kernel(mutant.text)), TOOLS[mutant.kind]
    shape, gpu = subject.like(SHAPE), gpu_for(torch.device("cuda", 0))
    try:
        fault = simulated_fault(subject, shape)
    except gl.CompileError:
        pytest.skip("it does not compile")
    if fault and not re.match(SEEN[tool], str(fault), re.DOTALL):
        pytest.skip(f"{tool} does not look for this kind of fault: {fault.kind}")

    (launch,) = launches(subject.plan(subject.problem(shape, gpu, "cuda"), gpu))
    torch.save(launch, saved := tmp_path / "launch.pt")
    sanitizer = [find_program("compute-sanitizer"), "--tool", tool, "--report-api-errors", "no"]
    report = subprocess.run(
        [*sanitizer, "--print-limit", "2", sys.executable, "-c", CHILD, os.fspath(saved)],
        env=child_environment() | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert "SUMMARY" in report, report
    assert bool(re.search("Race reported|Invalid __", report)) == bool(fault), f"{fault}\n{report}"
