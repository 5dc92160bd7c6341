"""TMA copies of two-dimensional boxes, from a matrix or a batch.

As with cp.async, the bytes move at once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gemm_lessons.backends.simulator import memory
from gemm_lessons.backends.simulator.address_space import RANK_SHIFT, WINDOW_BITS
from gemm_lessons.backends.simulator.decoder import Decoder, Run, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.hazards import AsyncRead
from gemm_lessons.backends.simulator.instructions.mbarrier import MBARRIER_BYTES, Mbarriers
from gemm_lessons.backends.simulator.parser import Address
from gemm_lessons.backends.simulator.types import S32, TYPES
from gemm_lessons.backends.simulator.wave import Lanes, Wave
from gemm_lessons.errors import require
from gemm_lessons.models.swizzle import CHUNK_BYTES, swizzle
from gemm_lessons.runtime.plan import TensorMap

BOX_ALIGNMENT = 128


@dataclass(frozen=True)
class Box:
    """One thread's copy, as a list of 16-byte chunks."""

    lanes: Lanes  # that one thread
    tensor_map: TensorMap
    base: int  # the matrix's address
    col: int
    row: int
    batch_index: int = 0

    @property
    def name(self) -> str:
        return self.lanes.wave.memory.layout.regions[self.base >> WINDOW_BITS].name.strip("`")

    def in_global(self) -> tuple[np.ndarray, np.ndarray]:
        """Each chunk's address, and how many of its bytes lie inside the matrix."""
        matrix, (height, width) = self.tensor_map.matrix, self.tensor_map.box
        size, (batch_size, rows, cols) = matrix.itemsize, (1, *matrix.shape)[-3:]
        row = self.row + np.arange(height)[:, None]
        byte = self.col * size + np.arange(0, width * size, CHUNK_BYTES)
        inside = (row >= 0) & (row < rows) & (byte >= 0) & (0 <= self.batch_index < batch_size)
        first = self.base + self.batch_index * self.tensor_map.strides[-1] * size
        addresses = (first + row * matrix.stride(-2) * size + byte).ravel()
        self.lanes.wave.memory.check_alignment(addresses[:1], CHUNK_BYTES, self.lanes.who)
        return addresses, (inside * np.clip(cols * size - byte, 0, CHUNK_BYTES)).ravel()

    def in_shared(self, start: np.ndarray) -> np.ndarray:
        """Each chunk's offset, for a box at the shared address `start`."""
        (height, width), span = self.tensor_map.box, self.tensor_map.swizzle
        row_bytes, wave = width * self.tensor_map.matrix.itemsize, self.lanes.wave
        require(span in (0, row_bytes), "The simulator needs a swizzle to be as wide as its box.")
        wave.memory.check_alignment(start, BOX_ALIGNMENT, self.lanes.who)
        addresses = swizzle(start + np.arange(0, height * row_bytes, CHUNK_BYTES), span)
        return wave.memory.shared_offsets(addresses, CHUNK_BYTES, self.lanes.who, remote=True)


def _boxes(d: Decoder, position: int) -> Callable[[Lanes], Iterator[Box]]:
    operand, address = d.operands[position], d.address(position)
    assert isinstance(operand, Address)
    coordinates = [d.reader(name, S32) for name in operand.coordinates]

    def boxes(lanes: Lanes) -> Iterator[Box]:
        wave = lanes.wave
        for index in lanes.index[:, None]:
            one = Lanes(wave, index)
            handle = wave.memory.load(memory.CONSTANT, address(one), 8, one.who).view(int).item()
            if not 0 < handle <= len(wave.memory.layout.tensor_maps):
                raise Fault("out of bounds", index[0], "hands TMA something that is no tensor map.")
            tensor_map, base = wave.memory.layout.tensor_maps[handle - 1]
            if len(coordinates) != (rank := tensor_map.matrix.dim()):
                what = f"gives {len(coordinates)} coordinates to a tensor map of {rank} dimensions."
                raise Fault("out of bounds", index[0], what)
            yield Box(one, tensor_map, base, *(each(one).item() for each in coordinates))

    return boxes


@decodes("cp.async.bulk.tensor.2d", "cp.async.bulk.tensor.3d")
def copy(d: Decoder) -> Run:
    d.ignore(("tile", "L2::cache_hint"))
    d.need("global")
    d.need("shared::cta", "shared::cluster")
    is_store = d.need("bulk_group", "mbarrier::complete_tx::bytes") == "bulk_group"
    return _store(d) if is_store else _load(d)


@decodes("cp.async.bulk.prefetch.tensor.2d")
def prefetch(d: Decoder) -> Run:
    """There is no cache to fill, and a box may lie anywhere."""
    d.ignore(("L2", "global", "tile"))
    return lambda lanes: None


