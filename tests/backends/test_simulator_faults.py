"""Each kind of bug is caught at its own line."""

import re

import pytest
import torch
from helpers import exact, one_in, operands, slow_if
from IPython import InteractiveShell
from planted import assert_caught, marked, with_body

import gemm_lessons as gl
from gemm_lessons.kernels.kernel import INCLUDE
from gemm_lessons.runtime.program import included_headers

CP_ASYNC = (
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"'
    ' :: "r"(shared_address(tile + me)), "l"(a));'
)
COMMIT, WAIT = (
    'asm volatile("cp.async.commit_group;");',
    'asm volatile("cp.async.wait_group {};" ::: "memory");',
)
MBARRIER = [
    "__shared__ uint64 barrier; const uint32 at = shared_address(&barrier);",
    'if (me == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(at) : "memory");',
    "__syncthreads();",
]
ARRIVE_AND_WAIT = (
    'if (me == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(at) : "memory");'
    'asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0;'
    ' @!p bra again; }" :: "r"(at) : "memory");'
)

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
    "another lane's read, behind one's own": (
        "race",
        "even for the lanes of one warp",
        [
            "shared[me] = 1; __syncthreads();",
            "sum = shared[me ^ 1]; // there",
            "shared[me] += 2; // here",
        ],
    ),
    "a mask that leaves the writer out": (
        "race",
        r"thread \(0, 2\) of block 0 writes",
        [
            "shared[me] = 1; // there",
            "__syncwarp(me % 32 < 16 ? 0xffff : 0xffff0000);",
            "sum = shared[me ^ 16]; // here",
        ],
    ),
    "a mask that leaves itself out": ("undefined behaviour", "mask", ["__syncwarp(1); // here"]),
    "every thread makes the mbarrier": (
        "undefined behaviour",
        "already is one",
        [MBARRIER[0], MBARRIER[1].removeprefix("if (me == 0)") + " // here"],
    ),
    "one lane arrives for its warp": (
        "race",
        r"thread \(1, 0\) of block 0 writes",
        [
            *MBARRIER,
            "shared[me] = 0; // there",
            ARRIVE_AND_WAIT,
            "sum = shared[me % 32]; // here",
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
        "leaves the newest groups pending",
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
    "division by zero": ("undefined behaviour", "by zero", ["sum = M / (me - 5); // here"]),
    "remainder by zero": ("undefined behaviour", "by zero", ["sum = lda % (K - 8); // here"]),
    "a shuffle from an absent lane": (
        "undefined behaviour",
        r"Thread \(7, 1\).*lane 16",
        ["if (me < 16) sum = __shfl_down_sync(0xffff, a[me], 1); // here"],
    ),
    "a shuffle whose mask leaves itself out": (
        "undefined behaviour",
        "lane 1,",
        ["sum = __shfl_sync(1, a[me], 0); // here"],
    ),
    "endless loop": (
        "endless loop",
        "nothing that could end it changes",
        ["for (int i = 0; i < K; i += K / 9) sum += ((volatile In*)a)[i]; // here"],
    ),
    "a wait for what never comes": (
        "endless loop",
        "far more often than the simulator allows",
        ["while (((volatile In*)a)[0] < 9) {} // here"],
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_planted_bug(bug, monkeypatch):
    monkeypatch.setattr("gemm_lessons.backends.simulator.loops.PATIENCE", 5000)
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
    "a guarded division": ["if (me != 5) sum = 0 * a[7 / (me - 5) & 7];"],
    "NaN as an integer": [
        "const float nan = __fdividef(0 * a[0], 0 * b[0]);",
        "sum = __float2int_rz(nan) != 0 || __float2ll_rz(nan) != 1ll << 63;",
        "sum += __float2ull_rz(nan) != 1ull << 63 || __double2int_rz(nan) != 1 << 31;",
    ],
    "half a warp": [
        "shared[me] = 0; __syncwarp(me % 32 < 16 ? 0xffff : 0xffff0000); sum = shared[me ^ 8];"
    ],
    "one lane arrives, after a syncwarp": [
        *MBARRIER,
        "shared[me] = 0; __syncwarp();",
        ARRIVE_AND_WAIT,
        "sum = shared[me % 32];",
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
    "no WGMMA fence": ("missing WGMMA fence", "wgmma_fence();", "", WGMMA, None),
    "a descriptor for each warp": (
        "undefined behaviour",
        "[consumer * WGMMA_M][step]",
        "[consumer * WGMMA_M + uniform(threadIdx.x / 32 % 4) * 16][step]",
        WGMMA,
        None,
    ),
    "no closing waits": (
        "block not running",
        "stage < STAGES; ++stage, state.advance()",
        "false;",
        "mbarrier_arrive_at(shared.empty[stage], lane);",
        None,
    ),
    "no wait for the previous kernel": (
        "previous kernel not waited for",
        "wait_for_previous_kernel();",
        "",
        LOAD_A,
        None,
    ),
    "no fence before a relaxed barrier": (
        "race",
        "fence_mbarrier_init();",
        "",
        "k, full, EVERY_BLOCK);",
        "mbarrier_init(shared.full[stage], 1);",
    ),
    "a wait with no arrival": (
        "undefined behaviour",
        "cluster_sync();  // no block",
        "cluster_wait();  // here: no block",
        None,
        None,
    ),
    "barriers not published": (
        "race",
        "cluster_sync();  // no block",
        "// no block",
        "k, full, EVERY_BLOCK);",
        "mbarrier_init(shared.full[stage], 1);",
    ),
}


@pytest.mark.parametrize("bug", one_in(2, HOPPER_BUGS))
def test_bug_planted_in_the_hopper_kernel(bug):
    kind, old, new, here, there = HOPPER_BUGS[bug]
    kernel = marked(gl.kernel("multicast").edit(old, new), here, there)
    assert_caught(kernel, kind, "line", shape=(256, 256, 384))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("smem_tiled", "tile_k += BLOCK", "tile_k *= BLOCK"),
        slow_if(True, "persistent", "index += gridDim.x", "index += 0"),
    ],
)
def test_a_loop_that_stands_still_is_stopped_early(name, old, new):
    fault = gl.check(gl.kernel(name).edit(old, new)).fault
    assert fault.kind == "endless loop"
    assert "nothing that could end it changes" in str(fault)


def test_a_counter_may_move_only_now_and_then(monkeypatch):
    monkeypatch.setattr("gemm_lessons.backends.simulator.loops.PATIENCE", 0)
    kernel = with_body(
        "for (int done = 0, step = 0; done < K;)",
        "if (++step == K) { step = 0; ++done;",
        'asm volatile("prefetch.global.L2 [%0];" :: "l"(a)); }',
    )
    a, b = operands(kernel, (8, 8, 8), "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))


def test_a_block_may_not_be_visited_before_it_has_started():
    kernel = with_body(
        "uint32 remote, own = shared_address(tile + me);",
        'asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(remote) : "r"(own));',
        'if (blockIdx.x) asm volatile("st.shared::cluster.b32 [%0], 0;" :: "r"(remote)); // here',
    ).edit("__global__ void", "__global__ void __cluster_dims__(2)")
    assert_caught(kernel, "block not running", "may not have started", (8, 16, 8))


def test_a_relaxed_barrier_does_not_keep_a_block_alive_for_its_readers():
    kernel = with_body(
        "shared[me] = 1;",
        'asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");',
        "uint32 remote, own = shared_address(tile + me);",
        'asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(remote) : "r"(own));',
        'asm volatile("ld.shared::cluster.f32 %0, [%1];" : "=f"(sum) : "r"(remote)); // here',
        'asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");',
    ).edit("__global__ void", "__global__ void __cluster_dims__(2)")
    assert_caught(kernel, "block not running", r"cluster_sync\(\) will not do", (8, 16, 8))


@pytest.mark.parametrize(
    ("old", "new", "kind", "said"),
    [
        ("mbarrier_wait(shared.gathered, 0);", "", "copy not waited for|uninitialized", "reads"),
        ("cluster_sync_shared();", "cluster_sync();", "race", "may not have initialized"),
        ("cluster_sync_shared();", "__syncthreads();", "race|uninitialized", "mbarrier"),
        ("return (CLUSTER - 1) * share", "return CLUSTER * share", "deadlock", "phase"),
    ],
)
def test_st_async_needs_its_barriers(old, new, kind, said):
    kernel = gl.kernel("skinny").edit(old, new)
    with pytest.raises(gl.KernelFault, match=said) as fault:
        kernel(*operands(kernel, (8, 8, 256), "cpu"))
    assert re.match(kind, fault.value.kind)


@pytest.mark.parametrize("fence", ["", 'asm volatile("fence.proxy.async;");'])
def test_what_st_async_wrote_needs_a_proxy_fence_before_tma_reads_it(fence):
    kernel = with_body(
        *MBARRIER,
        "__shared__ uint4 landing; const uint32 own = shared_address(&landing);",
        'asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");',
        "if (me == 0 && blockIdx.x == 0) {",
        'asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32'
        ' [%0], {0, 0, 0, 0}, [%1]; mbarrier.expect_tx.shared.b64 [%1], 16;"'
        ' :: "r"(own), "r"(at));',
        ARRIVE_AND_WAIT,
        fence,
        'asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;'
        ' cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" :: "l"(out), "r"(own)); // here',
        "} return;",
    ).edit("__global__ void", "__global__ void __cluster_dims__(2)")
    if fence:
        assert not kernel(*operands(kernel, (8, 16, 8), "cpu"))[0, :4].any()
    else:
        assert_caught(kernel, "missing proxy fence", "an asynchronous copy", (8, 16, 8))


@pytest.mark.parametrize(("cluster", "said"), [(1, "more than one block"), (2, "not in the block")])
def test_st_async_is_undefined_without_a_cluster_or_with_another_blocks_barrier(cluster, said):
    kernel = with_body(
        *MBARRIER,
        'asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");',
        "uint32 remote, own = shared_address(tile + me);",
        'asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(remote) : "r"(own));',
        'if (blockIdx.x) asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32'
        ' [%0], 0, [%1];" :: "r"(remote), "r"(at)); // here',
    ).edit("__global__ void", f"__global__ void __cluster_dims__({cluster})")
    assert_caught(kernel, "undefined behaviour", said, (8, 16, 8))


def test_a_block_must_outlive_its_tma_loads():
    kernel = gl.kernel("wgmma_tma").edit(" && k < K", "")
    with pytest.raises(gl.KernelFault, match="may exit before it lands"):
        kernel(*operands(kernel, (8, 8, 64), "cpu"))


def test_an_operand_in_registers_must_be_left_alone_until_the_wait():
    kernel = gl.kernel("int4_hopper")
    (loop,) = (x for x in included_headers(kernel.file, INCLUDE) if "register_fed" in x.name)
    hasty = loop.text.replace("wgmma_wait<1>()", "wgmma_wait<2>()").replace("#pragma once", "")
    kernel = kernel.edit('#include "mainloop/register_fed.cuh"', hasty)
    verdict = gl.check(kernel.configure(block_k=64, cluster=1), (8, 64, 128)).verdict
    assert "alternate between two sets of registers" in verdict


def test_each_use_of_the_accumulators_needs_another_wgmma_fence():
    kernel = gl.kernel("wgmma_tma").edit("wgmma_fence();", "if (k == 0) wgmma_fence();")
    a, b = operands(kernel, (128, 128, 128), "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))
    use = "wgmma_hold(acc); acc[0] *= 2; // there\n"
    kernel = kernel.edit("wgmma_wait<0>();", f"wgmma_wait<0>();\n{use}")
    with pytest.raises(gl.KernelFault, match=r"no wgmma\.fence since line") as caught:
        kernel(a, b)
    assert "// there" in kernel.file.line(caught.value.lines[1])


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("CONSUMER_REGISTERS = 232", "CONSUMER_REGISTERS = 240", 240),
        slow_if(True, "shrink_registers<PRODUCER_REGISTERS>();", "", 232),
    ],
)
def test_the_register_budget(old, new, count):
    kernel = gl.kernel("warp_specialized").edit(old, new)
    with pytest.raises(gl.KernelFault, match=f"give up enough registers for its {count}") as caught:
        kernel(*operands(kernel, (128, 256, 64), "cpu"))
    assert caught.value.kind == "deadlock"


def test_a_deadlock_is_blamed_on_the_registers_that_are_lacking():
    kernel = gl.kernel("warp_specialized").edit("REGISTERS = 232", "REGISTERS = 240")
    kernel = marked(kernel, "grow_registers<CONSUMER_REGISTERS>();")
    message = r"starts with 168 .* add up to 504.*all 2 resident blocks"
    assert_caught(kernel, "deadlock", message, (256, 256, 320))


def test_a_setmaxnreg_that_ptxas_leaves_out_cannot_deadlock():
    kernel = gl.kernel("warp_specialized").edit("__launch_bounds__(THREADS, 1)", "")
    assert gl.check(kernel, (128, 256, 64), simulate=True)


def test_two_stores_that_race_may_have_run_past_a_row():
    kernel = with_body("out[blockIdx.x * 8 + me] = me; // here")
    assert_caught(kernel, "race", "past the end of its row", (16, 16, 8))


def test_a_cluster_needs_a_fence_after_its_mbarriers_are_initialized():
    kernel = gl.kernel("multicast").edit("fence_mbarrier_init();", "")
    with pytest.raises(gl.KernelFault, match=r"must call fence_mbarrier_init\(\)"):
        kernel(*operands(kernel, (256, 256, 64), "cpu"))


def test_setmaxnreg_may_not_go_the_wrong_way():
    grow = "grow_registers<CONSUMER_REGISTERS>();"
    kernel = gl.kernel("warp_specialized").edit(grow, f"{grow}\ngrow_registers<200>(); // here")
    assert_caught(kernel, "undefined behaviour", "raise that to 200", (128, 256, 64))


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ('asm volatile("pmevent 1;");', "the opcode pmevent"),
        ('asm volatile("add.cc.u32 %0, %0, 1;" : "+r"(K));', r"the modifier \.cc"),
        ('asm("add.s32 %0, %0, 4*2;" : "+r"(K));', "the expression 4"),
        ('asm volatile("mov.u32 %0, %%pm0;" : "=r"(K));', "the operand %pm0"),
        ("*out = *(Out*)malloc(me);", "the function malloc"),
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


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("waiting for a later block", "resident together"),
        ("half a warp", "only part of a warp"),
        ("NaN as an integer", "approximate functions"),
    ],
)
def test_a_verdict_says_what_it_could_not_see(name, said):
    assert said in repr(gl.check(with_body(*SOUND[name]), (16, 8, 8)))


def test_a_verdict_that_saw_everything_has_no_caveat():
    assert gl.check("stream_k", (128, 128, 512), simulate=True).unseen == ()


def test_a_notebook_shows_a_fault_with_no_traceback(capsys):
    kernel = with_body(*BUGS["read after write"][2])
    shell = InteractiveShell(user_ns={"kernel": kernel, "a": torch.ones(8, 8)})
    fault = shell.run_cell("kernel(a, a)").error_in_exec
    assert capsys.readouterr().out.strip() == f"KernelFault: {fault}"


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
