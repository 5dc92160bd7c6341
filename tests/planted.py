"""Kernels with a bug planted in them. Its line is marked "here", and its rival's "there"."""

import pytest
from helpers import operands

import gemm_lessons as gl


def with_body(*lines):
    """The coalesced kernel, in blocks of two warps, doing something else first."""
    prelude = [
        "__shared__ float storage[64]; volatile float* shared = storage; float* tile = storage;",
        "const int me = threadIdx.y * BLOCK + threadIdx.x;",
        "float sum = 0.0f;",
    ]
    return (
        gl.kernel("coalesced").configure(block=8).edit(prelude[-1], "\n".join([*prelude, *lines]))
    )


def assert_caught(kernel, kind, message, shape=(8, 8, 8)):
    with pytest.raises(gl.KernelFault, match=message) as caught:
        kernel(*operands(kernel, shape, "cpu"))
    fault, lines = caught.value, kernel.source.splitlines()
    assert fault.kind == kind
    assert "// here" in lines[fault.lines[0] - 1], fault
    rivals = [number for number, line in enumerate(lines, 1) if "// there" in line]
    assert set(rivals) <= set(fault.lines), fault
    assert lines[fault.lines[0] - 1].strip() in str(fault)
    assert "of block" in str(fault)


def marked(kernel, here, there=None):
    """The same, with marks after these pieces of its source."""
    for text, mark in ((here, "here"), (there, "there")):
        kernel = kernel.edit(text, f"{text} // {mark}") if text else kernel
    return kernel
