"""printf, assert, calls, and what the simulator refuses."""

from unittest.mock import Mock

import pytest
import torch

import gemm_lessons as gl
from gemm_lessons.runtime import progress

SOURCE = r"""
#include <cassert>
#include <cstdio>

__global__ void formats(int* x) {
  printf("%d|%5u|%-4x|%c|%+.2f|%e|%g|%s|%lld|%llu|%03d|%%\n", *x, 7u, 255, 'A', 1.5f, 1e10, 0.25,
         "text", -(1ll << 40), ~0ull, 5);
}
__global__ void chatty(int* x) { printf("%d\n", blockIdx.x * blockDim.x + threadIdx.x); }
__global__ void asserts(int* x) {
  printf("before\n");
  assert(threadIdx.x < *x);
}

__device__ __noinline__ void store(int* x, int at) {
  x[at] = 1;
}
__global__ void calls(int* x) { store(x, threadIdx.x); }

__device__ __noinline__ int again(int n) { return n < 0 ? 0 : n + again(n + 1) * again(n + 2); }
__global__ void recurses(int* x) { *x = again(*x); }
__global__ void spins(int* x) { while (*(volatile int*)x == 0) {} }
__global__ void stands(int* x) { for (int k = 0; k < 8; k *= 2) x[k] += 1; }
__global__ void allocates(int* x) { *x = *(int*)malloc(1 << 30); }
__global__ void hoards(int* x) { int own[100000]; own[*x] = 1; *x = own[x[1]]; }
__device__ int table[1 << 29];
__global__ void tabulates(int* x) { *x = table[*x]; }
"""
SMALL = SOURCE.replace("1 << 29", "1")  # for a GPU, which allocates all of a module's variables


def launch(name, grid=1, block=1, x=0, size=8, device="cpu"):
    x = torch.full((size,), x, dtype=torch.int32, device=device)
    gl.RawKernel(SOURCE if name == "tabulates" else SMALL, name)(grid, block, (x,))


def test_printf_formats_as_c_does(capfd, device):
    launch("formats", x=-3, device=device)
    expected = (
        "-3|    7|ff  |A|+1.50|1.000000e+10|0.25|text|-1099511627776|18446744073709551615|005|%"
    )
    assert capfd.readouterr().out == expected + "\n"


def test_a_flood_of_printf_is_cut_short(capsys):
    launch("chatty", 64, 1024)
    *numbers, last = capsys.readouterr().out.splitlines()
    assert (numbers, "first 1,000" in last) == (list(map(str, range(1000))), True)


def test_a_failed_assertion_is_a_fault_and_what_was_printed_is_kept(capsys):
    launch("asserts", block=2, x=2)
    with pytest.raises(gl.KernelFault, match=r"Thread 2 .* `threadIdx.x < \*x` is false") as caught:
        launch("asserts", block=3, x=2)
    assert (caught.value.kind, caught.value.lines) == ("failed assertion", (12,))
    assert capsys.readouterr().out == "before\n" * 5


def test_a_fault_in_a_called_function_is_on_its_line():
    with pytest.raises(gl.KernelFault, match=r"x\[at\] = 1;\nThread 8 .* of `x`"):
        launch("calls", block=9)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("recurses", {}, "recursion"),
        ("allocates", {}, "the function malloc"),
        ("hoards", {"grid": 8, "block": 1024}, "bytes of variables"),
        ("tabulates", {}, "bytes of variables"),
        ("calls", {"grid": 2**31 - 1}, "2,147,483,647 warps"),
        ("calls", {"size": 4096**2}, "16,777,216 elements"),
    ],
)
def test_what_is_too_much_is_refused(name, options, message):
    with pytest.raises(gl.Unsupported, match=message):
        launch(name, **options)


@pytest.mark.parametrize("name", ["stands", pytest.param("spins", marks=pytest.mark.slow)])
def test_an_endless_loop_is_a_fault(name):
    with pytest.raises(gl.KernelFault, match="Endless loop"):
        launch(name, size=2**20)


def test_a_long_simulation_shows_a_bar_which_an_interrupt_closes(monkeypatch):
    bars, real = [], progress.tqdm

    def watched(**options):
        bars.append(real(**options | {"disable": False}))
        bars[-1].update = Mock(side_effect=KeyboardInterrupt)
        return bars[-1]

    monkeypatch.setattr(progress, "tqdm", watched)
    launch("calls")
    assert not bars
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        launch("spins")
    assert [(bar.desc, bar.disable) for bar in bars] == [("Simulating", True)]
    monkeypatch.undo()
    launch("calls")
