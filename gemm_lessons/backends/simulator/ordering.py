"""Fences, acquire and release: how one thread's accesses become ordered before another block's.

The rules are those of the PTX ISA's "Memory Consistency Model": "Release and Acquire Patterns"
and "Memory synchronization". One is relaxed, as working kernels relax it: the fence and the strong
access of a pattern may be in different threads, if a barrier orders the two.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from gemm_lessons.backends.simulator.clocks import ORDERED, Clocks
from gemm_lessons.backends.simulator.threads import Threads
from gemm_lessons.models.banks import WARP_SIZE

Warps = TypeVar("Warps", int, np.ndarray)


class Scope(IntEnum):
    """The threads that an operation can synchronize with. A weak one has none."""

    WEAK = 0
    BLOCK = 1
    CLUSTER = 2
    GPU = 3


class Semantics(NamedTuple):
    scope: Scope = Scope.WEAK
    acquires: bool = False
    releases: bool = False
    volatile: bool = False
    observes: bool = True  # `red` does not, though it reads
    coherent: bool = True  # ld.global.nc is not


WEAK = Semantics()

# Vector clocks, each of which says what one cluster has done. The key holds the cluster's number,
# and then who may be told: a scope, and which block or cluster of the launch that is.
Knowledge = dict[tuple[int, Scope, int], np.ndarray]


def _merged(parts: Iterable[Knowledge]) -> Knowledge:
    whole: Knowledge = {}
    for part in parts:
        differing = [key for key in whole.keys() & part.keys() if whole[key] is not part[key]]
        whole |= part | {key: np.maximum(whole[key], part[key]) for key in differing}
    return whole


class History:
    """What each warp of a wave has learnt, and when. Barriers pass that on to other warps."""

    def __init__(self, clocks: Clocks) -> None:
        self.clocks = clocks
        self.by_warp: dict[int, list[tuple[int, Knowledge]]] = defaultdict(list)

    def add(self, warp: int, knowledge: Knowledge) -> None:
        if knowledge:
            events = self.by_warp[warp]
            earlier = [each for _, each in events[-1:]]
            events.append((self.clocks.tick(0), _merged([*earlier, knowledge])))

    def known_to(self, warp: int) -> Knowledge:
        parts, first = [], warp - warp % self.clocks.warps
        for other in self.by_warp.keys() & range(first, first + self.clocks.warps):
            events, time = self.by_warp[other], self.clocks.known[warp, ORDERED, other - first]
            count = len(events) if other == warp else bisect_right(events, time, key=lambda x: x[0])
            parts += [events[count - 1][1]] * bool(count)
        return _merged(parts)


class Ordering:
    def __init__(self, threads: Threads, clocks: Clocks) -> None:
        self.threads, self.clocks = threads, clocks
        self.fenced, self.observed, self.acquired = (History(clocks) for _ in range(3))

    def fence(self, warps: np.ndarray, semantics: Semantics) -> None:
        for warp in warps.tolist():
            if semantics.acquires:
                self._acquire(warp, semantics.scope)
            if semantics.releases:
                self.fenced.add(warp, self._release(warp, semantics.scope))

    def strong_access(
        self,
        released: dict[int, Knowledge],
        offsets: np.ndarray,
        threads: np.ndarray,
        semantics: Semantics,
        reads: bool,
        writes: bool,
    ) -> None:
        """`released` holds, by offset, what a strong read of the region would observe."""
        if not (released or self.fenced.by_warp or semantics.releases):
            return
        for warp in np.unique(threads // WARP_SIZE).tolist():
            places = set(offsets[threads // WARP_SIZE == warp].tolist())
            if reads and semantics.observes:
                self.observed.add(warp, _merged(released.get(x, {}) for x in places))
                if semantics.acquires:
                    self._acquire(warp, semantics.scope)
            if writes:
                own = [self._release(warp, semantics.scope)] if semantics.releases else []
                sent = _merged([self.fenced.known_to(warp), *own])
                for place in places:
                    earlier = reads and released.get(place)  # an atomic passes on what it finds
                    released[place] = _merged([earlier, sent]) if earlier else sent

    def times_known(self, warp: int, cluster: int) -> np.ndarray:
        """For each agent of another cluster, the latest stamp that is ordered before this warp."""
        clock = self.acquired.known_to(warp).get((cluster, Scope.WEAK, 0), self.clocks.blank())
        return clock[ORDERED]

    def _domains(self, warp: int, widest: Scope) -> list[tuple[Scope, int]]:
        thread = self.threads.first + warp * WARP_SIZE
        sizes = {Scope.BLOCK: self.threads.per_block, Scope.CLUSTER: self.threads.per_cluster}
        domains = [(scope, thread // size) for scope, size in sizes.items()] + [(Scope.GPU, 0)]
        return domains[:widest]

    def cluster_of(self, warp: Warps) -> Warps:
        """Its number in the launch."""
        return self.threads.first_cluster + warp // self.clocks.warps

    def _release(self, warp: int, scope: Scope) -> Knowledge:
        clocks = {cluster: clock for (cluster, *_), clock in self.acquired.known_to(warp).items()}
        (clocks[self.cluster_of(warp)],) = self.clocks.release(np.array([warp]))
        domains = self._domains(warp, scope)
        return {(x, *domain): clock for x, clock in clocks.items() for domain in domains}

    def _acquire(self, warp: int, scope: Scope) -> None:
        domains = self._domains(warp, scope)
        observed = self.observed.known_to(warp).items()
        gained = _merged(
            {(key[0], Scope.WEAK, 0): clock for key, clock in observed if key[1:] == domain}
            for domain in domains
        )
        if (own := gained.pop((self.cluster_of(warp), Scope.WEAK, 0), None)) is not None:
            self.clocks.acquire(np.array([warp]), own)
        self.acquired.add(warp, gained)
