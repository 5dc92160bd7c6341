from dataclasses import dataclass, field, replace

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import LAUNCH_ONLY
from gemm_lessons.kernels.hopper import multicast
from gemm_lessons.kernels.hopper.any_shape import check_depths, split_k_launches
from gemm_lessons.kernels.hopper.stages import (
    MBARRIER_BYTES,
    SWIZZLE_BYTES,
    SWIZZLE_ROWS,
    WARPGROUP_SIZE,
    WGMMA_M,
    stage_bytes,
)
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_LAYOUT
from gemm_lessons.kernels.tensor_cores.tiles import FRAGMENT
from gemm_lessons.kernels.tiling import check_group
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.l2 import tile_order
from gemm_lessons.models.placement import Wave, places_by_gpc
from gemm_lessons.models.swizzle import CHUNK_BYTES
from gemm_lessons.models.waves import fewest_blocks
from gemm_lessons.problems.layout import ceil_div, has_aligned_rows
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan
from gemm_lessons.runtime.program import File, Program

WIDEST = {64: 256, 128: 256, 192: 192, 256: 192}  # by block_m: what the registers can hold
PLACEMENT_BYTES = 3 * 144  # as in placement.cuh


@dataclass(frozen=True)
class Config:
    block_m: int = 128
    block_n: int = 256
    block_k: int = 64
    stages: int = 4
    cluster_m: int = 2  # blocks one above the other, which share b
    cluster_n: int = 1  # blocks side by side, which share a
    group: int = 8  # rows of clusters that are walked together, if there are several waves
    defer: bool = True  # whether a tile is stored during the next, where the registers allow
    layers: int = field(default=1, metadata=LAUNCH_ONLY)  # slices of K, which reduce_slices adds up
    read_once: bool = False  # whether the L2 is told that it need not keep a and b
    head_start: int = field(default=0, metadata=LAUNCH_ONLY)  # k-tiles prefetched into the L2
    swap: bool = False  # whether it computes b' a', to which the settings above then apply
    dependent_launch: bool = field(default=True, metadata=LAUNCH_ONLY)

    def __post_init__(self) -> None:
        require(self.block_m in WIDEST, "`block_m` must be 64, 128, 192 or 256.")
        require(self.cluster_m in (1, 2), "`cluster_m` must be 1 or 2.")
        require(self.cluster_n in (1, 2, 4), "`cluster_n` must be 1, 2 or 4.")
        # Each block that shares b loads a slice of it, which must start where the swizzle does.
        step = SWIZZLE_ROWS * self.cluster_m if self.swap else FRAGMENT
        widest = WIDEST[self.block_m]
        finer = self.swap and self.cluster_m > 1
        require(
            self.block_n in range(FRAGMENT, widest + 1, step),
            f"`block_n` must be a multiple of {step}, from 16 to {widest} for this `block_m`."
            + " With `cluster_m=1` it may be any multiple of 8." * finer,
        )
        check_depths(self)
        check_group(self.group)

    @property
    def consumers(self) -> int:
        return 2 if self.block_m == 256 else self.block_m // WGMMA_M

    @property
    def threads(self) -> int:
        return (1 + self.consumers) * WARPGROUP_SIZE

    @property
    def store_bytes(self) -> int:
        return self.consumers * WGMMA_M * SWIZZLE_BYTES  # a box for each consumer warp

    def shared_bytes(self, k_major: tuple[bool, bool]) -> int:
        sides = (self.block_n, self.block_m) if self.swap else (self.block_m, self.block_n)
        stage = stage_bytes(*sides, k_major) + 2 * MBARRIER_BYTES
        return self.stages * stage + self.store_bytes


def launch_header(one_wave: bool = False, whole_chunks: bool = False) -> File:
    """What the kernel may take for granted: a block for each tile, and rows of whole vectors."""
    facts = {"ONE_WAVE": one_wave, "WHOLE_CHUNKS": whole_chunks}
    lines = (f"constexpr bool {name} = {str(fact).lower()};\n" for name, fact in facts.items())
    return File("launch.cuh", "".join(lines))


def placement(config: Config, rows: int, cols: int, clusters: int, gpu: Gpu) -> bytes:
    """The table of placement.cuh, for a result of so many rows and columns of clusters."""
    size = config.cluster_m * config.cluster_n
    starts = [(index, 0, 0) for index in range(clusters)]
    if clusters == rows * cols:
        tile, cluster = (config.block_m, config.block_n), (config.cluster_m, config.cluster_n)
        order = tile_order("grouped", rows, cols, Wave(tile, cluster, (rows, cols)).best_group(gpu))
        starts = [(index, *tile) for index, tile in enumerate(order)]
    places = places_by_gpc(gpu, size, clusters) if config.layers == 1 else range(clusters)
    return b"".join(bytes(starts[place]) for place in places).ljust(PLACEMENT_BYTES, b"\0")


def launches(config: Config, problem: Matmul, program: Program, gpu: Gpu) -> Plan:
    m, n = problem.out.mT.shape if config.swap else problem.out.shape
    down, across = config.cluster_m, config.cluster_n
    rows, cols = ceil_div(m, down * config.block_m), ceil_div(n, across * config.block_n)
    clusters = fewest_blocks(rows * cols, max(1, gpu.clusters(down * across) // config.layers))
    row_bytes = problem.shape.n * problem.out.itemsize
    whole_chunks = has_aligned_rows(problem.out, CHUNK_BYTES) and row_bytes % CHUNK_BYTES == 0
    program = program.with_headers(launch_header(clusters == rows * cols, whole_chunks))
    grid, table = (clusters * down * across, 1), placement(config, rows, cols, clusters, gpu)
    return split_k_launches(config, problem, program, grid, (across, down), config.swap, (table,))


KERNEL = replace(
    multicast.KERNEL,
    file=source_beside(__file__),
    parent=multicast.KERNEL,
    requirements=ANY_LAYOUT,
    config=Config(),
    launches=launches,
    writes=(*multicast.KERNEL.writes, lambda config, problem: launch_header()),
)
