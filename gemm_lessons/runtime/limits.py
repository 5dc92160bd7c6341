"""Refuses a launch that the GPU would refuse, and says why."""

import math

from gemm_lessons.errors import Unsupported
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.models.occupancy import REGISTER_GRAIN
from gemm_lessons.problems.layout import round_up
from gemm_lessons.runtime.binary import Resources
from gemm_lessons.runtime.plan import Launch, xyz

MAX_THREADS = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)


def check_launch(launch: Launch, resources: Resources, gpu: Gpu) -> None:
    name = launch.program.source.name
    threads = math.prod(launch.block)
    shared = launch.shared_bytes + resources.static_shared_bytes
    registers = round_up(threads, WARP_SIZE) * round_up(resources.registers, REGISTER_GRAIN)
    for what, needed, limit in (
        ("threads", threads, MAX_THREADS),
        ("bytes of shared memory", shared, gpu.shared_per_block),
        ("registers", registers, gpu.registers_per_sm),
    ):
        if needed > limit:
            raise Unsupported(
                f"{name} needs {needed:,} {what} in a block, but {gpu.name} allows {limit:,}. "
                "Configure smaller tiles or fewer stages."
            )
    if threads > resources.max_threads:
        raise Unsupported(
            f"{name} is launched with {threads:,} threads in a block, but its __launch_bounds__ "
            f"allows {resources.max_threads:,}. Raise that bound."
        )
    if any(not 0 < side <= limit for side, limit in zip(xyz(launch.grid), MAX_GRID, strict=True)):
        raise Unsupported(
            f"{name} needs a grid of {launch.grid} blocks, but each side must be from 1 to "
            f"{MAX_GRID}. Configure larger tiles, or split the problem."
        )
