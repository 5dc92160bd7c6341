"""mbarriers: counters in shared memory of arrivals and of bytes."""

from collections.abc import Callable, Iterator

import numpy as np

from gemm_lessons.backends.simulator import memory
from gemm_lessons.backends.simulator.clocks import (
    INITS,
    KINDS,
    READS,
    STARTED,
    VISITS,
    Clock,
    grouped,
)
from gemm_lessons.backends.simulator.decoder import Decoder, Gate, Run, Step, Unknown, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.instructions.cp_async import Copies
from gemm_lessons.backends.simulator.instructions.transfer import ORDERINGS, SCOPES
from gemm_lessons.backends.simulator.ordering import Scope
from gemm_lessons.backends.simulator.types import PRED, S32, U64
from gemm_lessons.backends.simulator.wave import Lanes, Wave

MBARRIER_BYTES = 8

# Between blocks, the PTX ISA's "mbarrier" wants the cluster's scope on both the arrival and the
# wait. With less, the arrival is still taken to say that its thread has finished reading, since
# that is how CUTLASS's consumers release a stage. It makes no write visible.
UNSCOPED = np.isin(KINDS, [READS, VISITS, STARTED])


class Mbarrier:
    def __init__(self, wave: Wave, offset: int, arrivals: int) -> None:
        self.wave, self.clocks, self.arrivals = wave, wave.clocks, arrivals
        self.block = offset // wave.memory.block_stride
        self.phase = 0
        self.arrivals_due, self.bytes_due = arrivals, 0
        # Each by the scope of the wait.
        self.gathering = dict.fromkeys((Scope.BLOCK, Scope.CLUSTER), wave.clocks.blank)
        self.published = dict(self.gathering)
        self._agent: int | None = None

    def agent(self, thread: int) -> int:
        """Who is said to have written the bytes that count on this barrier."""
        if self._agent is None:
            self._agent = self.clocks.new_mbarrier_agent(thread)
        return self._agent

    def gather(
        self, threads: np.ndarray, scope: Scope = Scope.BLOCK, relaxed: bool = False
    ) -> None:
        """Whoever waits for this phase will know what these threads release."""
        for block, own in grouped(threads, self.wave.threads.block[threads]):
            clock = self.wave.memory.ordering.arrival(own, relaxed)
            for wait in self.gathering:
                reaches = block == self.block or min(scope, wait) > Scope.BLOCK
                self.gathering[wait] |= clock if reaches else self._unscoped(clock)

    def _unscoped(self, clock: Clock) -> Clock:
        times = clock.times.copy()
        times[~UNSCOPED, : self.wave.threads.per_cluster] = 0
        return Clock(times)

    def arrive(self, thread: int, count: int) -> None:
        if count > self.arrivals_due:
            what = f"arrives at an mbarrier whose phase has had all its {self.arrivals} arrivals."
            raise Fault("too many arrivals", thread, what)
        self.arrivals_due -= count
        self._complete()

    def expect(self, count: int) -> None:
        self.bytes_due += count

    def receive(self, thread: int, count: int) -> None:
        landed = self.clocks.completed(self.agent(thread))
        self.gathering = {scope: clock | landed for scope, clock in self.gathering.items()}
        self.bytes_due -= count
        self._complete()

    def _complete(self) -> None:
        if self.arrivals_due == 0 and self.bytes_due == 0:
            self.phase += 1
            self.arrivals_due = self.arrivals
            self.published = dict(self.gathering)


