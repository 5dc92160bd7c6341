"""Blocks may hand data over through global memory, but only as the PTX memory model allows."""

import pytest
import torch
from helpers import exact, one_in, operands
from planted import assert_caught, marked, with_body

import gemm_lessons as gl

SHAPE = (16, 8, 8)  # two blocks
# The compiler would drop the stores to an array that it could see no one reading.
GLOBALS = '__device__ static float data[64]; asm volatile("" :: "l"(data));'
GLOBALS += "__device__ static int flag;"
STORE_RELEASE = 'asm volatile("st.release.{}.b32 [%0], 1;" :: "l"(&flag) : "memory");'
LOAD_ACQUIRE = (
    "for (int seen = 0; !seen;) "
    'asm volatile("ld.acquire.{}.b32 %0, [%1];" : "=r"(seen) : "l"(&flag) : "memory");'
)
SET, SPIN = "atomicExch(&flag, 1);", "while (!atomicAdd(&flag, 0)) {}"
FENCE, BLOCK_FENCE, BARRIER = "__threadfence();", "__threadfence_block();", "__syncthreads();"
LIGHT_FENCE = 'asm volatile("fence.acq_rel.gpu;" ::: "memory");'


def hand_over(send, receive, read="data[me]"):
    """Block 1 writes `data`, and block 0 reads it. Thread 0 of each does the signalling."""
    return with_body(
        GLOBALS,
        "if (blockIdx.x + blockIdx.y == 1) {",
        "data[me] = 0 * a[0]; // there",
        send,
        "} else {",
        receive,
        f"sum = {read}; // here",
        "}",
    )


def first(*statements):
    return f"if (me == 0) {{ {' '.join(statements)} }}"


SEND, RECEIVE = BARRIER + first(FENCE, SET), first(SPIN, FENCE) + BARRIER

SOUND = {
    "fences in one thread": (SEND, RECEIVE, "data[63 - me]"),
    "fences in every thread": (FENCE + BARRIER + first(SET), first(SPIN) + BARRIER + FENCE),
    "weaker fences in one thread": (
        BARRIER + first(LIGHT_FENCE, SET),
        first(SPIN, LIGHT_FENCE) + BARRIER,
    ),
    "release and acquire": (
        BARRIER + first(STORE_RELEASE.format("gpu")),
        LOAD_ACQUIRE.format("gpu"),
    ),
}
UNSOUND = {
    "no signal": ("", ""),
    "no release": (BARRIER + first(SET), RECEIVE),
    "no acquire": (SEND, first(SPIN) + BARRIER),
    "a release for the block alone": (BARRIER + first(BLOCK_FENCE, SET), RECEIVE),
    "an acquire for the block alone": (SEND, first(SPIN, BLOCK_FENCE) + BARRIER),
    "weaker fences in every thread": (
        LIGHT_FENCE + BARRIER + first(SET),
        first(SPIN) + BARRIER + LIGHT_FENCE,
    ),
    "a fence, and no barrier after it": (FENCE + first(SET), RECEIVE),
    "no barrier before the signal": (first(FENCE, SET), RECEIVE),
    "no barrier after it": (SEND, first(SPIN, FENCE)),
    "the release after the signal": (BARRIER + first(SET, FENCE), RECEIVE),
    "the acquire before it": (SEND, first(FENCE, SPIN) + BARRIER),
}


def assert_sound(kernel, shape=SHAPE):
    a, b = operands(kernel, shape, "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))


def assert_races(kernel, message, shape=SHAPE):
    """Either of the marked lines may be the one that comes second."""
    with pytest.raises(gl.KernelFault, match=message) as caught:
        kernel(*operands(kernel, shape, "cpu"))
    marks = {number for number, line in enumerate(kernel.source.splitlines(), 1) if "here" in line}
    assert caught.value.kind == "race"
    assert set(caught.value.lines) <= marks, caught.value


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_hand_over(name):
    assert_sound(hand_over(*SOUND[name]))


@pytest.mark.parametrize("name", one_in(2, UNSOUND))
def test_an_unsound_hand_over(name):
    assert_races(hand_over(*UNSOUND[name]), "of `data`.*Nothing orders the two")


def test_the_read_only_cache_sees_no_write():
    assert_races(hand_over(SEND, RECEIVE, "__ldg(data + me)"), "read-only cache")


def test_an_atomic_whose_scope_is_too_narrow():
    assert_caught(with_body(GLOBALS, "atomicAdd_block(&flag, 1); // here"), "race", "Widen", SHAPE)
    assert_sound(with_body(GLOBALS, "atomicAdd_block(&flag, 1);"), (8, 8, 8))


def test_threads_may_store_one_value_but_not_two():
    assert_sound(with_body(GLOBALS, "data[0] = a[0];"))
    assert_caught(with_body(GLOBALS, "data[me / 2] = me; // here"), "race", "No barrier")


def test_a_race_with_a_block_of_an_earlier_wave():
    kernel = with_body(GLOBALS, "if (blockIdx.x % 39 == 0) data[me] = blockIdx.x; // here")
    with gl.simulated_card(sms=1):
        assert_races(kernel, r"of block 39 overwrites.*of block 0 writes", (8, 320, 8))


@pytest.mark.parametrize(
    ("space", "fence"), [("__device__ static", FENCE), ("__shared__", BLOCK_FENCE)]
)
def test_a_lock_needs_its_fences(space, fence):
    def with_lock(fence):
        return with_body(
            f"{space} int lock; {space} volatile float total;",
            first("lock = total = 0;") * (space == "__shared__") + BARRIER,
            "for (bool done = me % 32; !done;) if (atomicCAS(&lock, 0, 1) == 0) {",
            fence,
            "*(float*)&total += a[0]; // here",
            fence,
            "atomicExch(&lock, 0); done = true; }",
        )

    assert_sound(with_lock(fence))
    assert_races(with_lock(""), "`total`")


@pytest.mark.parametrize(
    "fence", one_in(2, ["__threadfence();  // those stores", "__threadfence();\n\n"])
)
def test_stream_k_needs_both_its_fences(fence):
    kernel = gl.kernel("stream_k").edit(fence, fence.removeprefix("__threadfence();"))
    kernel = marked(kernel, "// an L1 may be stale", "values[4 * i + 3]};")
    assert_caught(kernel, "race", "a workspace", (128, 128, 512))
