"""`matmul` takes torch.matmul's shapes, and a batch is one launch."""

import math
from dataclasses import replace

import pytest
import torch
from calls import ep, leaves, upcast
from helpers import assert_correct, gradients, integers, normal, slow_if
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons import backends
from gemm_lessons.dispatch import planning
from gemm_lessons.kernels.grouped import strided_batch
from gemm_lessons.models.gpu import BOOK_GPU, GPUS
from gemm_lessons.problems.folding import folded
from gemm_lessons.runtime.plan import Launch

BATCHED = gl.kernel("batched")


def draw(*shape, dtype=torch.float16, device="cpu", seed=0):
    return integers(1, math.prod(shape), dtype, device, seed).view(shape)


SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((3, 5), (5,)),
    ((2, 3, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 3, 5), (5, 7)),
    ((3, 5), (2, 5, 7)),
    ((2, 1, 5), (2, 5, 1)),
    ((1, 3, 5), (1, 1, 5, 7)),
    ((2, 1, 3, 5), (4, 5, 7)),
    ((0, 3, 5), (0, 5, 7)),
    ((2, 0, 5), (5, 7)),
    ((1, 3, 5), (0, 5, 7)),
    ((2, 3, 0), (2, 0, 7)),
]


@pytest.mark.parametrize("dtype", [slow_if(False, torch.float32), slow_if(True, torch.half)])
@pytest.mark.parametrize(("left", "right"), SHAPES, ids=str)
def test_torchs_shapes_and_their_gradients(device, left, right, dtype):
    operands = leaves([draw(*x, dtype=dtype, device=device) for x in (left, right)])
    wide = leaves(upcast(operands))
    assert torch.equal(gl.matmul(*operands), torch.matmul(*wide).to(dtype))
    found, expected = gradients(gl.matmul, operands), gradients(torch.matmul, wide)
    for got, wanted in zip(found, expected, strict=True):
        assert torch.equal(got, wanted.to(dtype))


@pytest.mark.parametrize(("left", "right"), SHAPES[:8], ids=str)
def test_an_epilogue_has_the_results_shape(device, left, right):
    a, b = (draw(*x, dtype=torch.float32, device=device) for x in (left, right))
    c = draw(*(a @ b).shape, dtype=torch.float32, device=device, seed=1)
    bias = draw(*c.shape[-1:], dtype=torch.float32, device=device)
    expected = a @ b + 2 * c + bias
    assert gl.matmul(a, b, c=c, beta=2, bias=bias, out=c) is c
    assert torch.equal(c, expected)


LAYOUTS = {
    "rows": lambda make, *sides: make(*sides),
    "columns": lambda make, x, y, rows, cols: make(x, y, cols, rows).mT,
    "heads": lambda make, x, y, rows, cols: make(x, rows, y, cols).transpose(1, 2),
    "cropped": lambda make, x, y, rows, cols: make(x, y, rows + 1, cols + 1)[..., 1:, 1:],
    "shared": lambda make, x, y, rows, cols: make(rows, cols).expand(x, y, rows, cols),
}


@settings(max_examples=30)
@given(
    batch=st.tuples(st.integers(1, 2), st.integers(1, 3)),
    shape=st.tuples(*[st.sampled_from([1, 8, 19, 56])] * 3),
    layouts=st.tuples(*[st.sampled_from(list(LAYOUTS))] * 2, st.sampled_from(list(LAYOUTS)[:-1])),
)
def test_any_layout(device, batch, shape, layouts):
    m, n, k = shape
    a, b, out = (
        LAYOUTS[layout](lambda *sides: draw(*sides, device=device), *batch, *size)
        for layout, size in zip(layouts, [(m, k), (k, n), (m, n)], strict=True)
    )
    assert torch.equal(gl.matmul(a, b, out=out), (a.double() @ b.double()).half())


@pytest.mark.parametrize("dtype", [torch.float32, torch.half, torch.bfloat16, torch.int8])
@pytest.mark.parametrize("gpu", GPUS)
def test_a_batch_is_one_launch_on_every_gpu(gpu, dtype):
    a = torch.empty((5, 7, 64, 64), dtype=dtype, device="meta")
    plan = planning.plan(folded(a, a.mT), GPUS[gpu])
    assert [type(step) for step in plan].count(Launch) == 1


def test_dimensions_that_fold_cost_no_copy(device):
    x, w = draw(2, 3, 8, 32, device=device), draw(24, 32, device=device)
    for folds in (x, x[:, :, 0], x[1:], x[..., :1, :]):
        assert gl.explain(gl.matmul, folds, w.T).copies == ()
        assert torch.equal(gl.kernel("swizzled")(folds, w.T), gl.matmul(folds, w.T))
    (copy,) = gl.explain(gl.matmul, x[:, :, 1:], w.T).copies
    assert "the leading dimensions of `a` must fold" in copy
    with pytest.raises(gl.Unsupported, match=r"swizzled cannot take this call: .* must fold"):
        gl.kernel("swizzled")(x[:, :, 1:], w.T)
    with pytest.raises(gl.Unsupported, match=r"not a batch\. Use gl\.matmul"):
        gl.kernel("swizzled")(x, x.mT)


