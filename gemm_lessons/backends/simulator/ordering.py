"""Fences, acquire and release: how one thread's accesses become ordered before another block's.

The rules are those of the PTX ISA's "Memory Consistency Model": "Release and Acquire Patterns"
and "Memory synchronization". A pattern's fence and its strong access are in one thread. A barrier
may part them only if the fence is fence.sc, as __threadfence() is: "Fence-SC Order" then does it.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, IntEnum
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from gemm_lessons.backends.simulator.clocks import (
    GLOBAL,
    HOLDER,
    KINDS,
    STARTED,
    ByCluster,
    Clock,
    Clocks,
    News,
    grouped,
    later,
    merged,
)
from gemm_lessons.backends.simulator.threads import Threads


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
    sequential: bool = False  # fence.sc
    volatile: bool = False
    observes: bool = True  # `red` does not, though it reads
    coherent: bool = True  # ld.global.nc is not


WEAK = Semantics()

Domain = tuple[Scope, int]  # who may be told: which block or cluster of the launch, or all
Released = dict[Domain, ByCluster]


class Heading(Enum):
    """Of a clock's news. The first two are paired with a domain."""

    FENCED = "what the next strong write will release"
    OBSERVED = "what the next fence will acquire"
    ACQUIRED = "what other clusters are known to have done"


class Ordering:
    def __init__(self, threads: Threads, clocks: Clocks) -> None:
        self.threads, self.clocks = threads, clocks
        self.any_fenced = False

    def fence(self, threads: np.ndarray, how: Semantics) -> None:
        for clock, own in self.clocks.holders(threads):
            clock = self._acquired(clock, own[0], how) if how.acquires else clock
            if how.releases:
                released = self._released(clock, own[0], how.scope)
                clock = _told(clock, Heading.FENCED, released, passed_on=how.sequential)
                self.any_fenced = True
            self.clocks.hold(own, clock)

    def restricted_fence(self, threads: np.ndarray, kinds: Sequence[int]) -> None:
        """It releases to the cluster only events of these kinds (the ISA's "membar/fence")."""
        for clock, own in self.clocks.holders(threads):
            times = self.clocks.with_own(clock) * np.isin(KINDS, kinds)[:, None]
            news = {self.threads.cluster_of(own[0]): times}
            released = dict.fromkeys(self._domains(own[0], Scope.CLUSTER), news)
            self.clocks.hold(own, _told(clock, Heading.FENCED, released, passed_on=False))

    def arrival(self, threads: np.ndarray, relaxed: bool) -> Clock:
        """A relaxed one hands on only what a fence has released (the ISA's "barrier.cluster")."""
        if not relaxed:
            return self.clocks.release(threads)
        parts = []
        for clock, own in self.clocks.holders(threads):
            cluster = self.threads.cluster_of(own[0])
            others = dict(self._fenced(clock, own).get((Scope.CLUSTER, cluster), {}))
            times = others.pop(cluster, self.clocks.blank.times).copy()
            times[STARTED, HOLDER] = self.clocks.tick(0)
            news: News = {Heading.ACQUIRED: others} if others else {}
            parts.append(Clock(self.clocks.signed(times, own), news))
        return reduce(or_, parts)

    def strong_access(
        self,
        released: dict[int, Released],
        offsets: np.ndarray,
        threads: np.ndarray,
        how: Semantics,
        reads: bool,
        writes: bool,
    ) -> None:
        """`released` holds, by offset, what a strong read of the region would observe."""
        if not (released or self.any_fenced or how.releases):
            return
        for place, sharing in grouped(threads, offsets):
            if not (writes or released.get(place)):
                continue
            for clock, own in self.clocks.holders(sharing):
                found = released.get(place, {}) if reads else {}
                if found and how.observes:
                    clock = _told(clock, Heading.OBSERVED, found, passed_on=True)
                    clock = self._acquired(clock, own[0], how) if how.acquires else clock
                    self.clocks.hold(own, clock)
                if writes:  # an atomic passes on what it finds
                    if how.releases:
                        now = self._released(clock, own[0], how.scope)
                        clock = _told(clock, Heading.FENCED, now, passed_on=False)
                    released[place] = merged(found, self._fenced(clock, own), later)

    def times_known(self, clock: Clock, cluster: int) -> np.ndarray:
        """For each agent of another cluster, the time up to which its accesses are ordered."""
        return clock.news.get(Heading.ACQUIRED, {}).get(cluster, self.clocks.blank.times)[GLOBAL]

    def _domains(self, thread: int, widest: Scope) -> list[Domain]:
        block = int(self.threads.first + thread) // self.threads.per_block
        cluster = self.threads.cluster_of(thread)
        return [(Scope.BLOCK, block), (Scope.CLUSTER, cluster), (Scope.GPU, 0)][:widest]

    def _released(self, clock: Clock, thread: int, scope: Scope) -> Released:
        own = {self.threads.cluster_of(thread): self.clocks.with_own(clock)}
        return dict.fromkeys(
            self._domains(thread, scope), clock.news.get(Heading.ACQUIRED, {}) | own
        )

    def _fenced(self, clock: Clock, holders: np.ndarray) -> Released:
        news = merged(clock.news, clock.private, later)
        return {
            domain: self.clocks.signed_news(news[Heading.FENCED, domain], holders)
            for domain in self._domains(holders[0], Scope.GPU)
            if (Heading.FENCED, domain) in news
        }

    def _acquired(self, clock: Clock, thread: int, how: Semantics) -> Clock:
        seen = clock.news if how.sequential else clock.private
        parts = [seen.get((Heading.OBSERVED, x), {}) for x in self._domains(thread, how.scope)]
        if not (others := dict(reduce(later, parts))):
            return clock
        times = others.pop(self.threads.cluster_of(thread), self.clocks.blank.times)
        return clock | Clock(times, {Heading.ACQUIRED: others})


def _told(clock: Clock, heading: Heading, released: Released, passed_on: bool) -> Clock:
    news: News = {(heading, domain): times for domain, times in released.items()}
    clock = replace(clock, private=merged(clock.private, news, later))
    return replace(clock, news=merged(clock.news, news, later)) if passed_on else clock
