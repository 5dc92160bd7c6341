"""Split-K, stream-K and the orders of tiles: every term is added once, and the epilogue once."""

from collections import Counter

import pytest
import torch
from helpers import assert_correct, exact, integers, normal, operands
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.models import l2, waves
from gemm_lessons.verify.subject import Subject

SMALL = {"block_m": 32, "block_n": 32, "block_k": 32, "warp_m": 32, "warp_n": 32, "stages": 2}
SPLIT_K, STREAM_K = gl.kernel("split_k"), gl.kernel("stream_k")
SHARING = [SPLIT_K.configure(splits=4), SPLIT_K.configure(splits=4, atomic=True), STREAM_K]


@pytest.mark.parametrize("kernel", SHARING, ids=lambda kernel: kernel.label)
def test_the_epilogue_is_applied_once_after_the_sum(kernel, device):
    a, b = operands(kernel, (40, 72, 500), device, torch.float16, normal)
    options = {"bias": normal(1, 72, device=device)[0], "activation": "relu", "alpha": -0.5}
    options |= {"c": normal(40, 72, device=device), "beta": 2}
    assert_correct(kernel(a, b, **options), a, b, **options)


@pytest.mark.parametrize("splits", [1, 2, 7, 19, 1024])
def test_any_number_of_splits(splits):
    kernel = SPLIT_K.configure(**SMALL, splits=splits)
    a, b = operands(kernel, (33, 40, 600), "cpu")
    assert torch.equal(kernel(a, b), exact(a, b))


@pytest.mark.parametrize(("tiles", "depth"), [(1, 9), (3, 1), (7, 3), (8, 2), (9, 5), (27, 2)])
@pytest.mark.parametrize("full_waves", [0, 1])
def test_stream_k_on_each_side_of_a_wave(tiles, depth, full_waves):
    kernel = STREAM_K.configure(**SMALL, full_waves=full_waves)
    a, b = operands(kernel, (32, 32 * tiles, 32 * depth), "cpu", torch.float16)
    total = integers(32, 32 * tiles)
    expected = exact(a, b) + total
    with gl.simulated_card(sms=1):  # 8 resident block slots
        kernel(a, b, c=total, beta=1, out=total)  # a tile stored twice would be added twice
    assert torch.equal(total, expected)


@settings(max_examples=100)
@given(st.integers(1, 40), st.integers(1, 12), st.integers(1, 9))
def test_the_model_of_stream_k_shares_all_the_work_evenly(tiles, depth, slots):
    by_tile, by_slot = Counter(), Counter()
    for piece in waves.stream_k(tiles, depth, slots, full_waves=1):
        by_tile[piece.tile] += piece.k_tiles
        by_slot[piece.slot] += piece.k_tiles
    assert by_tile == dict.fromkeys(range(tiles), depth)
    assert max(by_slot.values()) - min(by_slot.values()) <= 1


@pytest.mark.parametrize(
    ("order", "changes"),
    [("grouped", {"group": 3}), ("column", {"group": 5}), ("hilbert", {"hilbert": True})],
)
def test_the_kernel_takes_5_by_7_tiles_in_the_models_order(order, changes):
    kernel = gl.kernel("rasterized").configure(**SMALL, **changes)
    a, b = operands(kernel, (5 * 32, 7 * 32, 8), "cpu")
    expected = l2.tile_order(order, 5, 7, group=3)
    assert len(set(expected)) == 35
    for block in range(0, 35, 3):
        trace = gl.trace(kernel, a, b, block=block)
        first = next(event for event in trace.events if event.target == "out").addresses[0, 0]
        row, col = divmod(first // a.itemsize, 7 * 32)
        assert (row // 32, col // 32) == expected[block]
    assert torch.equal(trace.result, exact(a, b))


def test_dram_reads_lie_between_everything_once_and_no_sharing():
    shape = (1024, 2048, 512)
    assert gl.models.dram_reads(shape, "row") == 2 * (1024 + 2048) * 512
    alone = gl.models.dram_reads(shape, "hilbert", wave=1, l2_bytes=0)
    assert alone == 2 * gl.models.tiled_loads(shape, 128, 128)


@pytest.mark.gpu("streams and graphs")
@pytest.mark.parametrize("kernel", SHARING, ids=lambda kernel: kernel.label)
def test_safe_when_repeated_on_two_streams_and_in_a_graph(kernel):
    if obstacle := Subject.of(kernel).obstacle():
        pytest.skip(obstacle)
    a, b = operands(kernel, (1152, 4096, 1024), "cuda")
    inputs, streams, results = [a, -a], [torch.cuda.Stream(), torch.cuda.Stream()], [[], []]
    torch.cuda.synchronize()
    for call in range(40):
        with torch.cuda.stream(streams[call % 2]):
            results[call % 2].append(kernel(inputs[call % 2], b))
    torch.cuda.synchronize()
    for each, repeats in zip(inputs, results, strict=True):
        assert (torch.stack(repeats) == exact(each, b)).all()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = kernel(a, b)
    for _ in range(3):
        a.copy_(a.roll(1, 0))
        graph.replay()
        assert torch.equal(result, exact(a, b))


@pytest.mark.gpu("blocks that finish in any order")
@pytest.mark.parametrize("kernel", [SHARING[0], STREAM_K], ids=lambda kernel: kernel.label)
def test_the_order_of_arrival_does_not_change_the_bits(kernel):
    if obstacle := Subject.of(kernel).obstacle():
        pytest.skip(obstacle)
    a, b = operands(kernel, (512, 1024, 4096), "cuda", draw=normal)
    first, *others = (kernel(a, b, out_dtype=torch.float32) for _ in range(50))
    assert (torch.stack(others) == first).all()