class Mbarriers(dict[int, Mbarrier]):
    """By offset in the wave's shared memory."""

    def __init__(self, wave: Wave) -> None:
        self.wave = wave

    def at(self, offset: int, threads: np.ndarray) -> Mbarrier:
        if offset not in self:
            place = self.wave.memory.describe_shared(offset)
            what = f"uses {place} as an mbarrier, but mbarrier.init has not made it one."
            raise Fault("uninitialized shared memory", threads[0], what)
        hazards = self.wave.hazards
        granules = np.full((1, len(threads)), offset // hazards.granule)
        hazards.check_readable(granules, threads, kind=INITS)
        return self[offset]


def _scope(d: Decoder) -> Scope:
    return min(SCOPES[d.take(*SCOPES) or "cta"], Scope.CLUSTER)


def _offsets(d: Decoder, position: int) -> Callable[[Lanes], np.ndarray]:
    d.ignore((*ORDERINGS, *SCOPES, "b64"))
    space, address = d.space(MBARRIER_BYTES), d.address(position)

    def offsets(lanes: Lanes) -> np.ndarray:
        place, *others = lanes.wave.memory.locate(space, address(lanes), MBARRIER_BYTES, lanes.who)
        if others or place.space != memory.SHARED:
            raise Fault("out of bounds", lanes.index[0], "uses an mbarrier outside shared memory.")
        return place.offsets

    return offsets


def _each(lanes: Lanes, offsets: np.ndarray) -> Iterator[tuple[Mbarrier, np.ndarray]]:
    """Each barrier that is named, and which of the lanes name it."""
    for offset in np.unique(offsets):
        chosen = offsets == offset
        yield lanes.wave.state(Mbarriers).at(int(offset), lanes.index[chosen]), chosen


@decodes("mbarrier.init")
def init(d: Decoder) -> Run:
    offsets, arrivals = _offsets(d, 0), d.source(1, S32)

    def run(lanes: Lanes) -> None:
        wave, places = lanes.wave, offsets(lanes)
        wave.hazards.write(wave.hazards.granules(places, MBARRIER_BYTES), lanes.who)
        each = zip(lanes.index, places.tolist(), arrivals(lanes).tolist(), strict=True)
        for thread, offset, count in each:
            if offset in wave.state(Mbarriers):  # see the PTX ISA's "mbarrier.init"
                what = "initializes an mbarrier that already is one. Let one thread do it, once."
                raise Fault("undefined behaviour", thread, what)
            wave.state(Mbarriers)[offset] = Mbarrier(wave, offset, count)

    return run


@decodes("mbarrier.inval")
def invalidate(d: Decoder) -> Run:
    offsets = _offsets(d, 0)
    return lambda lanes: [lanes.wave.state(Mbarriers).pop(at, None) for at in offsets(lanes)]


@decodes("mbarrier.expect_tx")
def expect(d: Decoder) -> Run:
    offsets, count = _offsets(d, 0), d.source(1, S32)

    def run(lanes: Lanes) -> None:
        for barrier, chosen in _each(lanes, offsets(lanes)):
            barrier.expect(int(count(lanes)[chosen].sum()))

    return run


@decodes("mbarrier.arrive")
def arrive(d: Decoder) -> Run:
    scope, relaxed = _scope(d), bool(d.take("relaxed"))
    expects, offsets, write_phase = d.take("expect_tx"), _offsets(d, 1), d.destination(0, U64)
    operand = d.source(2, S32) if len(d.operands) > 2 else d.reader("1", S32)

    def run(lanes: Lanes) -> None:
        phases, values = np.empty(lanes.count, np.uint64), operand(lanes)
        for barrier, chosen in _each(lanes, offsets(lanes)):
            threads, phases[chosen] = lanes.index[chosen], barrier.phase
            barrier.gather(threads, scope, relaxed)
            for thread, value in zip(threads.tolist(), values[chosen].tolist(), strict=True):
                barrier.expect(value if expects else 0)
                barrier.arrive(thread, 1 if expects else value)
        write_phase(lanes, phases)
        lanes.note("arrive")

    return run


@decodes("st.async")
def store_async(d: Decoder) -> Run:
    """Like a multicast's, its bytes are known to those who wait on the barrier, in any scope.

    Unlike those, they come through the generic proxy.
    """
    d.ignore(("weak", "cluster", "shared::cluster"))
    d.need("mbarrier::complete_tx::bytes")
    vector, kind = d.take("v2", "v4"), d.type()
    size = kind.size * (int(vector[1]) if vector else 1)
    d.touch(memory.CLUSTER, size)
    address, read, barrier_address = d.address(0), d.vector_source(1, kind.size), d.address(2)

    def run(lanes: Lanes) -> None:
        wave, rows = lanes.wave, read(lanes)
        wave.memory.check_alignment(address(lanes), size, lanes.who)
        places = wave.memory.shared_offsets(address(lanes), size, lanes.who, remote=True)
        counters = wave.memory.shared_offsets(
            barrier_address(lanes), MBARRIER_BYTES, lanes.who, remote=True
        )
        for barrier, chosen in _each(lanes, counters):
            threads, own = lanes.index[chosen], places[chosen]
            if wave.threads.cluster_size == 1:
                what = "uses st.async, which needs a cluster of more than one block."
                raise Fault("undefined behaviour", threads[0], what)
            if (own // wave.memory.block_stride != barrier.block).any():
                what = "uses st.async with an mbarrier that is not in the block that it writes."
                raise Fault("undefined behaviour", threads[0], what)
            agent = barrier.agent(threads[0])
            wave.memory.lifetimes.copy_into(barrier.block, threads, wave.hazards.line, agent)
            wave.hazards.bulk_write(wave.hazards.granules(own, size), threads, agent, by_tma=False)
            place = memory.Place(memory.SHARED, wave.memory.shared, own, threads, chosen)
            wave.memory.write(place, rows[chosen])
            barrier.receive(threads[0], size * len(threads))

    return run


@decodes("cp.async.mbarrier.arrive")
def arrive_after_copies(d: Decoder) -> Run:
    """The thread's copies land, whether committed or not, and then it arrives.

    Without .noinc, the barrier is first told to expect that arrival as one more.
    """
    counts, offsets = d.take("noinc"), _offsets(d, 0)

    def run(lanes: Lanes) -> None:
        lanes.wave.state(Copies).land(lanes, pending=-1)
        for barrier, chosen in _each(lanes, offsets(lanes)):
            barrier.gather(threads := lanes.index[chosen])
            if counts:
                barrier.arrive(threads[0], len(threads))
        lanes.note("arrive")

    return run


@decodes("mbarrier.try_wait", "mbarrier.test_wait")
def wait(d: Decoder) -> Step:
    if d.take("relaxed"):
        raise Unknown("a relaxed wait")
    scope, phase = _scope(d), d.source(2, S32 if d.take("parity") else U64)
    offsets, write = _offsets(d, 1), d.destination(0, PRED)

    def has_completed(lanes: Lanes) -> np.ndarray:
        current = np.empty(lanes.count, int)
        for barrier, chosen in _each(lanes, offsets(lanes)):
            current[chosen] = barrier.phase
        return current % 2 != phase(lanes) % 2

    def run(lanes: Lanes) -> None:
        completed = has_completed(lanes)
        write(lanes, completed)
        if through := lanes.split(completed)[0]:
            for barrier, chosen in _each(through, offsets(through)):
                lanes.wave.clocks.acquire(through.index[chosen], barrier.published[scope])
            through.note("wait", "mbarrier")

    if d.opcode.endswith("test_wait"):
        return Step(run, polls=True)
    return Step(run, Gate(has_completed, "an mbarrier's phase"))  # it may sleep, and here it does
