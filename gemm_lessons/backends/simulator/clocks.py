"""Vector clocks: which accesses of the others each thread knows to have happened.

The simulator runs threads in lockstep, so a kernel that lacks a barrier still gets right numbers.
Only these clocks can tell that nothing forced the order in which its accesses happened to come.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import TypeVar

import numpy as np

from gemm_lessons.backends.simulator.threads import WARPGROUP_SIZE, Threads, Who
from gemm_lessons.errors import require
from gemm_lessons.problems.layout import ceil_div

# A clock has a row for each kind of event, since some fences and barriers order only a few: any
# access to global memory; a write, a read and an mbarrier.init in shared memory; a reach into
# another block; the thread's start; and a write to shared memory that the async proxy can see.
KINDS = GLOBAL, WRITES, READS, INITS, VISITS, STARTED, ASYNC_PROXY = range(7)

# Its last two columns: the kernel before this one, and whichever thread holds the clock.
PREVIOUS_KERNEL, HOLDER = -2, -1

MBARRIERS_PER_BLOCK = 32  # that copies count their bytes on

Key = TypeVar("Key")
Value = TypeVar("Value")
ByCluster = dict[int, np.ndarray]  # times, by the cluster's number in the launch
News = dict[Hashable, ByCluster]  # under the headings of ordering.py


def merged(
    a: dict[Key, Value], b: dict[Key, Value], join: Callable[[Value, Value], Value]
) -> dict[Key, Value]:
    if a is b or not (a and b):
        return a or b
    return a | b | {x: join(a[x], b[x]) for x in a.keys() & b.keys() if a[x] is not b[x]}


def later(a: ByCluster, b: ByCluster) -> ByCluster:
    return merged(a, b, np.maximum)


@dataclass(frozen=True, eq=False)
class Clock:
    times: np.ndarray  # [kind, agent], of the holder's own cluster
    news: News = field(default_factory=dict)  # which barriers pass on
    private: News = field(default_factory=dict)  # which they do not

    def __or__(self, other: "Clock") -> "Clock":
        if not (self.news or self.private) and (self.times <= other.times).all():
            return other  # so that the threads which leave a barrier share one clock again
        return Clock(
            np.maximum(self.times, other.times),
            merged(self.news, other.news, later),
            merged(self.private, other.private, later),
        )


def grouped(threads: np.ndarray, keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each key, with the threads that have it."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order])) + 1
    for members in np.split(order, starts):
        yield int(keys[members[0]]), threads[members]


class Clocks:
    """An agent is whatever touches memory on its own time.

    First come a cluster's threads, then its warpgroups (for their WGMMAs), then its mbarriers (for
    the copies that count on them). Threads that know the same hold the same clock.
    """

    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self.agent = threads.index % threads.per_cluster  # of each thread
        self.first_mbarrier = threads.per_cluster + ceil_div(threads.per_cluster, WARPGROUP_SIZE)
        self._agents = self.first_mbarrier + MBARRIERS_PER_BLOCK * threads.cluster_size
        self.blank = Clock(np.zeros((len(KINDS), self._agents + 2), np.int32))
        self._lines = [0, 0]  # of the source, by time. 0 is never, and 1 is the start
        self._mbarriers: dict[int, int] = {}  # how many each cluster has enrolled

        # The clocks that are held, with their times in one array for looking up many at once.
        self._clocks, self._table = [self.blank], self.blank.times[None].copy()
        self._slot = np.zeros(threads.count, np.intp)
        self._free: list[int] = []

    def tick(self, line: int) -> int:
        self._lines.append(line)
        return self.now

    @property
    def now(self) -> int:
        return len(self._lines) - 1

    def line_at(self, time: int) -> int:
        return self._lines[time]

    def warpgroup_agent(self, thread: int) -> int:
        return self.threads.per_cluster + int(self.agent[thread]) // WARPGROUP_SIZE

    def new_mbarrier_agent(self, thread: int) -> int:
        cluster = thread // self.threads.per_cluster
        agent = self._mbarriers[cluster] = self._mbarriers.get(cluster, self.first_mbarrier - 1) + 1
        require(
            agent < self._agents,
            f"The simulator follows copies on {MBARRIERS_PER_BLOCK} mbarriers a block. Use fewer.",
        )
        return agent

    def known(self, kind: int, who: Who, agents: np.ndarray | int) -> np.ndarray:
        """The time up to which each thread knows of each agent's events of this kind."""
        _, kinds, columns = self._table.shape
        agents = agents % columns if isinstance(agents, int) else agents
        return self._table.take((self._slot[who] * kinds + kind) * columns + agents)

    def horizon(self, kind: int) -> int:
        """The time up to which every running thread knows of every thread of its cluster."""
        slots = np.flatnonzero(np.bincount(self._slot[~self.threads.exited]))
        return int(self._table[slots, kind, : self.threads.per_cluster].min(initial=self.now))

    def holders(self, threads: np.ndarray) -> list[tuple[Clock, np.ndarray]]:
        """These threads, in groups of one block and one clock, in the order of their first."""
        keys = self._slot[threads] * self.threads.blocks + self.threads.block[threads]
        groups = sorted(grouped(threads, keys), key=lambda group: group[1][0])
        return [(self._clocks[key // self.threads.blocks], own) for key, own in groups]

    def hold(self, threads: np.ndarray, clock: Clock) -> None:
        if not self._free:
            self._make_room()
        self._slot[threads] = slot = self._free.pop()
        self._clocks[slot], self._table[slot] = clock, clock.times

    def completed(self, agent: int) -> Clock:
        """Of an asynchronous agent: all that it has begun is over."""
        times = self.blank.times.copy()
        times[:ASYNC_PROXY, agent] = self.tick(0)
        return Clock(times)

    def with_own(self, clock: Clock, kinds: Sequence[int] = KINDS[:ASYNC_PROXY]) -> np.ndarray:
        """Its times, and the holder's own events of these kinds until now."""
        times = clock.times.copy()
        times[kinds, HOLDER] = self.now
        return times

    def signed(self, times: np.ndarray, holders: np.ndarray) -> np.ndarray:
        """As others must be told it: with the holders' names in place of HOLDER."""
        if not times[:, HOLDER].any():
            return times
        times, agents = times.copy(), self.agent[holders]
        times[:, agents] = np.maximum(times[:, agents], times[:, HOLDER, None])
        times[:, HOLDER] = 0
        return times

    def signed_news(self, news: ByCluster, holders: np.ndarray) -> ByCluster:
        own = self.threads.cluster_of(holders[0])
        if own not in news or not news[own][:, HOLDER].any():
            return news
        return news | {own: self.signed(news[own], holders)}

    def release(self, threads: np.ndarray) -> Clock:
        """What threads of one cluster hand on when they arrive: all they know and have done."""
        parts = (
            Clock(
                self.signed(self.with_own(clock), own),
                {heading: self.signed_news(x, own) for heading, x in clock.news.items()},
            )
            for clock, own in self.holders(threads)
        )
        return reduce(or_, parts)

    def acquire(self, threads: np.ndarray, clock: Clock) -> None:
        takers: dict[Clock, list[np.ndarray]] = {}
        for held, own in self.holders(threads):
            takers.setdefault(held | clock, []).append(own)
        for joined, parts in takers.items():
            self.hold(np.concatenate(parts), joined)

    def fence_proxy(self, threads: np.ndarray) -> None:
        for clock, own in self.holders(threads):
            times = self.with_own(clock, [ASYNC_PROXY])
            np.maximum(times[ASYNC_PROXY], times[WRITES], out=times[ASYNC_PROXY])
            self.hold(own, replace(clock, times=times))

    def _make_room(self) -> None:
        in_use = np.bincount(self._slot, minlength=2 * len(self._clocks)) > 0
        if 4 * in_use.sum() > len(self._clocks):
            self._clocks, self._table = self._clocks * 2, np.tile(self._table, (2, 1, 1))
        self._free = np.flatnonzero(~in_use[: len(self._clocks)]).tolist()
