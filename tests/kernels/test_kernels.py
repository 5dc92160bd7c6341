"""What every named kernel must do."""

import re

import pytest
import torch
from helpers import ACTIVATIONS, assert_correct, exact, integers, normal, one_in, operands
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.kernels import registry
from gemm_lessons.verify.guarded import Guarded


@pytest.mark.slow  # without it, the next test still runs each kernel
def test_check_passes_in_every_dtype(kernel, check_every_dtype):
    for result in check_every_dtype(kernel):
        assert result, result


SHAPES = st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(1, 150))


@pytest.mark.parametrize("forms", [2, pytest.param(12, marks=pytest.mark.slow)])
def test_any_shape_strides_and_epilogue(kernel, device, forms):
    """Each form of the call is another compilation, so several shapes share one."""

    @seed(kernel.name)  # so that each kernel meets other forms
    @settings(max_examples=forms)
    @given(shapes=st.lists(SHAPES, min_size=4, max_size=4, unique=True), data=st.data())
    def holds(shapes, data):
        dtype = data.draw(st.sampled_from(kernel.requirements.dtypes))
        wide = st.sampled_from([dtype, torch.float32])
        c_dtype, bias_dtype, out_dtype = data.draw(st.tuples(st.none() | wide, wide, wide))
        bias_for = data.draw(st.sampled_from([None, "columns", "rows"]))
        alpha = data.draw(st.sampled_from([1, -0.75]))
        activation = data.draw(st.sampled_from(ACTIVATIONS))
        for m, n, k in shapes:
            a, b = operands(kernel, (m, n, k), device, dtype, normal)
            options = {"alpha": alpha, "activation": activation}
            if c_dtype:
                options |= {"beta": 1.5, "c": normal(n, m, c_dtype, device).T}
            if bias_for == "columns":
                options["bias"] = normal(n, 2, bias_dtype, device)[:, 0]
            elif bias_for == "rows":
                options["bias"] = normal(m, 2, bias_dtype, device)[:, :1]
            out = Guarded.output(m, n, out_dtype, device)

            assert kernel(a, b, out=out.view, **options) is out.view
            assert_correct(out.view, a, b, **options)
            assert out.stray_write() is None

    holds()


@pytest.mark.parametrize("shape", [(0, 8, 8), (8, 0, 8), (0, 0, 0)])
def test_empty_result(kernel, device, shape):
    assert kernel(*operands(kernel, shape, device)).shape == shape[:2]


def test_k_of_zero_gives_the_epilogue_of_zero(kernel, device):
    """This epilogue, and that of the test of `out`, compile to the program that `check` ran."""
    a, b = operands(kernel, (5, 12, 0), device)
    c, out = (Guarded.operand(integers(5, 12, a.dtype), device) for _ in range(2))
    assert torch.equal(kernel(a, b, c=c, alpha=3, beta=2, out=out), 2 * c)


def test_c_is_not_read_when_beta_is_zero(kernel, device):
    a, b = operands(kernel, (65, 65, 64), device)
    out = Guarded.output(65, 65, a.dtype, device).view
    kernel(a, b, c=torch.full_like(out, torch.nan), beta=0, out=out)
    assert torch.equal(out, exact(a, b))


@pytest.mark.parametrize("n", one_in(2, [140, 136]))  # `c` is loaded by elements, or by vectors
def test_out_may_be_c(kernel, device, n):
    a, b = operands(kernel, (70, n, 24), device)
    c = Guarded.operand(integers(70, n, a.dtype), device)
    expected = (c - a.double() @ b.double()).to(a.dtype)
    assert torch.equal(kernel(a, b, c=c, alpha=-1, beta=1, out=c), expected)


def test_same_call_gives_same_bits(kernel, device):
    a, b = operands(kernel, (70, 136, 200), device, draw=normal)
    assert torch.equal(kernel(a, b), kernel(a, b))


AWKWARD = {
    "tiny": lambda make: (make(2, 3), make(4, 3).T),
    "odd rows": lambda make: (make(128, 68), make(128, 68).T),
    "offset": lambda make: (make(16, 17)[:, 1:], make(16, 16).T),
    "transposed a": lambda make: (make(24, 16).T, make(24, 8)),
    "row-major b": lambda make: (make(16, 24), make(24, 8)),
    "expanded a": lambda make: (make(1, 24).expand(16, 24), make(8, 24).T),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_layout_is_correct_or_refused_and_the_next_call_works(kernel, device, case):
    a, b = AWKWARD[case](lambda rows, cols: integers(rows, cols, torch.float16, device))
    try:
        assert torch.equal(kernel(a, b), exact(a, b))
    except gl.Unsupported as refusal:
        assert "must" in str(refusal)
        assert "gl.matmul" in str(refusal)
    a, b = operands(kernel, (8, 8, 8), device)
    assert torch.equal(kernel(a, b), exact(a, b))


def test_a_profiler_can_tell_the_kernels_apart():
    for name, each in (registry.KERNELS | registry.OTHERS).items():
        assert re.search(rf"\b{name}_kernel\b", each.source), name
    assert ".entry naive_kernel(" in gl.kernel("naive").ptx
