"""Each kind of bug is caught at its own line. The line is marked "here", and its rival "there"."""

import pytest
import torch
from helpers import exact, operands

import gemm_lessons as gl

CP_ASYNC = (
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"'
    ' :: "r"(shared_address(tile + me)), "l"(a));'
)
COMMIT, WAIT = (
    'asm volatile("cp.async.commit_group;");',
    'asm volatile("cp.async.wait_group {};" ::: "memory");',
)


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


BUGS = {
    "global, past the end": ("out of bounds", "of `a`", ["sum = a[M * lda]; // here"]),
    "global, before the start": (
        "out of bounds",
        "bytes -4 to -1 of `b`",
        ["sum = b[-1]; // here"],
    ),
    "null": ("out of bounds", "belongs to nothing", ["sum = *(float*)(uint64)(M - 8); // here"]),
    "shared": ("out of bounds", r"Thread \(7, 7\).*of `storage`", ["shared[me + 1] = 0; // here"]),
    "into the next array": (
        "out of bounds",
        "bytes 256 to 259 of `storage`, which has 256",
        ["__shared__ volatile float next[64]; next[me] = 0;", "shared[me + 1] = 0; // here"],
    ),
    "local": (
        "out of bounds",
        "its local memory",
        ["float own[4] = {a[0], a[1], a[2], a[3]};", "sum = own[K]; // here"],
    ),
    "misaligned": (
        "misaligned address",
        "4 bytes past a multiple of 16",
        ["const float4 four = *(const float4*)(a + 1); // here", "sum = four.x + four.w;"],
    ),
    "uninitialized": (
        "uninitialized shared memory",
        "byte 240 of `storage`",
        ["if (me < 60) shared[me] = 1;", "__syncthreads();", "sum = shared[me]; // here"],
    ),
    "read after write": (
        "race",
        r"Thread \(0, 0\).*reads.*thread \(0, 4\) of block 0 writes",
        ["shared[me] = 1; // there", "__syncwarp();", "sum = shared[me ^ 32]; // here"],
    ),
    "within a warp": (
        "race",
        "reads",
        ["shared[me] = 1; // there", "sum = shared[me ^ 1]; // here"],
    ),
    "write after read": (
        "race",
        "overwrites.*reads at line",
        [
            "shared[me] = 1;",
            "__syncthreads();",
            "sum = shared[me ^ 32]; // there",
            "shared[me] = 2; // here",
        ],
    ),
    "write after write": (
        "race",
        "overwrites.*writes at line",
        ["shared[me] = 1; // there", "shared[me ^ 32] = 2; // here"],
    ),
    "two writers at once": ("race", "another value", ["shared[me / 2] = me; // here"]),
    "read beside an atomic": (
        "race",
        "reads",
        [
            "shared[me] = 0;",
            "__syncthreads();",
            "atomicAdd(tile, 1); // there",
            "sum = shared[0]; // here",
        ],
    ),
    "cp.async, no wait": (
        "copy not waited for",
        "cp.async of line",
        [f"{CP_ASYNC} // there", COMMIT, "__syncthreads();", "sum = shared[me]; // here"],
    ),
    "cp.async, no commit": (
        "copy not waited for",
        "must commit",
        [f"{CP_ASYNC} // there", WAIT.format(0), "sum = shared[me]; // here"],
    ),
    "cp.async, left pending": (
        "copy not waited for",
        "cp.async of line",
        [f"{CP_ASYNC} // there", COMMIT, WAIT.format(1), "sum = shared[me]; // here"],
    ),
    "cp.async, no barrier": (
        "race",
        "No barrier",
        [f"{CP_ASYNC} // there", COMMIT, WAIT.format(0), "sum = shared[me ^ 32]; // here"],
    ),
    "a barrier that too few reach": (
        "deadlock",
        "32 waiting for the rest of its block",
        ['if (me < 32) asm volatile("bar.sync 1, 64;"); // here'],
    ),
    "endless loop": (
        "endless loop",
        "keeps going round",
        ["for (int i = 0; i < K; i += K / 9) sum += ((volatile In*)a)[i]; // here"],
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_planted_bug(bug, monkeypatch):
    monkeypatch.setattr("gemm_lessons.backends.simulator.scheduler.PATIENCE", 5000)
    kind, message, lines = BUGS[bug]
    assert_caught(with_body(*lines), kind, message)


SOUND = {
    "syncwarp": ["shared[me] = 0;", "__syncwarp();", "sum = shared[me ^ 1];"],
    "a syncwarp on each side of a branch": [
        "if (me % 2) { shared[me] = 0; __syncwarp(); sum = shared[me - 1]; }",
        "else { shared[me] = tanhf(0 * a[0]); __syncwarp(); sum = 2 * shared[me + 1]; }",
    ],
    "a load that the compiler widens": [
        "__shared__ __align__(16) float wide[64][4];",
        "wide[me][0] = wide[me][1] = wide[me][2] = 0 * a[0]; __syncthreads();",
        "sum = wide[63 - me][0] + wide[63 - me][1] + wide[63 - me][2];",
    ],
    "own element": ["shared[me] = 1;", "shared[me] -= 1;", "sum = shared[me];"],
    "one value from many": ["if (me < 32) shared[0] = 0;", "__syncthreads();", "sum = shared[0];"],
    "atomics": ["shared[me] = 0;", "__syncthreads();", "atomicAdd(tile, 1); atomicAdd(tile, 2);"],
    "own copy": [CP_ASYNC, COMMIT, COMMIT, WAIT.format(1), "sum = shared[me] - a[0];"],
    "named barrier": [
        'if (me < 32) { shared[me] = 0; asm volatile("bar.arrive 1, 64;" ::: "memory"); }',
        'else { asm volatile("bar.sync 1, 64;" ::: "memory"); sum = shared[me - 32]; }',
    ],
    "a long loop": ["for (int i = 0; i < 3000; ++i) sum *= ((volatile In*)a)[0];"],
    "waiting for a later block": [
        "__device__ static volatile int flag;",
        "if (blockIdx.x == 0) { while (!flag) {} } else { flag = 1; }",
    ],
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_raises_no_alarm(name):
    kernel = with_body(*SOUND[name])
    a, b = operands(kernel, (16, 8, 8), "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))


FULL_WAIT = "mbarrier_wait(shared.full[state.stage], state.phase);"
EMPTY_WAIT = "state.phase ^ 1);  // the previous phase's release"
WGMMA = "/*accumulate=*/k + step > 0);"
LOAD_A = "tma_load(shared.a[state.stage], a, tile.row, k, full);"
STORE = "tma_store(out, row, tile.col + box, buffer);"
FRAGMENT = "store_fragment(buffer, col - box, lane, values);"

# The kind; the text that is replaced, and by what; where it is caught; the other line involved.
HOPPER_BUGS = {
    "no wait for TMA": ("copy not waited for", FULL_WAIT, "", WGMMA, LOAD_A),
    "released too early": ("WGMMA not waited for", "wgmma_wait<1>();", "", LOAD_A, WGMMA),
    "acc used too early": ("WGMMA not waited for", "wgmma_wait<0>();", "", FRAGMENT, WGMMA),
    "no proxy fence": ("missing proxy fence", "fence_proxy_async();", "", STORE, FRAGMENT),
    "buffer reused too early": (
        "TMA store not waited for",
        "tma_store_wait<STORE_BUFFERS - 1>();",
        "",
        FRAGMENT,
        STORE,
    ),
    "exit during a store": ("TMA store not waited for", "tma_store_wait<0>();", "", STORE, None),
    "wrong parity": ("deadlock", EMPTY_WAIT, "state.phase); // here", None, FULL_WAIT),
    "too many bytes": ("deadlock", "+ sizeof(shared.b[0])", "* 4", EMPTY_WAIT, FULL_WAIT),
    "barriers not published": (
        "race",
        "cluster_sync();  // no block",
        "// no block",
        "k, full, EVERY_BLOCK);",
        "mbarrier_init(shared.full[stage], 1);",
    ),
}


@pytest.mark.parametrize("bug", HOPPER_BUGS)
def test_bug_planted_in_the_hopper_kernel(bug):
    kind, old, new, here, there = HOPPER_BUGS[bug]
    kernel = gl.kernel("multicast").edit(old, new)
    for text, mark in ((here, "here"), (there, "there")):
        kernel = kernel.edit(text, f"{text} // {mark}") if text else kernel
    assert_caught(kernel, kind, "line", shape=(256, 256, 384))


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ('asm volatile("pmevent 1;");', "the opcode pmevent"),
        ('asm volatile("add.cc.u32 %0, %0, 1;" : "+r"(K));', r"the modifier \.cc"),
        ('asm("add.s32 %0, %0, 4*2;" : "+r"(K));', "the expression 4"),
        ('asm volatile("mov.u32 %0, %%pm0;" : "=r"(K));', "the operand %pm0"),
        ('printf("%d", me);', "printf"),
    ],
)
def test_what_is_not_simulated_is_named(statement, named):
    kernel = with_body(statement)
    with pytest.raises(gl.Unsupported, match=named) as caught:
        kernel(*operands(kernel, (8, 8, 8), "cpu"))
    assert statement in str(caught.value)


def test_check_reports_a_fault_and_says_where_it_ran():
    result = gl.check(with_body(*BUGS["read after write"][2]))
    assert not result
    assert result.fault.kind == "race"
    assert "the simulator, because the kernel is edited" in repr(result)


def test_launch_bounds_are_enforced():
    kernel = gl.kernel("coalesced").edit("__global__ void", "__global__ void __launch_bounds__(32)")
    with pytest.raises(gl.Unsupported, match="__launch_bounds__ allows 32"):
        gl.check(kernel, 8)


def test_a_barrier_from_the_standard_library():
    kernel = with_body(
        "__shared__ cuda::barrier<cuda::thread_scope_block> barrier;",
        "if (me == 0) init(&barrier, 64);",
        "__syncthreads(); shared[me] = 0; barrier.arrive_and_wait(); sum = shared[63 - me];",
    ).edit(
        '#include "epilogue/epilogue.cuh"',
        '#include "epilogue/epilogue.cuh"\n#include <cuda/barrier>',
    )
    a, b = operands(kernel, (8, 8, 8), "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))
