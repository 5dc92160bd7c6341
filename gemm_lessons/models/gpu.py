"""What the package needs to know about a GPU."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# Compute capabilities, written as 90 for 9.0, from Turing to Blackwell.
KNOWN_CAPABILITIES = (75, 80, 86, 89, 90, 100, 120)


def architecture(capability: int) -> str:
    """The compiler's name for a GPU. From Hopper on, an "a" unlocks its own instructions."""
    return f"sm_{capability}{'a' * (capability >= 90)}"


@dataclass(frozen=True)
class Architectures:
    """A range of compute capabilities. Iterating gives the known architectures in it."""

    oldest: int
    newest: int | None = None

    def include(self, capability: int) -> bool:
        return self.oldest <= capability <= (self.newest or capability)

    def __iter__(self) -> Iterator[str]:
        return map(architecture, filter(self.include, KNOWN_CAPABILITIES))

    def __str__(self) -> str:
        if self.newest is None:
            return f"compute capability {self.oldest / 10} or later"
        upper = "" if self.newest == self.oldest else f" to {self.newest / 10}"
        return f"compute capability {self.oldest / 10}{upper}"


TURING_ON = Architectures(75)
AMPERE_ON = Architectures(80)
HOPPER = Architectures(90, 90)


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    sms: int
    threads_per_sm: int
    registers_per_sm: int
    shared_per_sm: int  # bytes
    shared_per_block: int
    l2_bytes: int
    resident_clusters: tuple[int, ...] = ()  # of 1 block, of 2 and so on, if the driver was asked

    @property
    def architecture(self) -> str:
        return architecture(self.capability)

    @property
    def shared_reserved(self) -> int:
        """The system's own bytes of shared memory, in every block."""
        return self.shared_per_sm - self.shared_per_block

    @property
    def gpcs(self) -> tuple[int, ...]:
        """The SMs in each graphics processing cluster. It is empty where that is unknown."""
        return GPCS.get(self.resident_clusters, ())

    def clusters(self, size: int) -> int:
        """How many run at once, if each block needs a whole SM.

        A cluster stays within one GPC. Those differ from chip to chip, so without the
        driver's answer this is an estimate.
        """
        if size <= len(self.resident_clusters):
            return max(1, min(self.resident_clusters[size - 1], self.sms // size))
        usable = self.sms if size <= 2 else self.sms - self.sms // 11
        return max(1, usable // size)


def file_name_for(gpu_name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", gpu_name)


KB, MB = 2**10, 2**20

# The GPU that the book's recordings come from.
BOOK_GPU = Gpu(
    *("NVIDIA H100 80GB HBM3", 90, 132, 2048, 65536, 228 * KB, 227 * KB, 50 * MB),
    resident_clusters=(132, 66, 39, 30, 22, 17, 15, 15),
)

# By the resident clusters that they explain. Four pairs of SMs take clusters as if each were a GPC.
GPCS = {BOOK_GPU.resident_clusters: (2, 2, 2, 2, 16, 16, 16, 8, 16, 16, 18, 18)}

# One GPU of each known capability, from NVIDIA's specifications.
GPUS = {
    "T4": Gpu("a T4", 75, 40, 1024, 65536, 64 * KB, 64 * KB, 4 * MB),
    "A100": Gpu("an A100", 80, 108, 2048, 65536, 164 * KB, 163 * KB, 40 * MB),
    "RTX 30": Gpu("an RTX 3090", 86, 82, 1536, 65536, 100 * KB, 99 * KB, 6 * MB),
    "RTX 40": Gpu("an RTX 4090", 89, 128, 1536, 65536, 100 * KB, 99 * KB, 72 * MB),
    "H100": BOOK_GPU,
    "B200": Gpu("a B200", 100, 148, 2048, 65536, 228 * KB, 227 * KB, 126 * MB),
    "RTX 50": Gpu("an RTX 5090", 120, 170, 1536, 65536, 100 * KB, 99 * KB, 96 * MB),
}
