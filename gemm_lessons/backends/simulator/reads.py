"""The reads of shared memory that a write must come after."""

import numpy as np

from gemm_lessons.backends.simulator.clocks import READS, Clocks
from gemm_lessons.models.banks import WARP_SIZE

LANE = WARP_SIZE - 1
MOST_PENDING = 256  # instructions


class Reads:
    """For each granule and warp: the latest read, and the latest by another of its lanes.

    Each is a stamp, time * 32 + lane. The warpgroups' WGMMAs count as the lanes of one more warp.
    """

    def __init__(self, granules: int, clocks: Clocks) -> None:
        self.clocks = clocks
        self.warps = clocks.first_mbarrier // WARP_SIZE + 1
        self.latest, self.rival = np.zeros((2, granules, self.warps), np.int32)
        self.any_entered = False
        # Most reads have been ordered by a barrier before the next write, and are never entered.
        self.pending: list[tuple[np.ndarray, np.ndarray, int]] = []

    def add(self, granules: np.ndarray, agents: np.ndarray, time: int) -> None:
        self.pending.append((granules, agents, time))
        if len(self.pending) > MOST_PENDING:
            self._settle()

    def _settle(self) -> None:
        known_to_all = self.clocks.horizon(READS) if self.pending else 0
        for granules, agents, time in self.pending:
            if time > known_to_all or agents[0] >= self.clocks.threads.per_cluster:
                self._enter(granules, agents, time)
        self.pending = []

    def _enter(self, granules: np.ndarray, agents: np.ndarray, time: int) -> None:
        places = granules * self.warps + (agents >> 5)
        stamps = (agents & LANE).astype(np.int32) + time * WARP_SIZE
        earlier = self.latest.take(places)
        self.latest.reshape(-1)[places] = stamps
        kept = self.latest.take(places)  # of lanes that read one place, the last
        rivals = np.where(kept == stamps, earlier, stamps)
        differ = (rivals ^ kept) & LANE != 0
        self.rival.reshape(-1)[places[differ]] = rivals[differ]
        self.any_entered = True

    def first_unordered(
        self, granules: np.ndarray, threads: np.ndarray
    ) -> tuple[int, int, int, int] | None:
        """A granule, the thread that would write it, and the agent and time of the read."""
        self._settle()
        threads = np.broadcast_to(threads, granules.shape[1:])
        for table in (self.latest, self.rival) if self.any_entered else ():
            stamps = table.take(granules, axis=0)
            pieces, lanes, warps = np.nonzero(stamps)
            stamps, writers = stamps[pieces, lanes, warps], threads[lanes]
            times, readers = stamps >> 5, warps * WARP_SIZE + (stamps & LANE)
            unsafe = times > self.clocks.known(READS, writers, readers)
            if (unsafe := unsafe & (readers != self.clocks.agent[writers])).any():
                first = unsafe.argmax()
                granule = granules[pieces[first], lanes[first]]
                return int(granule), int(writers[first]), int(readers[first]), int(times[first])
        return None
