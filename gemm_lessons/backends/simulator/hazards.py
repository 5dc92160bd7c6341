"""Remembers who last touched each piece of shared memory, and faults an access that is unsafe."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemm_lessons.backends.simulator.clocks import ASYNC_PROXY, HOLDER, INITS, WRITES, Clocks
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.reads import Reads
from gemm_lessons.backends.simulator.threads import Threads, Who
from gemm_lessons.models.banks import WARP_SIZE

IN_FLIGHT = 1 << 30  # added to the time of a cp.async that has not been waited for
NO_ORDER = "No barrier lies between the two, so either may come first."

Numbers = np.ndarray | int


class AsyncRead(NamedTuple):
    """A WGMMA or a TMA store, which may go on reading until it is waited for."""

    granules: np.ndarray
    line: int
    what: str


class Hazards:
    """A granule is as wide as the kernel's narrowest access. They come in arrays [piece, lane]."""

    def __init__(
        self, threads: Threads, total_bytes: int, granule: int, describe: Callable[[int], str]
    ) -> None:
        self.threads, self.granule, self.describe = threads, granule, describe
        self.clocks = Clocks(threads)
        self.line = 0  # of the instruction that is running

        count = total_bytes // granule
        self.written = np.zeros(count, np.int32)  # a time, or 0 for never
        self.writer = np.zeros(count, np.intp)  # an agent
        self.by_tma = np.zeros(count, bool)  # if its writer is an mbarrier: not by st.async
        self.atomic = np.zeros(count, bool)
        self.reads = Reads(count, self.clocks)
        self.async_readers = np.zeros(count, np.int32)
        self.async_reads: dict[int, AsyncRead] = {}

    def granules(self, offsets: np.ndarray, size: int) -> np.ndarray:
        first = offsets[None] >> self.granule.bit_length() - 1
        return first + np.arange(size // self.granule)[:, None] if size > self.granule else first

    def read_atomically(self, granules: np.ndarray, who: Who) -> None:
        self.check_readable(granules, who, excused=self.atomic[granules])

    def read(self, granules: np.ndarray, who: Who) -> None:
        self.check_readable(granules, who)
        self.reads.add(granules, self.clocks.agent[who], self.clocks.tick(self.line))

    def write(self, granules: np.ndarray, who: Who) -> None:
        self._check_writable(granules, who)
        self.land(granules, who, self.line)

    def update(self, granules: np.ndarray, who: Who, reads: bool) -> None:
        """An atomic, which may come in any order with other atomics."""
        if reads:
            self.read_atomically(granules, who)
        else:
            excused = self.atomic[granules]
            self._check_write_is_over(granules, self.written[granules], who, "overwrites", excused)
        self._check_reads_are_over(granules, who)
        self.land(granules, who, self.line)
        self.atomic[granules] = True

    def start_copy(self, granules: np.ndarray, who: Who) -> None:
        """A cp.async. Nothing may touch its destination until `land`."""
        self.write(granules, who)
        self.written[granules] += IN_FLIGHT

    def land(self, granules: np.ndarray, who: Who, line: int) -> None:
        self._note_write(granules, self.clocks.agent[who], self.clocks.tick(line))

    def bulk_write(
        self, granules: np.ndarray, threads: np.ndarray, agent: int, by_tma: bool = True
    ) -> None:
        """A TMA load or an st.async, known only to those who wait on the mbarrier `agent`."""
        self._check_writable(granules, threads)
        self._note_write(granules, agent, self.clocks.tick(self.line))
        self.by_tma[granules] = by_tma

    def start_async_read(self, granules: np.ndarray, threads: np.ndarray, what: str) -> AsyncRead:
        """All these threads start it. Of those with one clock, two differ in what is their own."""
        granules = granules.reshape(-1, 1)
        for _, own in self.clocks.holders(threads):
            self.check_readable(granules.repeat(2, axis=1), own[[0, -1]])
            self._check_fenced(granules, own[:1], what)
        np.add.at(self.async_readers, granules, np.int32(1))
        read = AsyncRead(granules, self.line, what)
        self.async_reads[id(read)] = read
        return read

    def finish_async_read(self, read: AsyncRead, agent: int) -> None:
        np.subtract.at(self.async_readers, read.granules, np.int32(1))
        del self.async_reads[id(read)]
        self.reads.add(read.granules, np.array([agent]), self.clocks.tick(read.line))

    def check_readable(
        self, granules: np.ndarray, who: Who, excused: np.ndarray | bool = False, kind: int = WRITES
    ) -> None:
        times = self.written.take(granules)
        if not times.all():
            granule, thread = self._first(times == 0, granules, who)
            raise Fault(
                "uninitialized shared memory",
                thread,
                f"reads {self._name(granule)}, which nothing has written. "
                "On a GPU it would get whatever an earlier block left there.",
            )
        self._check_write_is_over(granules, times, who, "reads", excused, kind)

    def _note_write(self, granules: np.ndarray, agent: Numbers, time: int) -> None:
        self.written[granules], self.writer[granules], self.atomic[granules] = time, agent, False

    def _check_writable(self, granules: np.ndarray, who: Who) -> None:
        self._check_write_is_over(granules, self.written.take(granules), who, "overwrites")
        self._check_reads_are_over(granules, who)

    def _check_write_is_over(
        self,
        granules: np.ndarray,
        times: np.ndarray,
        who: Who,
        verb: str,
        excused: np.ndarray | bool = False,
        kind: int = WRITES,
    ) -> None:
        writers = self.writer.take(granules)
        unsafe = times > self.clocks.known(kind, who, writers)
        if not unsafe.any():
            return
        own = (writers == self.clocks.agent[who]) & (times < IN_FLIGHT)
        if not (unsafe := unsafe & ~(own | excused)).any():
            return
        granule, thread = self._first(unsafe, granules, who)
        time, writer = int(self.written[granule]), int(self.writer[granule])
        line = self.clocks.line_at(time % IN_FLIGHT)
        if writer >= self.clocks.first_mbarrier:
            fault = "copy not waited for"
            what = (
                f"which the TMA copy or st.async of line {line} may still be writing. "
                "Wait for the phase of the mbarrier that counts its bytes."
            )
        elif time >= IN_FLIGHT:
            fault = "copy not waited for"
            what = (
                f"which the cp.async of line {line} may still be writing. It was started by "
                f"{self._other(thread, writer)}, which must commit it and wait for its group. "
                "A wait leaves the newest groups pending, so check its count, and that a group "
                "is committed in every iteration, even past the end of K."
            )
        elif kind == INITS:
            fault = "race"
            what = (
                f"an mbarrier which {self._other(thread, writer)} may not have initialized yet, at "
                f"line {line}. That thread must call fence_mbarrier_init(), and then all must "
                "call __syncthreads(), or cluster_sync() if the blocks share their mbarriers."
            )
        else:
            fault = "race"
            what = (
                f"which {self._other(thread, writer)} writes at line {line}. "
                f"{self._remedy(thread, writer)}"
            )
        raise Fault(fault, thread, f"{verb} {self._name(granule)}, {what}", [line])

    def _check_reads_are_over(self, granules: np.ndarray, who: Who) -> None:
        if self.async_reads and (busy := self.async_readers.take(granules) > 0).any():
            granule, thread = self._first(busy, granules, who)
            read = next(each for each in self.async_reads.values() if granule in each.granules)
            raise Fault(
                f"{read.what} not waited for",
                thread,
                f"overwrites {self._name(granule)}, which the {read.what} of line {read.line} "
                "may still be reading. Wait for it first.",
                [read.line],
            )
        if unordered := self.reads.first_unordered(granules, self.threads.index[who]):
            granule, thread, reader, time = unordered
            line, other = self.clocks.line_at(time), self._other(thread, reader)
            what = f"overwrites {self._name(granule)}, which {other} reads at line {line}."
            raise Fault("race", thread, f"{what} {self._remedy(thread, reader)}", [line])

    def _check_fenced(self, granules: np.ndarray, who: np.ndarray, what: str) -> None:
        writers = self.writer[granules]
        if not (ordinary := (writers < self.threads.per_cluster) | ~self.by_tma[granules]).any():
            return
        fenced = self.clocks.known(ASYNC_PROXY, who, writers)
        own = (writers == self.clocks.agent[who]) * self.clocks.known(ASYNC_PROXY, who, HOLDER)
        if (unsafe := ordinary & (self.written[granules] > np.maximum(fenced, own))).any():
            granule, thread = self._first(unsafe, granules, who)
            line = self.clocks.line_at(int(self.written[granule]))
            raise Fault(
                "missing proxy fence",
                thread,
                f"starts a {what} that reads {self._name(granule)}, which "
                f"{self._other(thread, self.writer[granule])} writes at line {line}. A "
                f"{what} sees an ordinary write only if fence.proxy.async comes between the two.",
                [line],
            )

    def _first(self, unsafe: np.ndarray, granules: np.ndarray, who: Who) -> tuple[int, int]:
        place = tuple(np.argwhere(unsafe)[0])
        thread = np.broadcast_to(self.threads.index[who], granules.shape)[place]
        return int(granules[place]), int(thread)

    def _name(self, granule: int) -> str:
        return self.describe(granule * self.granule)

    def _other(self, thread: int, agent: int) -> str:
        if agent >= self.clocks.first_mbarrier:
            return "an asynchronous copy"
        if agent >= self.threads.per_cluster:
            return "a WGMMA"
        return self.threads.describe(thread - self.clocks.agent[thread] + agent)

    def _remedy(self, thread: int, agent: int) -> str:
        own, per_block = self.clocks.agent[thread], self.threads.per_block
        if agent // WARP_SIZE == own // WARP_SIZE:
            return f"{NO_ORDER} That is so even for the lanes of one warp."
        if agent < self.threads.per_cluster and agent // per_block != own // per_block:
            return "No barrier that releases to the whole cluster lies between the two."
        return NO_ORDER
