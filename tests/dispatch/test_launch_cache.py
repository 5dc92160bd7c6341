"""A repeated call hands the driver just what planning it afresh would have."""

import ctypes
import gc
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from calls import ep
from helpers import exact, integers
from torch.multiprocessing.reductions import StorageWeakRef

import gemm_lessons as gl
from gemm_lessons.backends import cuda
from gemm_lessons.dispatch import cached_plan, launch_cache, planning
from gemm_lessons.dispatch.cached_plan import CachedPlan
from gemm_lessons.dispatch.entry import call_of
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.runtime.arguments import TENSOR_MAP_BYTES, pack_arguments
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import launch_of, xyz

STREAM = 7

# For each kind of call: M, N and K, and how many kernels it launches on the book's GPU.
CALLS = {
    "plain": ((64, 72, 80), 1),
    "unaligned": ((35, 79, 19), 3),
    "split-K": ((8, 64, 131072), 2),
}


def arguments(shape, device="cpu", seed=0):
    m, n, k = shape
    a, w, c = (integers(*size, device=device, seed=seed) for size in [(m, k), (n, k), (m, n)])
    return {"a": a, "b": w.T, "c": c, "bias": c[0].clone(), "alpha": 0.5, "beta": 2}


def empty_strided(shape, strides, dtype):
    return torch.empty_strided(shape, strides, dtype=dtype)


def describe(*numbers):
    """Stands in for a tensor map."""
    return repr(numbers).encode().ljust(TENSOR_MAP_BYTES)


@pytest.fixture
def driver(monkeypatch):
    """Launches nothing, and keeps each launch's geometry, stream and arguments."""
    seen, binaries = [], []

    def load(binary, index):
        binaries.append(binary)
        return SimpleNamespace(ptr=len(binaries))

    def launch(config, function, pointers, extra):
        parameters = binaries[int(function) - 1].parameters
        places = (ctypes.c_void_p * len(parameters)).from_address(pointers)
        packed = [ctypes.string_at(at, x.size) for at, x in zip(places, parameters, strict=True)]
        grid = config.gridDimX, config.gridDimY, config.gridDimZ
        seen.append((grid, config.sharedMemBytes, config.numAttrs, int(config.hStream), packed))
        return (cuda.SUCCESS,)

    monkeypatch.setattr(cuda.driver, "cuLaunchKernelEx", launch)
    monkeypatch.setattr(cuda, "_load", load)
    monkeypatch.setattr(cuda, "current_context", lambda index: nullcontext())
    monkeypatch.setattr(cuda, "_tensor_map", lambda index, *numbers: describe(*numbers))
    monkeypatch.setattr(cuda, "describe_gpu", lambda index: BOOK_GPU)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: 0, raising=False)
    monkeypatch.setattr(cached_plan, "_empty_strided_cuda", empty_strided)
    return seen


def expected(plan):
    def encode(tensor_map):
        return describe(tensor_map.matrix.data_ptr(), *cuda._outline(tensor_map))

    return [
        (
            xyz(step.grid),
            step.shared_bytes,
            step.dependent,
            STREAM,
            pack_arguments(step, compile_program(step.program), torch.Tensor.data_ptr, encode),
        )
        for step in map(launch_of, plan)
    ]


class Allocating(torch.overrides.TorchFunctionMode):
    """Hands each request for a new tensor to a function."""

    def __init__(self, make):
        self.make = make

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.empty, torch.empty_strided, torch.Tensor.new_empty):
            return self.make(function(*args, **(kwargs or {}) | {"device": "cpu"}))
        return function(*args, **kwargs or {})


def as_large_as(new, buffer):
    assert buffer.untyped_storage().nbytes() == new.untyped_storage().nbytes()
    return buffer.as_strided(new.shape, new.stride())


def grouped(seed):
    """Its weights are views of one tensor, so their addresses lie inside that one's."""
    x, w = integers(16, 32, seed=seed), integers(48, 32, seed=seed).view(2, 24, 32)
    return call_of(gl.kernel("pointer_array"), (x, w.mT, torch.tensor([5, 16]).int()), {})


def plain(kind):
    return lambda seed: call_of(gl.matmul, (), arguments(CALLS[kind][0], seed=seed))


