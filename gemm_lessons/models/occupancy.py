"""How many blocks an SM holds at once."""

from dataclasses import dataclass

from gemm_lessons.errors import require
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.gpu import BOOK_GPU, Gpu
from gemm_lessons.problems.layout import ceil_div, round_up

REGISTER_GRAIN = 8  # a thread's registers are handed out in eights
MOST_REGISTERS = 255  # for one thread
SCHEDULERS = 4  # an SM's quarters, each with its own warps, registers and Tensor Core

# By compute capability, from the toolkit's cuda_occupancy.h. The others have 32 blocks.
MOST_BLOCKS = dict.fromkeys((75, 86, 87, 88), 16) | dict.fromkeys((89, 101, 110, 120, 121), 24)


@dataclass(frozen=True)
class Occupancy:
    limits: dict[str, int]  # the blocks that each resource has room for
    warps_per_block: int

    @property
    def blocks(self) -> int:
        return min(self.limits.values())

    @property
    def warps(self) -> int:
        return self.blocks * self.warps_per_block

    @property
    def limited_by(self) -> str:
        return min(self.limits, key=self.limits.__getitem__)


def occupancy(threads: int, registers: int, shared_bytes: int, gpu: Gpu = BOOK_GPU) -> Occupancy:
    """For blocks of that many threads, with `registers` for each and `shared_bytes` in all."""
    require(threads > 0 and shared_bytes >= 0, "A block needs threads, and no negative memory.")
    warps = ceil_div(threads, WARP_SIZE)
    warp_registers = WARP_SIZE * round_up(max(registers, 1), REGISTER_GRAIN)
    shared_grain = 256 if gpu.capability < 80 else 128
    block_bytes = round_up(shared_bytes + gpu.shared_reserved or 1, shared_grain)
    limits = {
        "threads": gpu.threads_per_sm // WARP_SIZE // warps,
        "registers": gpu.registers_per_sm // SCHEDULERS // warp_registers * SCHEDULERS // warps,
        "shared memory": gpu.shared_per_sm // block_bytes,
        "block slots": MOST_BLOCKS.get(gpu.capability, 32),
    }
    return Occupancy(limits, warps)
