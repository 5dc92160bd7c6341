"""The barriers of a block and of a cluster."""

import numpy as np

from gemm_lessons.backends.simulator.clocks import grouped
from gemm_lessons.backends.simulator.decoder import Decoder, Gate, Reader, Step, Unknown, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.instructions.warp import members
from gemm_lessons.backends.simulator.types import PRED, U32
from gemm_lessons.backends.simulator.wave import Lanes, Wave
from gemm_lessons.models.banks import WARP_SIZE

CLUSTER_BARRIER = -1  # beside a block's barriers 0 to 15


class Barrier:
    """The barrier of one number, in every team at once. A team is a block or a cluster."""

    def __init__(self, wave: Wave, team_size: int) -> None:
        self.wave, self.team_size, self.team_warps = wave, team_size, team_size // WARP_SIZE
        teams = wave.threads.count // team_size
        self.arrived = np.zeros(wave.threads.count, bool)
        self.expected = np.zeros(teams, int)  # threads, or 0 for all that have not exited
        self.gathering, self.published = [wave.clocks.blank] * teams, [wave.clocks.blank] * teams

    def arrive(self, lanes: Lanes, expected: np.ndarray, relaxed: bool) -> None:
        self.arrived[lanes.who] = True
        self.expected[lanes.index // self.team_size] = expected
        for team, own in grouped(lanes.index, lanes.index // self.team_size):
            self.gathering[team] |= self.wave.memory.ordering.arrival(own, relaxed)
        self._complete()

    def is_open(self, lanes: Lanes) -> np.ndarray:
        if self.arrived.any():
            self._complete()  # the last of a team may have exited since
        return ~self.arrived[lanes.who]

    def leave(self, lanes: Lanes) -> None:
        for team, own in grouped(lanes.index, lanes.index // self.team_size):
            self.wave.clocks.acquire(own, self.published[team])

    def _complete(self) -> None:
        arrived = self.arrived.reshape(-1, self.team_warps, WARP_SIZE)
        settled = np.all(arrived | self.wave.threads.exited.reshape(arrived.shape), axis=2)
        counted = WARP_SIZE * (settled & arrived.any(axis=2)).sum(axis=1)
        complete = np.where(self.expected, counted >= self.expected, settled.all(axis=1))
        complete &= counted > 0
        arrived[complete] = False
        for team in np.flatnonzero(complete):
            self.published[team] = self.gathering[team]
            self.gathering[team] = self.wave.clocks.blank


class Barriers(dict[int, Barrier]):
    def __init__(self, wave: Wave) -> None:
        self.wave = wave

    def __missing__(self, number: int) -> Barrier:
        threads = self.wave.threads
        size = threads.per_cluster if number == CLUSTER_BARRIER else threads.per_block
        return self.setdefault(number, Barrier(self.wave, size))


def _by_barrier(lanes: Lanes, number: Reader) -> list[tuple[Barrier, Lanes, np.ndarray]]:
    """Different warps may name different barriers in one instruction."""
    numbers, groups = number(lanes), []
    for each in np.unique(numbers):
        group, _ = lanes.split(chosen := numbers == each)
        assert group
        groups.append((lanes.wave.state(Barriers)[int(each)], group, chosen))
    return groups


def _arrive(
    d: Decoder, number: Reader, expected: Reader, aligned: bool, relaxed: bool = False
) -> Step:
    def run(lanes: Lanes) -> None:
        for barrier, group, _ in _by_barrier(lanes, number):
            barrier.arrive(group, expected(group), relaxed)

    return Step(run, members(d.reader("-1", U32)) if aligned else None)


def _wait(number: Reader, team: str) -> Step:
    def is_open(lanes: Lanes) -> np.ndarray:
        result = np.empty(lanes.count, bool)
        for barrier, group, chosen in _by_barrier(lanes, number):
            result[chosen] = barrier.is_open(group)
        return result

    def run(lanes: Lanes) -> None:
        for barrier, group, _ in _by_barrier(lanes, number):
            barrier.leave(group)
        lanes.note("barrier")

    return Step(run, Gate(is_open, f"the rest of its {team} at a barrier"))


@decodes("bar", "barrier")
def block_barrier(d: Decoder) -> list[Step]:
    d.take("cta")
    aligned = bool(d.take("aligned")) or d.opcode == "bar"
    mode = d.need("sync", "arrive", "red")
    if mode == "red":
        return _reducing_barrier(d, aligned)
    number = d.source(0, U32)
    expected = d.source(1, U32) if len(d.operands) > 1 else d.reader("0", U32)
    arrive = _arrive(d, number, expected, aligned)
    return [arrive] if mode == "arrive" else [arrive, _wait(number, "block")]


def _ballots(wave: Wave) -> np.ndarray:
    return np.zeros(wave.threads.count, np.int8)


def _reducing_barrier(d: Decoder, aligned: bool) -> list[Step]:
    """__syncthreads_or and its kin: vote, sync, read the result, sync again, clear the count."""
    mode, write = d.need("and", "or", "popc"), d.destination(0, d.type())
    if len(d.operands) > 3:
        raise Unknown("a reduction over part of a block")
    number, predicate, expected = d.source(1, U32), d.source(2, PRED), d.reader("0", U32)

    def vote(lanes: Lanes) -> None:
        lanes.wave.state(_ballots)[lanes.who] = np.where(predicate(lanes), 1, -1)

    def read(lanes: Lanes) -> None:
        threads = lanes.wave.threads
        ballots = lanes.wave.state(_ballots).reshape(threads.blocks, -1)
        ayes, noes = ((ballots == side).sum(axis=1)[threads.block[lanes.who]] for side in (1, -1))
        write(lanes, {"and": noes == 0, "or": ayes > 0, "popc": ayes}[mode])

    def clear(lanes: Lanes) -> None:
        lanes.wave.state(_ballots)[lanes.who] = 0

    sync = [_arrive(d, number, expected, aligned), _wait(number, "block")]
    return [Step(vote), *sync, Step(read), *sync, Step(clear)]


def _cluster_arrivals(wave: Wave) -> np.ndarray:
    return np.zeros(wave.threads.count, bool)


@decodes("barrier.cluster")
def cluster_barrier(d: Decoder) -> list[Step]:
    relaxed = d.take("release", "acquire", "relaxed") == "relaxed"
    aligned = bool(d.take("aligned"))

    def number(lanes: Lanes) -> np.ndarray:
        return np.full(lanes.count, CLUSTER_BARRIER)

    arrives = d.need("arrive", "wait") == "arrive"

    def alternate(lanes: Lanes) -> None:
        """The PTX ISA's "barrier.cluster" has each thread arrive once before each wait."""
        has_arrived = lanes.wave.state(_cluster_arrivals)
        if (wrong := has_arrived[lanes.who] == arrives).any():
            what = "arrives at the cluster's barrier again before waiting for it."
            if not arrives:
                what = "waits for the cluster's barrier without having arrived at it."
            raise Fault("undefined behaviour", lanes.index[wrong][0], what)
        has_arrived[lanes.who] = arrives

    if arrives:
        return [Step(alternate), _arrive(d, number, d.reader("0", U32), aligned, relaxed)]
    return [Step(alternate), _wait(number, "cluster")]