@pytest.mark.parametrize(
    ("make", "count"), [*((plain(kind), CALLS[kind][1]) for kind in CALLS), (grouped, 1)]
)
def test_a_cached_plan_uses_the_new_tensors_and_workspaces_of_its_own(driver, make, count):
    stand_ins = (first := make(0)).stand_ins()
    plan = planning.plan(problem := first.pose(stand_ins), BOOK_GPU, first.kernel)
    cached = CachedPlan(plan, problem, stand_ins, torch.device("cuda", 0))
    for call in [make(1), make(2)] * 2:
        buffers = []
        with Allocating(lambda new, buffers=buffers: buffers.append(new) or new):
            cached.run(call.tensors, call.addresses)
        # The plan that it is compared with gets the same memory, which must be just the right size.
        with Allocating(lambda new, buffers=buffers: as_large_as(new, buffers.pop(0))):
            fresh = planning.plan(call.pose(), BOOK_GPU, call.kernel)
        assert driver == expected(fresh)
        assert (len(driver), buffers) == (count, [])
        driver.clear()


@pytest.fixture
def entries(monkeypatch):
    monkeypatch.setattr(launch_cache, "_entries", {})
    return launch_cache._entries


CHANGES = {
    "a number": lambda call: {"alpha": 0.25},
    "an activation": lambda call: {"activation": "relu"},
    "a stride": lambda call: {"b": call["b"].contiguous()},
    "an alignment": lambda call: {"a": torch.ones(64 * 80 + 1).half()[1:].view(64, 80)},
    "a dtype": lambda call: {"bias": call["bias"].float()},
    "out is c": lambda call: {"out": call["c"]},
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_other_call_is_planned_anew(change):
    first, second = (arguments((64, 72, 80)) | {"out": torch.empty(64, 72).half()} for _ in "12")
    key = call_of(gl.matmul, (), first).key
    assert call_of(gl.matmul, (), second).key == key
    assert call_of(gl.matmul, (), second | CHANGES[change](second)).key != key


def test_an_overlap_is_still_refused(entries, device):
    a, b, out = (integers(64, 64, device=device) for _ in range(3))
    gl.matmul(a, b, out=out)
    buffer = a.new_ones((65, 64))
    with pytest.raises(gl.Unsupported, match="`out` shares memory with `a`"):
        gl.matmul(buffer[1:], b, out=buffer[:64])
    assert len(entries) == 1


def row_sums(a, b):
    sums = a.new_empty(len(a), dtype=torch.float32)
    gl.matmul(a, b, epilogue=ep.outputs(ep.product(), ep.row_sum(ep.product(), sums)))
    return sums


@pytest.mark.parametrize(
    "function", [gl.kernel("stream_k"), gl.kernel("split_k").configure(atomic=True), row_sums]
)
def test_a_workspace_of_zeros_is_made_anew_for_every_call(entries, device, monkeypatch, function):
    def dirty(like, device):
        return lambda: (
            torch.empty_strided(like.shape, like.stride(), device=device).fill_(7).to(like.dtype)
        )

    monkeypatch.setattr(cached_plan, "_allocator", dirty)
    for seed in range(3):
        a, b = integers(16, 256, device=device, seed=seed), integers(24, 256, device=device).T
        wanted = exact(a, b).float().sum(1) if function is row_sums else exact(a, b)
        assert torch.equal(function(a, b), wanted)
    assert len(entries) == 1


def test_it_keeps_no_tensor_alive(entries, device):
    a = integers(16, 32, device=device)
    references = [StorageWeakRef(x.untyped_storage()) for x in (a, gl.matmul(a, a.T))]
    del a
    gc.collect()
    assert entries
    assert all(each.expired() for each in references)


@pytest.mark.gpu("the real driver")
@pytest.mark.parametrize("kind", CALLS)
def test_repeated_calls_on_the_gpu(kind):
    calls = [arguments(CALLS[kind][0], "cuda", seed) for seed in range(3)]
    for call in calls * 2:
        with torch.cuda.stream(side := torch.cuda.Stream()):
            side.wait_stream(torch.cuda.default_stream())
            wanted = 0.5 * exact(call["a"], call["b"], torch.float64) + 2 * call["c"] + call["bias"]
            assert torch.equal(gl.matmul(**call), wanted.half())
