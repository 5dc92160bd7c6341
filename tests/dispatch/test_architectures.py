"""Kernels are chosen and refused by what a GPU has, whichever GPU this machine has."""

from dataclasses import replace

import pytest
import torch

import gemm_lessons as gl
from gemm_lessons.backends import binary_of
from gemm_lessons.dispatch.planning import choose, plan
from gemm_lessons.kernels import hopper
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.problems.folding import folded
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.limits import check_launch
from gemm_lessons.runtime.plan import launches

SMALL_GPU = replace(BOOK_GPU, capability=86, shared_per_block=99 * 1024)
PROBLEM = Matmul.of(torch.ones(8, 8).half(), torch.ones(8, 8).half().T)


@pytest.mark.parametrize("capability", [75, 86, 90, 100, 120])
def test_wgmma_only_on_hopper(capability):
    gpu = replace(BOOK_GPU, capability=capability)
    (launch,) = launches(plan(PROBLEM, gpu))
    assert (launch.program.source.name.removesuffix(".cu") in hopper.ORDER) == (capability == 90)
    assert launch.program.architecture == gpu.architecture
    if capability != 90:
        with pytest.raises(gl.Unsupported, match=r"needs compute capability 9\.0, but"):
            gl.kernel("multicast").plan(PROBLEM, gpu)


@pytest.mark.parametrize(("k", "plain", "swapped"), [(512, 2, 32), (8192, 8, 8)])
def test_a_large_result_takes_whole_rows_if_b_can_stay_in_the_l2(k, plain, swapped):
    x = torch.empty((8192, k), dtype=torch.half, device="meta")
    for each in choose(Matmul.of(x, x.T), BOOK_GPU).rivals:
        assert each.config.group == (swapped if each.config.swap else plain)


def test_a_gpu_before_turing_is_refused():
    with pytest.raises(gl.Unsupported, match=r"7\.5 or later"):
        plan(PROBLEM, replace(BOOK_GPU, capability=70))


def test_128_kb_is_refused_on_a_99_kb_gpu():
    (launch,) = launches(plan(PROBLEM, replace(BOOK_GPU, capability=86)))
    hungry = replace(launch, shared_bytes=128 * 1024)
    check_launch(hungry, binary_of(launch), BOOK_GPU)
    with pytest.raises(gl.Unsupported, match="131,072 bytes of shared memory"):
        check_launch(hungry, binary_of(launch), SMALL_GPU)


@pytest.mark.parametrize(
    ("capability", "dtype", "name"),
    [
        (75, torch.float16, "wmma"),
        (75, torch.bfloat16, "prefetched"),
        (86, torch.bfloat16, "swizzled"),
        (120, torch.float16, "swizzled"),
        (90, torch.float32, "prefetched"),
    ],
)
def test_matmul_picks_the_best_that_the_gpu_has(capability, dtype, name):
    gpu, x = replace(BOOK_GPU, capability=capability), torch.ones((2, 8, 8), dtype=dtype)
    assert choose(folded(x, x[0]), gpu).kernel.name == name
    assert choose(folded(x, x), gpu).kernel.name == f"batched_{name}"


def test_what_a_gpu_cannot_run_is_simulated_or_replayed(monkeypatch):
    monkeypatch.setattr("gemm_lessons.verify.subject.local_gpu", lambda: SMALL_GPU)
    result = gl.check("multicast", 8)
    assert result
    assert "the simulator, because multicast needs compute capability 9.0" in repr(result)
    deep = gl.bench(gl.kernel("cp_async").configure(stages=4), dtype="fp16")
    assert "replayed because cp_async(stages=4) needs 144 KB" in repr(deep)
