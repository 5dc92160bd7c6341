"""cp.async. The bytes move at once, but no one may touch them until the copy is waited for."""

from typing import NamedTuple

import numpy as np

from gemm_lessons.backends.simulator import memory
from gemm_lessons.backends.simulator.decoder import Decoder, Run, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.instructions.transfer import CACHE_HINTS
from gemm_lessons.backends.simulator.types import PRED, S32
from gemm_lessons.backends.simulator.wave import Lanes, Wave


class Copy(NamedTuple):
    granules: np.ndarray
    threads: np.ndarray
    groups: np.ndarray  # for each thread, the number of the group that it belongs to
    line: int

    def of(self, chosen: np.ndarray) -> "Copy":
        return Copy(self.granules[:, chosen], self.threads[chosen], self.groups[chosen], self.line)


class Copies:
    def __init__(self, wave: Wave) -> None:
        self.hazards = wave.hazards
        self.committed = np.zeros(wave.threads.count, int)  # groups, by thread
        self.in_flight: list[Copy] = []

    def wait(self, lanes: Lanes, pending: int) -> None:
        self.land(lanes, pending)
        lanes.note("wait", size=pending)

    def land(self, lanes: Lanes, pending: int) -> None:
        complete = np.zeros_like(self.committed)
        complete[lanes.who] = self.committed[lanes.who] - pending
        remaining = []
        for copy in self.in_flight:
            done = copy.groups < complete[copy.threads]
            if done.any():
                landed = copy.of(done)
                self.hazards.land(landed.granules, landed.threads, copy.line)
            if not done.all():
                remaining.append(copy.of(~done) if done.any() else copy)
        self.in_flight = remaining


@decodes("cp.async")
def copy(d: Decoder) -> Run:
    size, bypasses_l1 = d.integer(2), d.need("ca", "cg") == "cg"
    has_policy = bool(d.take("L2::cache_hint"))
    d.ignore(CACHE_HINTS)
    d.space(size)
    d.need("global")
    destination, source = d.address(0), d.address(1)
    # Last before any policy come the bytes to read, or a predicate that says to read none.
    last = d.names(len(d.operands) - 1 - has_policy)[0]
    is_predicate = d.context.module.registers.get(last.lstrip("!")) == PRED.size
    operand = d.reader(last, PRED if is_predicate else S32)

    def run(lanes: Lanes) -> None:
        wave, copies = lanes.wave, lanes.wave.state(Copies)
        lengths = size * ~operand(lanes) if is_predicate else operand(lanes)
        if (wrong := (lengths < 0) | (lengths > size)).any():
            what = f"asks to read {lengths[wrong][0]} bytes into a copy of {size}."
            raise Fault("out of bounds", lanes.index[wrong][0], what)
        (place,) = wave.memory.locate(memory.SHARED, destination(lanes), size, lanes.who)
        rows = _read(lanes, source(lanes), lengths, size, place.offsets if bypasses_l1 else None)
        granules = wave.hazards.granules(place.offsets, size)
        wave.hazards.start_copy(granules, lanes.who)
        wave.memory.record("cp.async", place, size)
        wave.memory.write(place, rows)
        groups = copies.committed[lanes.index]
        copies.in_flight.append(Copy(granules, lanes.index, groups, wave.hazards.line))

    return run


def _read(
    lanes: Lanes,
    addresses: np.ndarray,
    lengths: np.ndarray,
    size: int,
    bypass_to: np.ndarray | None,
) -> np.ndarray:
    """What is not read is filled with zeros, and need not be in bounds."""
    rows, locate = np.zeros((lanes.count, size), np.uint8), lanes.wave.memory.locate
    reading = np.flatnonzero(lengths > 0)
    if len(reading) == 0:
        return rows
    lanes.wave.memory.check_alignment(addresses[reading], size, lanes.index[reading])
    for place in locate(memory.GLOBAL, addresses[reading], 1, lanes.index[reading]):
        own = reading[place.part]
        locate(memory.GLOBAL, addresses[own] + lengths[own] - 1, 1, lanes.index[own])
        lanes.wave.memory.check_read(place, 1)
        lanes.wave.memory.record(
            "cp.async", place, size, None if bypass_to is None else bypass_to[own]
        )
        data = place.region.data.take(place.offsets[:, None] + np.arange(size), mode="clip")
        rows[own] = data * (np.arange(size) < lengths[own, None])
    return rows


def _commit(lanes: Lanes) -> None:
    lanes.wave.state(Copies).committed[lanes.who] += 1
    lanes.note("commit")


@decodes("cp.async.commit_group")
def commit(d: Decoder) -> Run:
    return _commit


@decodes("cp.async.wait_group")
def wait(d: Decoder) -> Run:
    pending = d.integer(0)
    return lambda lanes: lanes.wave.state(Copies).wait(lanes, pending)


@decodes("cp.async.wait_all")
def wait_all(d: Decoder) -> Run:
    def run(lanes: Lanes) -> None:
        _commit(lanes)
        lanes.wave.state(Copies).wait(lanes, 0)

    return run
