"""Wrong arguments are refused before anything runs, with the argument's name and a remedy."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.problems.dtypes import as_dtype
from gemm_lessons.problems.layout import overlaps_itself
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.shape import as_shapes

A, B = torch.ones(4, 6), torch.ones(6, 8)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"b": torch.ones(8, 6)}, gl.Unsupported, r"`b` needs one row for each.*pass b\.T"),
        ({"b": B.half()}, gl.Unsupported, r"`b` is fp16.*b\.to\(a\.dtype\)"),
        ({"b": B.to("meta")}, gl.Unsupported, r"`b` is on meta.*b\.to\(a\.device\)"),
        ({"a": torch.ones(())}, gl.Unsupported, r"`a` is a scalar"),
        ({"a": A.double()}, gl.Unsupported, r"`a` is torch.float64.*a\.float\(\)"),
        ({"a": np.ones((4, 6))}, TypeError, r"`a` must be a torch tensor.*torch\.as_tensor"),
        ({"a": A.to_sparse()}, gl.Unsupported, r"`a` is torch.sparse_coo.*to_dense"),
        ({"a": A[:1].expand(2**31, 6)}, gl.Unsupported, r"`a` has a side longer.*Split"),
        ({"beta": 1}, gl.Unsupported, r"no `c`"),
        ({"c": torch.ones(8, 4), "beta": 1}, gl.Unsupported, r"`c` has shape.*\(4, 8\)"),
        ({"bias": torch.ones(4)}, gl.Unsupported, r"`bias` has shape.*\(8,\).*\(4, 1\)"),
        ({"bias": torch.ones(8).double()}, gl.Unsupported, r"`bias` is torch.float64"),
        ({"alpha": "2"}, TypeError, r"`alpha` must be a number"),
        ({"activation": "rleu"}, gl.Unsupported, r"Did you mean 'relu'"),
        ({"out_dtype": torch.float16}, gl.Unsupported, r"`out_dtype` is torch.float16"),
        ({"out": torch.ones(4, 9)}, gl.Unsupported, r"`out` has shape"),
        ({"out": torch.ones(1, 8).expand(4, 8)}, gl.Unsupported, r"share memory with each other"),
    ],
)
def test_wrong_argument(changes, error, message):
    with pytest.raises(error, match=message):
        gl.matmul(**{"a": A, "b": B} | changes)


@pytest.mark.parametrize("name", ["a", "b", "c"])
def test_out_may_not_overlap_an_input(name):
    buffer = torch.ones(5, 4)
    arguments = {key: torch.ones(4, 4) for key in "abc"} | {name: buffer[1:]}
    with pytest.raises(gl.Unsupported, match=f"`out` shares memory with `{name}`"):
        gl.matmul(**arguments, beta=1, out=buffer[:4])
    assert (buffer == 1).all()


def test_interleaved_slices_do_not_overlap():
    buffer = torch.ones(4, 14)
    assert Matmul.of(buffer[:, :6], B, out=buffer[:, 6:]).shape == (4, 8, 6)


@settings(max_examples=200)
@given(st.tuples(*[st.integers(0, 6)] * 2), st.tuples(*[st.integers(0, 9)] * 2))
def test_self_overlap_is_exact(size, strides):
    addresses = torch.arange(128).as_strided(size, strides)
    assert overlaps_itself(addresses) == (len(addresses.unique()) < addresses.numel())


def test_int8_is_refused_where_int32_could_overflow():
    a = torch.full((1, 2**17), -128, dtype=torch.int8)
    scaled = partial(gl.scaled_matmul, scale_a=1, scale_b=1, out_dtype=torch.float32)
    for function in (
        gl.matmul,
        gl.kernel("int8"),
        scaled,
        lambda a, b: gl.matmul(a[None], b[None]),
    ):
        with pytest.raises(gl.Unsupported, match=r"past 131,071 .* can overflow\. Split K"):
            function(a, a.T)
    assert Matmul.of(a[:, 1:], a[:, 1:].T).reference().value.item() <= torch.iinfo(torch.int32).max


@pytest.mark.parametrize(
    ("name", "wider", "usual"), [("mixed_input", {"bits": 8}, 256), ("wmma", {"tf32": True}, 64)]
)
def test_a_setting_that_was_asked_for_is_kept(name, wider, usual):
    kernel, small = gl.kernel(name), {"block_n": 64, "block_m": 16, "warp_m": 16}
    assert kernel.configure(**wider).config.block_k == usual // 2
    for asked in (
        kernel.configure(**small, **wider, block_k=usual),
        kernel.configure(**small, **wider).configure(block_k=usual).configure(warp_n=32),
        pickle.loads(pickle.dumps(kernel.configure(**small, block_k=usual))).configure(**wider),
    ):
        assert asked.config.block_k == usual


def test_unknown_names_list_the_near_ones():
    with pytest.raises(gl.Unsupported, match="Did you mean 'coalesced'"):
        gl.kernel("coalesed")
    with pytest.raises(gl.Unsupported, match="Did you mean 'stages'"):
        gl.kernel("multicast").configure(stage=3)


def test_ways_to_write_shapes():
    assert as_shapes((1, 2, 3)) == as_shapes("1x2x3") == as_shapes([(1, 2, 3)]) == [(1, 2, 3)]
    assert as_shapes([4, "5"]) == [(4, 4, 4), (5, 5, 5)]


@pytest.mark.parametrize(
    "text", ["16, 4096, 512", "16 4096 512", "(16,4096,512)", " 16 × 4,096 × 512", "16*4096*512"]
)
def test_ways_to_type_a_shape(text):
    assert as_shapes(text) == [(16, 4096, 512)]


@pytest.mark.parametrize("name", ["fp16", "FP16", "float16", "half", "torch.float16"])
def test_ways_to_type_a_dtype(name):
    assert as_dtype(name) == torch.float16


@pytest.mark.parametrize(
    "shape", ["4x4", "4,096", "1,024,512", "axbxc", (1, 2), (1, 0, 3), -4, 2.5, None]
)
def test_bad_shape(shape):
    with pytest.raises(gl.Unsupported, match="is not a shape"):
        as_shapes(shape)
