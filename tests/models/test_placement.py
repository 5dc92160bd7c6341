"""Where clusters land, and the tiles that they are given for it."""

from dataclasses import replace

import pytest
import torch
from helpers import exact, operands
from hypothesis import given
from hypothesis import strategies as st

import gemm_lessons as gl
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.models.placement import Wave, gpc_of_each, places_by_gpc

UNKNOWN = replace(BOOK_GPU, sms=114, resident_clusters=())


def test_the_gpcs_explain_the_drivers_resident_clusters():
    held = [sum(sms // size for sms in BOOK_GPU.gpcs) for size in range(1, 9)]
    assert tuple(held) == BOOK_GPU.resident_clusters


def test_pairs_are_dealt_in_rounds_of_twelve_then_eight_then_seven():
    gpcs = gpc_of_each(BOOK_GPU, 2, 66)
    assert gpcs[:12] == [*range(12)]
    assert gpcs[12:36] == [*range(4, 12)] * 3
    assert gpcs[36:] == [4, 5, 6, 8, 9, 10, 11] * 4 + [10, 11]


@given(st.sampled_from([BOOK_GPU, UNKNOWN]), st.sampled_from([1, 2, 4, 8]), st.integers(1, 132))
def test_each_place_is_given_once_and_a_gpcs_places_are_consecutive(gpu, cluster, count):
    places, gpcs = places_by_gpc(gpu, cluster, count), gpc_of_each(gpu, cluster, count)
    assert sorted(places) == [*range(count)]
    assert [gpc for _, gpc in sorted(zip(places, gpcs, strict=True))] == sorted(gpcs)


def test_loads_are_merged_within_a_gpc_unless_they_are_multicasts():
    one_gpc = replace(UNKNOWN, sms=16)
    assert Wave((128, 64), (1, 1), (4, 4)).lines(one_gpc, 4) == 4 * 128 + 4 * 64
    assert Wave((128, 64), (1, 2), (4, 2)).lines(one_gpc, 4) == 8 * 128 + 4 * 64


def test_the_best_group_loads_far_less_than_scattered_tiles():
    wave = Wave((128, 64), (1, 1), (8, 16))
    assert wave.lines(BOOK_GPU, wave.best_group(BOOK_GPU)) < wave.lines(BOOK_GPU, None) / 2


@pytest.mark.parametrize("cluster_m", [1, 2])
@pytest.mark.parametrize("shape", [(500, 150, 16), (1150, 150, 16)], ids=["one wave", "two"])
def test_every_tile_is_computed_once_on_a_whole_gpu(shape, cluster_m):
    kernel = gl.kernel("flexible").configure(block_m=64, block_n=16, cluster_m=cluster_m)
    a, b = operands(kernel, shape, "cpu")
    total = torch.zeros(shape[:2], dtype=a.dtype)
    with gl.simulated_card(sms=BOOK_GPU.sms):
        kernel(a, b, c=total, beta=1, out=total)  # a tile done twice would be added twice
    assert torch.equal(total, exact(a, b))
