"""The one timer, for our kernels and for their baselines alike."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import median

import torch

from gemm_lessons.runtime.device import describe_gpu

BURST_SECONDS = 0.003
REST_SECONDS = 0.03
MAX_CALLS = 512  # in one burst
ROUNDS = 21
FEWEST_ROUNDS = 5  # for a kernel so slow that ROUNDS would exceed the next figure
PATIENCE_SECONDS = 1.5
SUSTAINED_SECONDS = 0.6
SUSTAINED_ROUNDS = 4
NEIGHBOUR_ELEMENTS = 1024

METHOD = (
    f"CUDA-graph replays of about {BURST_SECONDS * 1e3:g} ms, timed by events inside the graph, "
    "on random normal inputs that are rotated past a flushed L2; contenders take turns, in "
    f"alternating order. Burst: {REST_SECONDS * 1e3:g} ms of rest before each replay. Sustained: "
    f"the second half of {SUSTAINED_SECONDS} s of replays with no rest."
)

# Does the work once, on its i-th set of inputs.
Call = Callable[[int], object]
Samples = list[float]  # seconds per call
Progress = Callable[[float], object]  # told of each fraction of the work as it is done


class Replay:
    """Some calls, captured in a CUDA graph between two events, so that the host plays no part."""

    def __init__(self, call: Call, calls: int, flush: bool = True) -> None:
        self.calls = calls
        self._call = call  # kept, for any tensor that it holds
        self._start = torch.cuda.Event(enable_timing=True, external=True)
        self._end = torch.cuda.Event(enable_timing=True, external=True)
        self._graph = torch.cuda.CUDAGraph()
        device = torch.cuda.current_device()
        _l2_filler(device)  # outside the capture
        with torch.cuda.graph(self._graph, stream=_capture_stream(device)):
            if flush:
                flush_l2()
            self._start.record()
            for index in range(calls):
                call(index)
            self._end.record()
        self.run()  # the first replay also uploads the graph

    @classmethod
    def of(cls, call: Call, flush: bool = True) -> "Replay":
        """As many calls as fill one burst."""
        call(0)  # compiling and loading happen here, untimed
        single = cls(call, 1, flush)
        calls = min(MAX_CALLS, round(BURST_SECONDS / single.run()))
        return cls(call, calls, flush) if calls > 1 else single

    def run(self, replays: int = 1) -> float:
        """The seconds per call in the last of these replays."""
        for _ in range(replays):
            self._graph.replay()
        torch.cuda.synchronize()
        return self.seconds()

    def seconds(self) -> float:
        seconds = self._start.elapsed_time(self._end) / 1e3 / self.calls
        return float(f"{seconds:.5g}")  # further digits are noise, and would swell the recordings

    def replays_in(self, seconds: float) -> int:
        return int(seconds / (self.seconds() * self.calls))


def after_torch_kernel(call: Call) -> Call:
    """As in a model, where a GEMM follows a kernel that does not trigger its launch early."""
    neighbour = torch.zeros(NEIGHBOUR_ELEMENTS, dtype=torch.float32, device="cuda")

    def both(index: int) -> object:
        neighbour.add_(1)
        return call(index)

    return both


def microseconds(samples: Samples) -> list[float]:
    return [round(seconds * 1e6, 3) for seconds in samples]


def flush_l2() -> None:
    _l2_filler(torch.cuda.current_device()).sum()


def rotation(bytes_per_call: int) -> int:
    """How many sets of inputs it takes for each to have left the L2 before its next turn."""
    l2_bytes = describe_gpu(torch.cuda.current_device()).l2_bytes
    return min(MAX_CALLS, 2 + 2 * l2_bytes // bytes_per_call)


def burst(
    replays: Sequence[Replay], progress: Progress = bool, rounds: int = ROUNDS
) -> list[Samples]:
    """Time each contender on a rested GPU, at its full clock speed."""
    affordable = min(replay.replays_in(PATIENCE_SECONDS) for replay in replays)
    samples: list[Samples] = [[] for _ in replays]
    for index in _turns(len(replays), min(rounds, max(FEWEST_ROUNDS, affordable)), progress):
        time.sleep(REST_SECONDS)
        samples[index].append(replays[index].run())
    return samples


def sustained(replays: Sequence[Replay], progress: Progress = bool) -> list[Samples]:
    """Time each contender once it has run long enough for the power limit to set the clock."""
    samples: list[Samples] = [[] for _ in replays]
    for index in _turns(len(replays), SUSTAINED_ROUNDS, progress):
        replay = replays[index]
        half = max(1, replay.replays_in(SUSTAINED_SECONDS / 2))
        replay.run(half)
        # Only a few replays are read, because the GPU idles while the host reads one.
        readings = min(half, 8)
        samples[index].append(median(replay.run(half // readings) for _ in range(readings)))
    return samples


def _turns(contenders: int, rounds: int, progress: Progress) -> Iterator[int]:
    """Forwards and backwards in turn, so that drift favours no one."""
    for round_number in range(rounds):
        yield from range(contenders)[:: -1 if round_number % 2 else 1]
        progress(1 / rounds)


@cache
def _l2_filler(index: int) -> torch.Tensor:
    """Reading this leaves nothing else in the L2."""
    filler = torch.zeros(2 * describe_gpu(index).l2_bytes // 4, dtype=torch.float32, device=index)
    filler.sum()  # loads torch's kernel outside any capture
    return filler


@cache
def _capture_stream(index: int) -> torch.cuda.Stream:
    """torch's default is one stream for all GPUs, which lies on the first that was captured."""
    return torch.cuda.Stream(index)
