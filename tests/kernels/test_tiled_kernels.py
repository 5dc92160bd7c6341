"""The configs that the chapters sweep, the pipelines' phases, and the layouts of b."""

import pytest
import torch
from helpers import exact, integers, one_in, operands
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.kernels.registry import matmul_names
from gemm_lessons.verify.guarded import Guarded

SIDES = st.sampled_from([16, 32, 64, 128])


@pytest.mark.parametrize(
    "kernel", [gl.kernel(n) for n in ("cp_async", "mma", "swizzled")], ids=repr
)
@pytest.mark.parametrize("stages", [2, 3])
def test_every_phase_of_the_circular_buffer(kernel, device, stages):
    configured = kernel.configure(stages=stages, block_k=32)
    for tiles in range(1, 2 * stages + 2):
        a, b = operands(kernel, (24, 136, 32 * tiles), device)
        assert torch.equal(configured(a, b), exact(a, b))


@pytest.mark.parametrize("kernel", [gl.kernel("mma"), gl.kernel("swizzled")], ids=repr)
@pytest.mark.parametrize("shape", [(128, 256, 192), (35, 79, 19), (1, 1, 1), (9, 1, 70)])
def test_row_major_b(kernel, device, shape):
    m, n, k = shape
    a, b = (Guarded.operand(integers(*size), device) for size in [(m, k), (k, n)])
    out = Guarded.output(m, n, a.dtype, device).view
    assert torch.equal(kernel(a, b, out=out), exact(a, b))


@pytest.mark.parametrize("block_k", [32, 64])
@pytest.mark.parametrize("transposed", [True, False])
def test_swizzled_has_no_bank_conflicts(block_k, transposed):
    a = integers(128, 128)
    trace = gl.trace(gl.kernel("swizzled").configure(block_k=block_k), a, a.T if transposed else a)
    assert trace.total("wavefronts", "ldmatrix") > 0
    assert trace.total("conflicts") == 0


@pytest.mark.parametrize("name", one_in(3, matmul_names()[3 : matmul_names().index("wgmma_tma")]))
@settings.get_profile("compiling")
@given(data=st.data())
def test_a_config_is_refused_or_correct(name, data):
    kernel = gl.kernel(name)
    changes = {side: data.draw(SIDES) for side in ("block_m", "block_n", "block_k")}
    if hasattr(kernel.config, "thread_m"):
        changes |= {"block_k": data.draw(st.sampled_from([8, 16])), "thread_m": 4, "thread_n": 4}
    if hasattr(kernel.config, "warp_m"):
        sides = [(16, 32), (32, 16)] + [(32, 64), (16, 16)] * kernel.requirements.tensor_cores
        changes["warp_m"], changes["warp_n"] = data.draw(st.sampled_from(sides))
    try:
        result = gl.check(kernel.configure(**changes), (70, 140, 150), simulate=True)
    except gl.Unsupported:
        assume(False)
    assert result, result


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("register_tiled", {"block_m": 96}, "`block_m` must be a power of two"),
        ("register_tiled", {"thread_m": 1, "thread_n": 1}, "16,384 threads"),
        ("warp_tiled", {"warp_m": 64}, "must hold 32 threads"),
        ("prefetched", {"block_k": 32}, "Make `block_k` smaller"),
        ("wmma", {"pad": 4}, "16-byte aligned"),
        ("cp_async", {"stages": 1}, "`stages` must be 2 to 16"),
        ("mma", {"warp_n": 256}, "`warp_n` must be at most `block_n`"),
        ("swizzled", {"block_k": 16}, "`block_k` must be at least 32"),
    ],
)
def test_impossible_config_says_why(name, changes, said):
    with pytest.raises(gl.Unsupported, match=said):
        gl.kernel(name).configure(**changes)