@pytest.mark.parametrize("kernel", [BATCHED, *strided_batch.KERNELS.values()], ids=lambda x: x.name)
def test_check_passes(kernel, request):
    slow, dtypes = request.config.getoption("--slow"), kernel.requirements.dtypes
    for dtype in dtypes if slow else dtypes[:1]:
        assert (result := gl.check(kernel, None if slow else (140, 70, 70, 2), dtype=dtype)), result


@pytest.mark.parametrize("kernel", [BATCHED, strided_batch.KERNELS["batched_swizzled"]])
def test_each_gemm_loads_and_stores_only_its_own_rows(kernel, device):
    """Every tile overhangs into the next one's rows, and the middle one holds NaNs."""
    a, w = draw(3, 5, 72, device=device), draw(3, 8, 72, device=device)
    a[1], w[1] = torch.nan, torch.nan
    by_row, by_gemm, second = a[0, :, :1], w[:, :1, :8], torch.empty_like(a[..., :8])
    z = ep.product() + by_row
    result = kernel(a, w.mT, epilogue=ep.outputs(z * by_gemm, ep.store(z, second)))
    expected = a.double() @ w.mT.double() + by_row
    for got, wanted in ((second, expected), (result, expected * by_gemm)):
        torch.testing.assert_close(got, wanted.half(), rtol=0, atol=0, equal_nan=True)


def test_rows_are_reduced_where_the_batch_folds(device):
    x, w = draw(2, 8, 32, device=device), draw(24, 32, device=device)
    sums = x.new_empty((8, 2), dtype=torch.float32).T
    tree = ep.outputs(ep.product(), ep.row_sum(ep.product(), sums))
    assert torch.equal(gl.matmul(x, w.T, epilogue=tree).float().sum(2), sums)
    with pytest.raises(gl.Unsupported, match="cannot reduce rows"):
        gl.matmul(x, x.mT, epilogue=tree)


@pytest.mark.parametrize("k_tiles", [0, 1, 3, 5])
def test_the_stages_run_on_from_one_gemm_into_the_next(k_tiles):
    a, w = draw(3, 130, 64 * k_tiles), draw(3, 8, 64 * k_tiles)
    with gl.simulated_card(sms=1):
        assert torch.equal(BATCHED(a, w.mT), (a.double() @ w.mT.double()).half())


def test_a_batch_longer_than_a_side_of_the_grid(monkeypatch):
    monkeypatch.setattr(strided_batch, "MAX_GRID", (2**31 - 1, 2, 2**16 - 1))
    a = draw(5, 4, 4, dtype=torch.float32)
    (launch,) = planning.plan(problem := folded(a, a), replace(BOOK_GPU, sms=4))
    backends.run((launch,), problem)
    assert launch.grid == (1, 2, 3)
    assert torch.equal(problem.result, a @ a)


@pytest.mark.gpu("huge sizes")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(70001, 8, 8, 16), (7, 1000, 520, 328), (300, 1, 264, 128)])
def test_large_batches(shape, dtype):
    size, m, n, k = shape
    a, b = (normal(size * x, y, dtype, "cuda").view(size, x, y) for x, y in ((m, k), (k, n)))
    assert_correct(gl.matmul(a, b), a, b)


def test_compare_takes_batches(device):
    a, b = draw(2, 1, 3, 5, device=device), draw(4, 5, 7, device=device)
    assert_correct(result := (a.double() @ b.double()).half(), a, b)
    assert not gl.compare(result.flip(1), a, b)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"b": torch.ones(3, 6, 8)}, "batch dimensions do not broadcast"),
        ({"b": torch.ones(2, 8, 6)}, r"pass b\.mT"),
        ({"a": torch.ones(())}, "`a` is a scalar"),
        ({"bias": torch.ones(2)}, r"`bias` has shape \(2,\)"),
        ({"out": torch.ones(8, 8)}, r"Give it shape \(2, 4, 8\)"),
        ({"out": torch.ones(4, 8).expand(2, 4, 8)}, "share memory with each other"),
        ({"a": torch.ones(6).expand(2**16, 1, 2**16, 6)}, "The whole batch has more than"),
    ],
)
def test_wrong_arguments(changes, said):
    with pytest.raises(gl.Unsupported, match=said):
        gl.matmul(**{"a": torch.ones(2, 4, 6), "b": torch.ones(2, 6, 8)} | changes)
