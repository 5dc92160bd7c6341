"""Remembers who last touched each piece of shared memory, and faults an access that is unsafe."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemm_lessons.backends.simulator.clocks import FENCED, ORDERED, Clocks
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.threads import Threads, Who
from gemm_lessons.models.banks import WARP_SIZE

IN_FLIGHT = 1 << 30  # added to the stamp of a cp.async that has not been waited for
LANE = WARP_SIZE - 1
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
        self.clocks = clocks = Clocks(threads)
        self.line = 0  # of the instruction that is running

        count = total_bytes // granule
        self.written = np.zeros(count, np.int32)  # a stamp, or 0 for never
        self.writer = np.zeros(count, np.intp)  # an agent
        self.atomic = np.zeros(count, bool)
        self.read_by = np.zeros((count, clocks.readers), np.int32)  # each agent's latest stamp
        self.async_readers = np.zeros(count, np.int32)
        self.async_reads: dict[int, AsyncRead] = {}

        self._agent = threads.warp % clocks.warps
        self._lane = threads.lane.astype(np.int32)
        self._clock = threads.warp * clocks.known[0].size  # where a lane's clock starts

    def granules(self, offsets: np.ndarray, size: int) -> np.ndarray:
        first = offsets[None] >> self.granule.bit_length() - 1
        return first + np.arange(size // self.granule)[:, None] if size > self.granule else first

    def read_atomically(self, granules: np.ndarray, who: Who) -> None:
        self.check_readable(granules, who, excused=self.atomic[granules])

    def read(self, granules: np.ndarray, who: Who) -> None:
        self.check_readable(granules, who)
        self._note_read(granules, self._agent[who], self.clocks.tick(self.line) + self._lane[who])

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
        self._note_write(granules, self._agent[who], self.clocks.tick(line) + self._lane[who])

    def bulk_write(self, granules: np.ndarray, thread: int, agent: int) -> None:
        """A TMA load, which is known only to those who wait on the mbarrier `agent`."""
        self._check_writable(granules, np.array([thread]))
        self._note_write(granules, agent, self.clocks.tick(self.line))

    def start_async_read(self, granules: np.ndarray, threads: np.ndarray, what: str) -> AsyncRead:
        granules = granules.reshape(-1, 1)
        for who in threads[:, None]:
            self.check_readable(granules, who)
            self._check_fenced(granules, who, what)
        np.add.at(self.async_readers, granules, np.int32(1))
        read = AsyncRead(granules, self.line, what)
        self.async_reads[id(read)] = read
        return read

    def finish_async_read(self, read: AsyncRead, agent: int, lane: int = 0) -> None:
        np.subtract.at(self.async_readers, read.granules, np.int32(1))
        del self.async_reads[id(read)]
        self._note_read(read.granules, agent, self.clocks.tick(read.line) + lane)

    def check_readable(
        self, granules: np.ndarray, who: Who, excused: np.ndarray | bool = False
    ) -> None:
        stamps = self.written.take(granules)
        if not stamps.all():
            granule, thread = self._first(stamps == 0, granules, who)
            raise Fault(
                "uninitialized shared memory",
                thread,
                f"reads {self._name(granule)}, which nothing has written. "
                "On a GPU it would get whatever an earlier block left there.",
            )
        self._check_write_is_over(granules, stamps, who, "reads", excused)

    def _note_read(self, granules: np.ndarray, agent: Numbers, stamp: Numbers) -> None:
        self.read_by.reshape(-1)[granules * self.clocks.readers + agent] = stamp

    def _note_write(self, granules: np.ndarray, agent: Numbers, stamp: Numbers) -> None:
        self.written[granules], self.writer[granules], self.atomic[granules] = stamp, agent, False

    def _check_writable(self, granules: np.ndarray, who: Who) -> None:
        self._check_write_is_over(granules, self.written.take(granules), who, "overwrites")
        self._check_reads_are_over(granules, who)

    def _check_write_is_over(
        self,
        granules: np.ndarray,
        stamps: np.ndarray,
        who: Who,
        verb: str,
        excused: np.ndarray | bool = False,
    ) -> None:
        writers = self.writer.take(granules)
        unsafe = stamps > self.clocks.known.take(self._clock[who] + writers)
        if not unsafe.any():
            return
        own = (writers == self._agent[who]) & (stamps & (IN_FLIGHT | LANE) == self._lane[who])
        if not (unsafe := unsafe & ~(own | excused)).any():
            return
        granule, thread = self._first(unsafe, granules, who)
        stamp, writer = int(self.written[granule]), int(self.writer[granule])
        line = self.clocks.line_at(stamp % IN_FLIGHT)
        if writer >= self.clocks.readers:
            kind = "copy not waited for"
            what = (
                f"which the TMA copy of line {line} may still be writing. "
                "Wait for the phase of the mbarrier that counts its bytes."
            )
        elif stamp >= IN_FLIGHT:
            kind = "copy not waited for"
            what = (
                f"which the cp.async of line {line} may still be writing. It was started by "
                f"{self._other(thread, writer, stamp)}, which must commit it and wait for it."
            )
        else:
            kind = "race"
            what = f"which {self._other(thread, writer, stamp)} writes at line {line}. {NO_ORDER}"
        raise Fault(kind, thread, f"{verb} {self._name(granule)}, {what}", [line])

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
        stamps = self.read_by.take(granules, axis=0)
        known = self.clocks.known[self.threads.warp[who], ORDERED, : self.clocks.readers]
        unsafe = stamps > known
        if not unsafe.any():
            return
        own_warp = np.arange(self.clocks.readers) == self._agent[who][:, None]
        unsafe &= ~(own_warp & (stamps & LANE == self._lane[who][:, None]))
        if unsafe.any():
            granule, thread = self._first(np.any(unsafe, axis=2), granules, who)
            reader = int(np.argwhere(unsafe)[0, 2])
            stamp = int(self.read_by[granule, reader])
            line, other = self.clocks.line_at(stamp), self._other(thread, reader, stamp)
            what = f"overwrites {self._name(granule)}, which {other} reads at line {line}."
            raise Fault("race", thread, f"{what} {NO_ORDER}", [line])

    def _check_fenced(self, granules: np.ndarray, who: np.ndarray, what: str) -> None:
        writers = self.writer[granules]
        fenced = self.clocks.known[self.threads.warp[who[0]], FENCED]
        unsafe = (writers < self.clocks.warps) & (self.written[granules] > fenced[writers])
        if unsafe.any():
            granule, thread = self._first(unsafe, granules, who)
            stamp = int(self.written[granule])
            line = self.clocks.line_at(stamp)
            raise Fault(
                "missing proxy fence",
                thread,
                f"starts a {what} that reads {self._name(granule)}, which "
                f"{self._other(thread, self.writer[granule], stamp)} writes at line {line}. A "
                f"{what} sees an ordinary write only if fence.proxy.async comes between the two.",
                [line],
            )

    def _first(self, unsafe: np.ndarray, granules: np.ndarray, who: Who) -> tuple[int, int]:
        place = tuple(np.argwhere(unsafe)[0])
        thread = np.broadcast_to(self.threads.index[who], granules.shape)[place]
        return int(granules[place]), int(thread)

    def _name(self, granule: int) -> str:
        return self.describe(granule * self.granule)

    def _other(self, thread: int, agent: int, stamp: int) -> str:
        if agent >= self.clocks.warps:
            return "a WGMMA"
        cluster_start = thread - thread % self.threads.per_cluster
        return self.threads.describe(cluster_start + agent * WARP_SIZE + (stamp & LANE))