def _load(d: Decoder) -> Run:
    destination, boxes, barrier_address = d.address(0), _boxes(d, 1), d.address(2)
    blocks = d.source(3, TYPES["u16"]) if d.take("multicast::cluster") else None

    def targets(one: Lanes) -> list[tuple[np.ndarray, np.ndarray]]:
        """The addresses of the box and of its barrier, in each block that gets it."""
        start, barrier = destination(one), barrier_address(one)
        if blocks is None:
            return [(start, barrier)]
        ranks = [rank << RANK_SHIFT for rank in range(16) if blocks(one).item() >> rank & 1]
        return [(start % 2**RANK_SHIFT + rank, barrier % 2**RANK_SHIFT + rank) for rank in ranks]

    def run(lanes: Lanes) -> None:
        wave = lanes.wave
        for box in boxes(lanes):
            one, (addresses, lengths) = box.lanes, box.in_global()
            thread, region = one.index.item(), wave.memory.layout.regions[box.base >> WINDOW_BITS]
            if lengths.any():
                (place,) = wave.memory.locate(memory.GLOBAL, addresses[lengths > 0], 1, one.who)
                wave.memory.check_read(place, 1)
            offsets = addresses[:, None] - region.base + np.arange(CHUNK_BYTES)
            inside = np.arange(CHUNK_BYTES) < lengths[:, None]
            chunks = region.data.take(offsets, mode="clip") * inside
            for start, barrier_at in targets(one):
                (at,) = wave.memory.shared_offsets(barrier_at, MBARRIER_BYTES, one.who, remote=True)
                barrier, places = wave.state(Mbarriers).at(at, one.index), box.in_shared(start)
                granules = wave.hazards.granules(places, CHUNK_BYTES)
                agent, block = barrier.agent(thread), int(places[0]) // wave.memory.block_stride
                wave.memory.lifetimes.copy_into(block, thread, wave.hazards.line, agent)
                wave.hazards.bulk_write(granules, thread, agent)
                wave.memory.shared.write(places, chunks)
                barrier.receive(thread, chunks.size)
            one.note("TMA load", box.name, chunks.size)

    return run


class Stores:
    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        self.committed = np.zeros(wave.threads.count, int)  # groups, by thread
        self.in_flight: dict[int, list[tuple[int, AsyncRead]]] = defaultdict(list)  # with its group

    def wait(self, lanes: Lanes, pending: int) -> None:
        for thread, stores in self.in_flight.items():
            complete = self.committed[thread] - pending if thread in lanes.index else 0
            while stores and stores[0][0] < complete:
                agent = self.wave.clocks.agent[thread]
                self.wave.hazards.finish_async_read(stores.pop(0)[1], agent)
        lanes.note("wait", size=pending)

    def finish(self) -> None:
        for thread, stores in self.in_flight.items():
            if stores:
                what = "exits while this store may still be reading shared memory. Wait for it."
                raise Fault("TMA store not waited for", thread, what, line=stores[0][1].line)


def _store(d: Decoder) -> Run:
    boxes, source = _boxes(d, 0), d.address(1)

    def run(lanes: Lanes) -> None:
        wave, stores = lanes.wave, lanes.wave.state(Stores)
        for box in boxes(lanes):
            one, (addresses, lengths) = box.lanes, box.in_global()
            # As on the GPU, a chunk that starts inside the matrix is written whole.
            places, addresses = box.in_shared(source(one))[lengths > 0], addresses[lengths > 0]
            if len(places):
                granules = wave.hazards.granules(places, CHUNK_BYTES)
                read = wave.hazards.start_async_read(granules, one.index, "TMA store")
                stores.in_flight[one.index.item()].append((stores.committed[one.index[0]], read))
                (place,) = wave.memory.locate(memory.GLOBAL, addresses, CHUNK_BYTES, one.who)
                chunks = wave.memory.shared.read(places, CHUNK_BYTES)
                wave.memory.check_write(place, CHUNK_BYTES, rows=chunks)
                wave.memory.write(place, chunks)
            one.note("TMA store", box.name, len(places) * CHUNK_BYTES)

    return run


@decodes("cp.async.bulk.commit_group")
def commit(d: Decoder) -> Run:
    def run(lanes: Lanes) -> None:
        lanes.wave.state(Stores).committed[lanes.who] += 1
        lanes.note("commit")

    return run


@decodes("cp.async.bulk.wait_group")
def wait(d: Decoder) -> Run:
    d.take("read")
    pending = d.integer(0)
    return lambda lanes: lanes.wave.state(Stores).wait(lanes, pending)
