"""How long a Hopper kernel takes, from the way that it cuts a product up.

The constants are an H100's: its known rates, and round figures fitted to timings of many cuts. They
need only rank the cuts, and benchmarks/cost_model.py measures how well they do.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.shape import Shape

BLOCK_K = 64  # terms of K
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
    swapped: bool = False  # whether N runs along WGMMA's 64 rows
    down: int = 1  # a cluster's tiles, which share their loads
    across: int = 1
    splits: int = 1  # of K, among the blocks of a cluster
    layers: int = 1  # of K, among clusters

    def __str__(self) -> str:
        parts = [f"{self.tile_m}×{self.tile_n}{' swapped' * self.swapped}"]
        parts += [f"in {self.down}×{self.across} clusters"] * (self.down * self.across > 1)
        parts += [f"{self.splits} splits"] * (self.splits > 1)
        parts += [f"{self.layers} layers"] * (self.layers > 1)
        return ", ".join(parts)

    @property
    def cluster(self) -> int:
        return self.down * self.across * self.splits

    def grid(self, shape: Shape) -> tuple[int, int]:
        """The result's rows and columns, counted in clusters."""
        height, width = self.down * self.tile_m, self.across * self.tile_n
        return ceil_div(shape.m, height), ceil_div(shape.n, width)

    def clusters(self, shape: Shape) -> int:
        """In one layer."""
        rows, cols = self.grid(shape)
        return rows * cols

    def blocks(self, shape: Shape) -> int:
        """If each had one tile."""
        return self.clusters(shape) * self.cluster * self.layers

    def k_tiles(self, shape: Shape) -> int:
        """Of one tile's K loop."""
        return max(1, ceil_div(shape.k, BLOCK_K * self.splits * self.layers))

    def waves(self, shape: Shape, gpu: Gpu) -> int:
        return ceil_div(self.clusters(shape), max(1, gpu.clusters(self.cluster) // self.layers))


@dataclass(frozen=True)
class Cost:
    """In microseconds."""

    multiplying: float  # by the busiest SM
    loading: float  # by the whole GPU, meanwhile
    the_rest: float  # starting, storing, and adding up the parts of K

    @property
    def total(self) -> float:
        return _together(self.multiplying, self.loading) + self.the_rest


def cost(cut: TileConfig, shape: Shape, gpu: Gpu, out_itemsize: int = 2) -> Cost:
    waves = cut.waves(shape, gpu)
    turn = _turn(cut)
    last_turn = max(turn, _turn_at_the_edge(cut, shape))
    multiplying = cut.k_tiles(shape) * ((waves - 1) * turn + last_turn)

    sums = cut.swapped or cut.layers > 1  # whether the tile leaves its registers as fp32
    tile_bytes = cut.tile_m * cut.tile_n * (4 if sums else out_itemsize)
    the_rest = START + tile_bytes / SM_STORE_BYTES * (1 + EXPOSED * (waves - 1))
    if cut.cluster > 1:
        the_rest += CLUSTER_BARRIER * (2 if cut.splits > 1 else 1)
    if cut.layers > 1:
        the_rest += SECOND_KERNEL + 4 * cut.layers * shape.m * shape.n / SLICE_BYTES
    return Cost(multiplying, _loading(cut, shape, gpu, out_itemsize), the_rest)


def _together(one: float, other: float) -> float:
    """A soft maximum: activities overlap well, unless they take about equally long."""
    return (one**SHARPNESS + other**SHARPNESS) ** (1 / SHARPNESS)


def _turn(cut: TileConfig) -> float:
    """The Tensor Cores set its pace, or else shared memory does."""
    tall, wide = (cut.tile_n, cut.tile_m) if cut.swapped else (cut.tile_m, cut.tile_n)
    rows_read = tall // WGMMA_M * (WGMMA_M + wide)  # every consumer reads all of the wide operand
    return max(
        2 * tall * wide * BLOCK_K / SM_FLOPS, (rows_read + tall + wide) / CLOCKS, SHORTEST_K_TILE
    )


def _turn_at_the_edge(cut: TileConfig, shape: Shape) -> float:
    """TMA's time for a turn of the tile that overhangs the most."""
    rows, cols = cut.grid(shape)
    height = cut.tile_m * (rows if cut.swapped else 1)  # `flexible` moves its last tiles up
    below = max(0, height - shape.m)
    beside = min(cut.tile_n, cols * cut.across * cut.tile_n - shape.n)
    zeros = below / cut.across + beside / cut.down
    real = cut.tile_m / cut.across + cut.tile_n / cut.down - zeros
    return real / TMA_ROWS + zeros / TMA_ZERO_ROWS


def _loading(cut: TileConfig, shape: Shape, gpu: Gpu, out_itemsize: int) -> float:
    """DRAM supplies each operand once. The L2 supplies it to every cluster that needs it."""
    rows, cols = cut.grid(shape)
    a, b = 2 * shape.m * shape.k, 2 * shape.k * shape.n
    idle = 1 - cut.blocks(shape) / (gpu.sms * max(1, cut.waves(shape, gpu)))
    dram = (a + b + shape.m * shape.n * out_itemsize) / DRAM_BYTES * (1 + IDLE * idle)
    return _together(dram, (a * cols + b * rows) / L2_BYTES)
