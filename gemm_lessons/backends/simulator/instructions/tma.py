"""TMA's bulk copies and reductions. As with cp.async, the bytes move at once."""

from collections import defaultdict

import numpy as np
import torch

from gemm_lessons.backends.simulator import memory
from gemm_lessons.backends.simulator.address_space import RANK_SHIFT, WINDOW_BITS
from gemm_lessons.backends.simulator.decoder import Decoder, Run, Unknown, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.hazards import AsyncRead
from gemm_lessons.backends.simulator.instructions.boxes import Box, Span, Spans, boxes, spans
from gemm_lessons.backends.simulator.instructions.mbarrier import (
    MBARRIER_BYTES,
    Mbarrier,
    Mbarriers,
)
from gemm_lessons.backends.simulator.instructions.transfer import ATOMICS
from gemm_lessons.backends.simulator.ordering import Scope, Semantics
from gemm_lessons.backends.simulator.types import TYPES, Type
from gemm_lessons.backends.simulator.wave import Lanes, Wave
from gemm_lessons.models.swizzle import CHUNK_BYTES

RANKS = ("1d", "2d", "3d", "4d", "5d")
SPACES = ("global", "shared::cta", "shared::cluster")
REDUCED_AS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}
REDUCED_AS |= {torch.float64: "f64", torch.int32: "s32", torch.int64: "s64"}


@decodes("cp.async.bulk", "cp.reduce.async.bulk")
def copy(d: Decoder) -> Run:
    d.ignore(("tile", "L2::cache_hint", "noftz", "bulk_group", "mbarrier::complete_tx::bytes"))
    has_map = bool(d.take("tensor") and d.need(*RANKS))
    destination, source = d.need(*SPACES), d.need(*SPACES)
    pieces = (boxes if has_map else spans)(d, int(destination != "global"))
    if destination == "global":
        return _store(d, pieces, has_map)
    if "reduce" in d.opcode:
        raise Unknown("bulk reductions into shared memory")
    return _load(d, pieces, 2 if has_map else 3, from_shared=source != "global")


@decodes("cp.async.bulk.prefetch")
def prefetch(d: Decoder) -> Run:
    """There is no cache to fill, and a box may lie anywhere."""
    d.ignore(("tensor", *RANKS, "L2", "global", "tile", "L2::cache_hint"))
    return lambda lanes: None


def _load(d: Decoder, pieces: Spans, barrier_position: int, from_shared: bool) -> Run:
    destination, barrier_address = d.address(0), d.address(barrier_position)
    is_multicast = d.take("multicast::cluster")
    blocks = d.source(barrier_position + 1, TYPES["u16"]) if is_multicast else None

    def targets(one: Lanes) -> list[tuple[np.ndarray, np.ndarray]]:
        """The addresses of the box and of its barrier, in each block that gets it."""
        start, barrier = destination(one), barrier_address(one)
        if blocks is None:
            return [(start, barrier)]
        ranks = [rank << RANK_SHIFT for rank in range(16) if blocks(one).item() >> rank & 1]
        return [(start % 2**RANK_SHIFT + rank, barrier % 2**RANK_SHIFT + rank) for rank in ranks]

    def run(lanes: Lanes) -> None:
        wave = lanes.wave
        for span in pieces(lanes):
            one, thread = span.lanes, span.lanes.index.item()
            loaded = None if from_shared else _read_global(span)
            for start, barrier_at in targets(one):
                (at,) = wave.memory.shared_offsets(barrier_at, MBARRIER_BYTES, one.who, remote=True)
                barrier, places = wave.state(Mbarriers).at(at, one.index), span.in_shared(start)
                chunks = _read_shared(span, barrier) if loaded is None else loaded
                granules = wave.hazards.granules(places, CHUNK_BYTES)
                agent, block = barrier.agent(thread), int(places[0]) // wave.memory.block_stride
                wave.memory.lifetimes.copy_into(block, one.index, wave.hazards.line, agent)
                wave.hazards.bulk_write(granules, one.index, agent)
                wave.memory.shared.write(places, chunks)
                barrier.receive(thread, span.size)
            one.note("TMA load", span.name, span.size)

    return run


def _read_global(span: Span) -> np.ndarray:
    """Its chunks, with zeros for whatever lies outside the tensor."""
    wave, (addresses, lengths) = span.lanes.wave, span.in_global()
    if lengths.any():
        (place,) = wave.memory.locate(memory.GLOBAL, addresses[lengths > 0], 1, span.lanes.who)
        wave.memory.check_read(place, 1)
    region = wave.memory.layout.regions[span.base >> WINDOW_BITS]
    offsets = addresses[:, None] - region.base + np.arange(CHUNK_BYTES)
    return region.data.take(offsets, mode="clip") * (np.arange(CHUNK_BYTES) < lengths[:, None])


def _read_shared(span: Span, barrier: Mbarrier) -> np.ndarray:
    """Only those who wait on the barrier know that this read is over."""
    wave, threads = span.lanes.wave, span.lanes.index
    places, agent = span.in_shared(np.array([span.base])), barrier.agent(threads.item())
    granules = wave.hazards.granules(places, CHUNK_BYTES)
    wave.hazards.finish_async_read(
        wave.hazards.start_async_read(granules, threads, "TMA copy"), agent
    )
    own = int(wave.threads.block[threads[0]])
    wave.memory.lifetimes.copy_into(own, threads, wave.hazards.line, agent)
    return wave.memory.shared.read(places, CHUNK_BYTES)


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


def _store(d: Decoder, pieces: Spans, has_map: bool) -> Run:
    source = d.address(1)
    combine = ATOMICS[d.need(*ATOMICS)] if "reduce" in d.opcode else None
    declared = d.type() if combine and not has_map else None

    def run(lanes: Lanes) -> None:
        wave, stores = lanes.wave, lanes.wave.state(Stores)
        for span in pieces(lanes):
            one, (addresses, lengths) = span.lanes, span.in_global()
            # As on the GPU, a chunk that starts inside the matrix is written whole.
            places, addresses = span.in_shared(source(one))[lengths > 0], addresses[lengths > 0]
            if len(places):
                granules = wave.hazards.granules(places, CHUNK_BYTES)
                read = wave.hazards.start_async_read(granules, one.index, "TMA store")
                stores.in_flight[one.index.item()].append((stores.committed[one.index[0]], read))
                (place,) = wave.memory.locate(memory.GLOBAL, addresses, CHUNK_BYTES, one.who)
                chunks = wave.memory.shared.read(places, CHUNK_BYTES)
                if combine:  # each element is a relaxed atomic
                    wave.memory.check_write(place, CHUNK_BYTES, Semantics(Scope.GPU))
                    kind, old = (
                        declared or _type_of(span),
                        place.region.read(place.offsets, CHUNK_BYTES),
                    )
                    chunks = kind.encode(combine(kind.decode(old), kind.decode(chunks))).view(
                        np.uint8
                    )
                else:
                    wave.memory.check_write(place, CHUNK_BYTES, rows=chunks)
                wave.memory.write(place, chunks)
            one.note("TMA store", span.name, len(places) * CHUNK_BYTES)

    return run


def _type_of(box: Span) -> Type:
    assert isinstance(box, Box)
    dtype = box.tensor_map.matrix.dtype
    return TYPES[REDUCED_AS.get(dtype, f"u{8 * dtype.itemsize}")]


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
