"""`matmul` takes anything that is a GEMM."""

from itertools import product

import pytest
import torch
from helpers import ACTIVATIONS, DTYPES, assert_correct, exact, integers, normal, one_in
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm_lessons as gl

LAYOUTS = {
    "rows": lambda make, rows, cols: make(rows, cols),
    "columns": lambda make, rows, cols: make(cols, rows).T,
    "offset": lambda make, rows, cols: make(rows + 1, cols + 1)[1:, 1:],
    "stepped": lambda make, rows, cols: make(2 * rows, 3 * cols)[::2, ::3],
    "expanded": lambda make, rows, cols: make(1, cols).expand(rows, cols),
}


@settings(max_examples=60)
@given(
    shape=st.tuples(*[st.integers(0, 80)] * 3),
    dtype=st.sampled_from(DTYPES),
    layouts=st.tuples(*[st.sampled_from(list(LAYOUTS))] * 2, st.sampled_from(list(LAYOUTS)[:-1])),
)
def test_any_size_and_layout(device, shape, dtype, layouts):
    m, n, k = shape
    a, b, out = (
        LAYOUTS[layout](lambda rows, cols: integers(rows, cols, dtype, device), *size)
        for layout, size in zip(layouts, [(m, k), (k, n), (m, n)], strict=True)
    )
    assert gl.matmul(a, b, out=out) is out
    assert torch.equal(out, exact(a, b))


@pytest.mark.parametrize("shape", [(2, 4, 3), (128, 128, 68), (1, 1, 1), (1, 9, 70), (70, 1, 9)])
def test_unaligned_fp16(device, shape):
    m, n, k = shape
    a, b = integers(m, k, device=device), integers(k, n, device=device)
    result = gl.matmul(a, b)
    assert result.is_contiguous()
    assert torch.equal(result, exact(a, b))


@pytest.mark.parametrize("case", one_in(3, product(DTYPES, ACTIVATIONS)), ids=str)
def test_whole_epilogue(device, case):
    dtype, activation = case
    a, b, c = (normal(*size, dtype, device) for size in [(35, 19), (19, 79), (35, 79)])
    options = {"c": c, "alpha": 0.7, "beta": -1.2, "bias": b[0], "activation": activation}
    assert_correct(gl.matmul(a, b, **options), a, b, **options)


def test_bias_shape_says_whether_it_is_by_row_or_by_column(device):
    zero = torch.zeros((8, 8), dtype=torch.float16, device=device)
    bias = torch.arange(8, dtype=torch.float16, device=device)
    assert torch.equal(gl.matmul(zero, zero, bias=bias), zero + bias)
    assert torch.equal(gl.matmul(zero, zero, bias=bias[:, None]), zero + bias[:, None])


def test_fp32_output_is_not_rounded_on_the_way(device):
    a = torch.tensor([[256.0, 1.0]], dtype=torch.bfloat16, device=device)
    assert gl.matmul(a, a.T, out_dtype=torch.float32).item() == 65537


def test_fp32_is_not_tf32(device):
    a = torch.full((16, 16), 1 + 2**-20, device=device)
    assert torch.equal(gl.matmul(a, torch.eye(16, device=device)), a)


def test_integer_and_float_scalars_agree(device):
    a, b = integers(9, 7, device=device), integers(7, 5, device=device)
    assert torch.equal(gl.matmul(a, b, alpha=2), gl.matmul(a, b, alpha=2.0))
    assert torch.equal(gl.matmul(a, b, alpha=2), 2 * exact(a, b))


def test_in_place_update_through_a_workspace(device):
    a, b, c = (integers(*size, device=device) for size in [(9, 7), (7, 5), (9, 5)])
    expected = exact(a, b) + c
    assert torch.equal(gl.matmul(a, b, c=c, beta=1, out=c), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_nan_and_infinity_reach_only_their_own_rows(device, dtype):
    a, b = (
        torch.ones((4, 8), dtype=dtype, device=device),
        torch.ones((8, 8), dtype=dtype).to(device),
    )
    a[1, 2], a[2, 3] = torch.nan, torch.inf
    result = gl.matmul(a, b, activation="relu")
    assert result[1].isnan().all()
    assert result[2].isinf().all()
    assert (result[[0, 3]] == 8).all()


def test_parameters_are_accepted(device):
    weight = torch.nn.Parameter(integers(5, 7, device=device))
    x = integers(3, 7, device=device)
    assert torch.equal(gl.matmul(x, weight.T), exact(x, weight.T))


def test_explain_names_the_kernel_and_each_copy(device):
    a, b = integers(8, 16, torch.float32, device), integers(16, 8, torch.float32, device)
    assert gl.explain(gl.matmul, a, b).copies == ()
    explanation = gl.explain(gl.matmul, b.T, a.T)
    assert f"Runs {explanation.kernel.name}" in repr(explanation)
    assert [copy.split(",")[0] for copy in explanation.copies] == [
        "`a` must be row-major",
        "`b` must be row-major",
    ]
