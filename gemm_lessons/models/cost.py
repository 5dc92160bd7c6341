"""How long a Hopper kernel takes, from its tile configuration.

The constants are an H100's: its known rates, and round figures fitted to timings of many tile
configurations. They need only rank those, and benchmarks/cost_model.py measures how well they do.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.shape import Shape

BLOCK_K = 64  # elements along K
WGMMA_M = 64

# Rates are per microsecond.
CLOCKS = 1950  # in each of which shared memory moves one 128-byte row of a tile
SM_FLOPS = 7.3e6
TMA_ROWS = 850  # that one SM loads
TMA_ZERO_ROWS = 330  # that it makes up, past a matrix's edge
SM_STORE_BYTES = 25e3
DRAM_BYTES = 2.95e6
L2_BYTES = 9.5e6
SLICE_BYTES = 6e6

# Times are in microseconds.
START = 1.2  # from one kernel's last store to the next one's first full stage
SHORTEST_K_TILE = 0.15  # each of its WGMMAs waits for the one before, however narrow they are
CLUSTER_BARRIER = 0.2
SECOND_KERNEL = 1.5

IDLE = 0.25  # how much slower DRAM would be with almost no SM asking
EXPOSED = 0.5  # the share of a tile's stores that the next tile does not hide
SHARPNESS = 4  # of the corner where one limit takes over from another


class TileConfig(NamedTuple):
    tile_m: int
    tile_n: int
    swapped: bool = False  # whether A and B are swapped, so that N runs along WGMMA's 64 rows
    down: int = 1  # a cluster's tiles, which share their loads
    across: int = 1
    splits: int = 1  # of K, among the blocks of a cluster
    layers: int = 1  # split-K slices, among clusters

    def __str__(self) -> str:
        parts = [f"{self.tile_m}×{self.tile_n}"] + ["A and B swapped"] * self.swapped
        parts += [f"in {self.down}×{self.across} clusters"] * (self.down * self.across > 1)
        parts += [f"{self.splits} splits"] * (self.splits > 1)
        parts += [f"{self.layers} split-K slices"] * (self.layers > 1)
        return ", ".join(parts)

    @property
    def cluster(self) -> int:
        return self.down * self.across * self.splits

    def grid(self, shape: Shape) -> tuple[int, int]:
        """The result's rows and columns, counted in clusters."""
        height, width = self.down * self.tile_m, self.across * self.tile_n
        return ceil_div(shape.m, height), ceil_div(shape.n, width)

    def clusters(self, shape: Shape) -> int:
        """In one split-K slice."""
        rows, cols = self.grid(shape)
        return rows * cols

    def blocks(self, shape: Shape) -> int:
        """If each had one tile."""
        return self.clusters(shape) * self.cluster * self.layers

    def k_tiles(self, shape: Shape) -> int:
        """Of one tile's mainloop."""
        return max(1, ceil_div(shape.k, BLOCK_K * self.splits * self.layers))

    def waves(self, shape: Shape, gpu: Gpu) -> int:
        return ceil_div(self.clusters(shape), max(1, gpu.clusters(self.cluster) // self.layers))


@dataclass(frozen=True)
class Cost:
    """In microseconds."""

    multiplying: float  # by the busiest SM
    loading: float  # by the whole GPU, meanwhile
    the_rest: float  # starting, storing, and adding up the split-K slices

    @property
    def total(self) -> float:
        return _together(self.multiplying, self.loading) + self.the_rest


def cost(tiling: TileConfig, shape: Shape, gpu: Gpu, out_itemsize: int = 2) -> Cost:
    waves = tiling.waves(shape, gpu)
    per_k_tile = _k_tile_time(tiling)
    in_last_wave = max(per_k_tile, _k_tile_time_at_the_edge(tiling, shape))
    multiplying = tiling.k_tiles(shape) * ((waves - 1) * per_k_tile + in_last_wave)

    in_fp32 = tiling.swapped or tiling.layers > 1  # whether the accumulators are stored as they are
    tile_bytes = tiling.tile_m * tiling.tile_n * (4 if in_fp32 else out_itemsize)
    the_rest = START + tile_bytes / SM_STORE_BYTES * (1 + EXPOSED * (waves - 1))
    if tiling.cluster > 1:
        the_rest += CLUSTER_BARRIER * (2 if tiling.splits > 1 else 1)
    if tiling.layers > 1:
        the_rest += SECOND_KERNEL + 4 * tiling.layers * shape.m * shape.n / SLICE_BYTES
    return Cost(multiplying, _loading(tiling, shape, gpu, out_itemsize), the_rest)


def _together(one: float, other: float) -> float:
    """A soft maximum: activities overlap well, unless they take about equally long."""
    return (one**SHARPNESS + other**SHARPNESS) ** (1 / SHARPNESS)


def _k_tile_time(tiling: TileConfig) -> float:
    """The Tensor Cores set its pace, or else shared memory does."""
    m, n = tiling.tile_m, tiling.tile_n
    tall, wide = (n, m) if tiling.swapped else (m, n)
    rows_read = tall // WGMMA_M * (WGMMA_M + wide)  # every consumer reads all of the wide operand
    return max(
        2 * tall * wide * BLOCK_K / SM_FLOPS, (rows_read + tall + wide) / CLOCKS, SHORTEST_K_TILE
    )


def _k_tile_time_at_the_edge(tiling: TileConfig, shape: Shape) -> float:
    """TMA's time for one k-tile of the tile that overhangs the most."""
    rows, cols = tiling.grid(shape)
    height = tiling.tile_m * (rows if tiling.swapped else 1)  # `flexible` moves its last tiles up
    below = max(0, height - shape.m)
    beside = min(tiling.tile_n, cols * tiling.across * tiling.tile_n - shape.n)
    zeros = below / tiling.across + beside / tiling.down
    real = tiling.tile_m / tiling.across + tiling.tile_n / tiling.down - zeros
    return real / TMA_ROWS + zeros / TMA_ZERO_ROWS


def _loading(tiling: TileConfig, shape: Shape, gpu: Gpu, out_itemsize: int) -> float:
    """DRAM supplies each operand once. The L2 supplies it to every cluster that needs it."""
    rows, cols = tiling.grid(shape)
    a, b = 2 * shape.m * shape.k, 2 * shape.k * shape.n
    idle = 1 - tiling.blocks(shape) / (gpu.sms * max(1, tiling.waves(shape, gpu)))
    dram = (a + b + shape.m * shape.n * out_itemsize) / DRAM_BYTES * (1 + IDLE * idle)
    return _together(dram, (a * cols + b * rows) / L2_BYTES)
