"""Runs a wave: always the lanes that are furthest behind, until all have exited."""

from collections import Counter

import numpy as np

from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.flow import EXIT, Code, Segment
from gemm_lessons.backends.simulator.wave import Lanes, Wave

# A loop is endless once it has gone round more often than the tensors' sizes can explain, and
# has also cost this much: about five seconds. A step costs 1, and 1 more for so many lanes.
PATIENCE = 1_000_000
LANES_PER_COST = 2048

Queue = dict[int, Lanes]  # by segment


class Scheduler:
    def __init__(self, code: Code, wave: Wave) -> None:
        self.code, self.wave = code, wave
        self.ready: Queue = {0: Lanes(wave, np.flatnonzero(~wave.threads.exited))}
        self.held: Queue = {}  # at a gate
        self.polling: Queue = {}  # to go on when no one else can
        self.warps_through: Counter[int] = Counter()  # by segment
        self.cost = 0.0
        self.entered_at: dict[int, float] = {}  # the cost when a loop's head was reached from above
        self.iterations: Counter[int] = Counter()

    def run(self) -> None:
        try:
            with np.errstate(all="ignore"):
                while self.ready or self._wake():
                    position = min(self.ready)
                    self._advance(position, self.ready.pop(position))
                self.wave.finish()
        except Fault as fault:
            line = self.wave.hazards.line
            raise fault.report(self.code.source, line, self.wave.threads) from None
        if recorder := self.wave.memory.recorder:
            for position, warps in self.warps_through.items():
                for line, count in self.code.segments[position].instructions.items():
                    recorder.instructions[line] += count * warps

    def _advance(self, position: int, lanes: Lanes) -> None:
        segment = self.code.segments[position]
        if segment.gate:
            lanes = lanes.join(self.held.pop(position, None))
            passing, held = lanes.split(self._open(segment, lanes))
            _add(self.held, position, held)
            if passing is None:
                return
            lanes = passing

        hazards = self.wave.hazards
        for hazards.line, step in segment.steps:
            step(lanes)
        self.cost += (1 + len(segment.steps)) * (1 + lanes.count / LANES_PER_COST)
        if self.wave.memory.recorder:
            self.warps_through[position] += len(lanes.warps)

        taken, rest = lanes.split(segment.condition(lanes)) if segment.condition else (None, lanes)
        for target, moving in ((segment.taken, taken), (segment.next, rest)):
            if moving and target == EXIT:
                self.wave.threads.exited[moving.who] = True
            elif moving:
                self._count_iteration(position, target, moving)
                _add(self.polling if segment.polls else self.ready, target, moving)

    def _open(self, segment: Segment, lanes: Lanes) -> np.ndarray:
        assert segment.gate
        self.wave.hazards.line = segment.steps[0][0]
        return segment.gate.is_open(lanes)

    def _wake(self) -> bool:
        """Finds lanes that can go on. There are none only when all have exited."""
        for position, lanes in list(self.held.items()):
            if self._open(self.code.segments[position], lanes).any():
                self.ready[position] = self.held.pop(position)
        if not self.ready:
            self.ready, self.polling = self.polling, {}
        if self.held and not self.ready:
            raise self._deadlock()
        return bool(self.ready)

    def _deadlock(self) -> Fault:
        waits: dict[tuple[int, str], Lanes] = {}
        for position, lanes in sorted(self.held.items()):
            segment = self.code.segments[position]
            assert segment.gate
            key = (segment.steps[0][0], segment.gate.waits_for)
            waits[key] = lanes.join(waits.get(key))
        (line, reason), first = next(iter(waits.items()))
        self.wave.hazards.line = line
        groups = [
            f"\n  line {line}: {lanes.count:,} waiting for {reason}, starting with "
            f"{self.wave.threads.describe(lanes.index[0])}"
            for (line, reason), lanes in waits.items()
        ]
        what = f"waits for {reason}, and so for ever: no thread can go on.{''.join(groups)}"
        return Fault("deadlock", first.index[0], what, [line for line, _ in waits])

    def _count_iteration(self, position: int, target: int, lanes: Lanes) -> None:
        if target > position:
            self.entered_at[target], self.iterations[target] = self.cost, 0
            return
        self.iterations[target] += 1
        explained = 2 * self.wave.memory.layout.longest_side + 64
        spent = self.cost - self.entered_at.get(target, 0)
        if self.iterations[target] > explained and spent > PATIENCE:
            self.wave.hazards.line = self.code.segments[position].line
            what = (
                "keeps going round this loop, far more often than any size of the problem "
                "explains. Check the loop's condition and its step."
            )
            raise Fault("endless loop", lanes.index[0], what)


def _add(queue: Queue, position: int, lanes: Lanes | None) -> None:
    if lanes:
        queue[position] = lanes.join(queue.get(position))
