"""The arithmetic that the chapters quote. A real GPU's answers test the rest of the models."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import gemm_lessons as gl
from gemm_lessons.models.gpu import BOOK_GPU, GPUS
from gemm_lessons.models.pipeline import pipeline


@pytest.mark.parametrize(
    ("block", "blocks", "limit"),
    [
        ((256, 128, 0), 2, "registers"),
        ((256, 129, 0), 1, "registers"),
        ((1024, 16, 0), 2, "threads"),
        ((128, 32, 113 * 1024), 2, "shared memory"),
        ((128, 32, 114 * 1024), 1, "shared memory"),
        ((32, 16, 0), 32, "block slots"),
    ],
)
def test_occupancy(block, blocks, limit):
    resident = gl.models.occupancy(*block)
    assert (resident.blocks, resident.limited_by) == (blocks, limit)


@pytest.mark.parametrize(("capability", "blocks"), [(87, 16), (103, 32), (110, 24), (121, 24)])
def test_block_slots(capability, blocks):
    assert gl.models.occupancy(32, 16, 0, replace(BOOK_GPU, capability=capability)).blocks == blocks


def test_turing_hands_out_shared_memory_256_bytes_at_a_time():
    assert gl.models.occupancy(32, 16, 4865, GPUS["T4"]).blocks == 12  # 13, by 128


@pytest.mark.parametrize(("stages", "period"), [(1, 3), (2, 2), (3, 1), (4, 1)])
def test_a_pipeline_hides_one_k_tile_less_than_its_depth(stages, period):
    iterations = pipeline(stages, latency=2, k_tiles=13)
    assert iterations[12].multiply - iterations[6].multiply == 6 * period


def test_the_roofline_takes_the_longer_of_two_times():
    toy, small = gl.models.Roofline(100, 10), gl.models.work((4, 5, 3), "fp32")
    assert toy.seconds(small) == pytest.approx(18.8)
    assert toy.seconds(gl.models.Work(flops=1000, bytes=1)) == 10


def test_tiled_loads_are_what_the_kernel_requests():
    trace = gl.trace("smem_tiled", torch.ones(64, 32), torch.ones(32, 96))
    assert 32 * trace.total("requests", "global load") == gl.models.tiled_loads(
        (64, 96, 32), 32, 32
    )


def test_wavefronts_refuses_what_is_not_a_request():
    with pytest.raises(gl.Unsupported, match="32 lanes"):
        gl.models.wavefronts(np.arange(8))
    with pytest.raises(gl.Unsupported, match="`size` must be"):
        gl.models.wavefronts(np.arange(32), size=3)
