"""A producer, TMA and the consumers, sharing a circular buffer of stages and their mbarriers."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

STAGES, K_TILES = 3, 6
CONSUMER_WARPS = 8
STAGE_KB = 48

CORRECT, EXTRA_BYTES, NO_XOR, NO_FLIP = VARIANTS = (
    "correct",
    "too many bytes",
    "producer without ^ 1",
    "consumers never flip",
)


@dataclass
class Mbarrier:
    expected: int  # arrivals in each phase
    phase: int = 0
    arrived: int = 0
    owed_kb: int = 0

    def passes(self, parity: int) -> bool:
        """Whether the latest phase of that parity is over."""
        return self.phase % 2 != parity

    def update(self, arrivals: int = 0, kb: int = 0) -> str:
        self.arrived, self.owed_kb = self.arrived + arrivals, self.owed_kb + kb
        if self.arrived < self.expected or self.owed_kb:
            return ""
        self.phase, self.arrived = self.phase + 1, 0
        return f" That completes its phase {self.phase - 1}."


@dataclass
class Stage:
    full: Mbarrier = field(default_factory=lambda: Mbarrier(1))
    empty: Mbarrier = field(default_factory=lambda: Mbarrier(CONSUMER_WARPS))
    state: str = "free"  # then "loading", "landed" and "being read"; or "race"
    k_tile: int | None = None


@dataclass
class CircularBuffer:
    """Whoever is first in this order goes next: the producer, the consumers, TMA."""

    variant: str = CORRECT
    stages: list[Stage] = field(default_factory=lambda: [Stage() for _ in range(STAGES)])
    produced: int = 0
    consumed: int = 0
    released: int = 0
    in_flight: deque[int] = field(default_factory=deque)

    @property
    def producer_parity(self) -> int:
        """That it passes to its next wait."""
        return self.produced // STAGES % 2 ^ (self.variant != NO_XOR)

    @property
    def consumer_parity(self) -> int:
        return 0 if self.variant == NO_FLIP else self.consumed // STAGES % 2

    def run(self) -> Iterator[str]:
        """Changes this buffer a step at a time, and says what happened."""
        yield "Every barrier is new, and so in phase 0."
        while not any(stage.state == "race" for stage in self.stages):
            if story := self._produce() or self._release() or self._consume() or self._land():
                yield story
            else:
                stuck = "Deadlock: everyone is waiting, and no copy is in flight."
                yield "The tile is done." if self.released == K_TILES else stuck
                return

    def _produce(self) -> str | None:
        index = self.produced % STAGES
        stage, parity = self.stages[index], self.producer_parity
        if self.produced == K_TILES or not stage.empty.passes(parity):
            return None
        expected = STAGE_KB + 16 * (self.variant == EXTRA_BYTES)
        stage.full.update(1, expected)
        stage.state, stage.k_tile = "loading", self.produced
        self.in_flight.append(index)
        self.produced += 1
        return (
            f"empty[{index}] is in phase {stage.empty.phase}, so the producer's wait for parity "
            f"{parity} passes. It arrives at full[{index}], expects {expected} KB there, and "
            f"starts the loads of k-tile {stage.k_tile}."
        )

    def _land(self) -> str | None:
        if not self.in_flight:
            return None
        stage = self.stages[index := self.in_flight.popleft()]
        stage.state = "landed"
        story = f"The {STAGE_KB} KB of k-tile {stage.k_tile} land and are counted on full[{index}]."
        return story + stage.full.update(kb=-STAGE_KB)

    def _consume(self) -> str | None:
        index = self.consumed % STAGES
        stage, parity = self.stages[index], self.consumer_parity
        if self.consumed == K_TILES or not stage.full.passes(parity):
            return None
        story = (
            f"full[{index}] is in phase {stage.full.phase}, so the consumers' wait for parity "
            f"{parity} passes. They start the WGMMAs of k-tile {self.consumed}."
        )
        stage.state = "being read" if stage.state == "landed" else "race"
        self.consumed += 1
        return story + " But its loads have not landed: a race." * (stage.state == "race")

    def _release(self) -> str | None:
        """Of the k-tile before the one that is running, or of the very last."""
        if self.released >= self.consumed - (self.consumed < K_TILES):
            return None
        stage = self.stages[index := self.released % STAGES]
        story = (
            f"The WGMMAs of k-tile {self.released} are done, and all {CONSUMER_WARPS} consumer "
            f"warps arrive at empty[{index}]."
        )
        stage.state, stage.k_tile = "free", None
        self.released += 1
        return story + stage.empty.update(CONSUMER_WARPS)
