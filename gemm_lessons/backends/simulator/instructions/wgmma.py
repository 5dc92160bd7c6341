"""WGMMA. It multiplies at once, but its operands and accumulators stay busy until the wait."""

from collections import defaultdict
from functools import partial

import networkx as nx
import numpy as np

from gemm_lessons.backends.simulator.address_space import RANK_SHIFT
from gemm_lessons.backends.simulator.clocks import ORDERED
from gemm_lessons.backends.simulator.decoder import Decoder, Step, decodes
from gemm_lessons.backends.simulator.faults import Fault
from gemm_lessons.backends.simulator.hazards import AsyncRead
from gemm_lessons.backends.simulator.instructions.mma import (
    check_operand,
    matrix_destination,
    matrix_source,
    operand_values,
    take_shape,
)
from gemm_lessons.backends.simulator.instructions.warp import WHOLE_WARPGROUP
from gemm_lessons.backends.simulator.parser import Instruction, Module, names_in
from gemm_lessons.backends.simulator.threads import WARPGROUP_SIZE, WARPGROUP_WARPS
from gemm_lessons.backends.simulator.types import PRED, U32, U64, UNSIGNED, Type
from gemm_lessons.backends.simulator.wave import Lanes, Wave
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.descriptor import Descriptor
from gemm_lessons.models.fragments import a_fragment, accumulator_fragment
from gemm_lessons.models.swizzle import CHUNK_BYTES

OPCODE = "wgmma.mma_async.sync.aligned"
WARP_ROWS = 16


class Wgmmas:
    """Groups are numbered from 1, in each warp."""

    def __init__(self, wave: Wave) -> None:
        self.wave = wave
        warps = wave.threads.count // WARP_SIZE
        self.committed, self.complete = np.zeros((2, warps), int)
        self.reads: dict[int, list[tuple[int, AsyncRead]]] = defaultdict(list)  # by first warp
        # For each register and warp: the group that its value comes from, and that WGMMA's line.
        self.awaited: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((warps, 2), int))

    def read_operand(self, warp: int, chunks: np.ndarray, kind: Type) -> np.ndarray:
        """`chunks` holds shared addresses, and the result has their elements along its rows."""
        memory, hazards = self.wave.memory, self.wave.hazards
        leaders = (warp + np.arange(WARPGROUP_WARPS)) * WARP_SIZE
        addresses = chunks.ravel() + (self.wave.threads.rank[leaders[0]] << RANK_SHIFT)
        offsets = memory.shared_offsets(addresses, CHUNK_BYTES, leaders[:1])
        read = hazards.start_async_read(hazards.granules(offsets, CHUNK_BYTES), leaders, "WGMMA")
        self.reads[warp].append((self.committed[warp] + 1, read))
        raw = memory.shared.read(offsets, CHUNK_BYTES).reshape(len(chunks), -1)
        return operand_values(raw.view(UNSIGNED[kind.size]), kind)

    def wait(self, lanes: Lanes, pending: int) -> None:
        warps, clocks = lanes.warps, self.wave.clocks
        self.complete[warps] = np.maximum(self.complete[warps], self.committed[warps] - pending)
        for warp in warps[::WARPGROUP_WARPS].tolist():
            reads, agent = self.reads[warp], clocks.warpgroup_agent(warp)
            while reads and reads[0][0] <= self.complete[warp]:
                self.wave.hazards.finish_async_read(reads.pop(0)[1], agent)
            clocks.known[warp : warp + WARPGROUP_WARPS, ORDERED, agent] = clocks.now
        lanes.note("wait", size=pending)


@decodes(OPCODE)
def wgmma(d: Decoder) -> Step:
    (m, n, k), result, kind, _ = take_shape(d), d.type(), d.type(), d.type()
    check_operand(kind)
    a_in_registers = not isinstance(d.operands[1], str)
    sign = d.integer(4) * d.integer(5) if result.is_float else 1
    *a_transposed, b_transposed = [d.integer(i) for i in range(6, len(d.operands))] or [0]

    def from_shared(position: int, rows: int, transposed: bool, lanes: Lanes) -> np.ndarray:
        """One rows × k matrix for each warpgroup."""
        state, matrices = lanes.wave.state(Wgmmas), []
        descriptors = d.source(position, U64)(lanes)[::WARPGROUP_SIZE].tolist()
        for warp, bits in zip(lanes.warps[::WARPGROUP_WARPS].tolist(), descriptors, strict=True):
            chunks = Descriptor.decode(bits).chunks(rows, k, kind.size, transposed)
            matrix = state.read_operand(warp, chunks, kind)
            if recorder := lanes.wave.memory.recorder:
                warps, name = warp + np.arange(WARPGROUP_WARPS), ("first", "second")[position - 1]
                recorder.note(lanes.wave.hazards.line, "descriptor", warps, name, bits)
            matrices.append(matrix.T if transposed else matrix)
        return np.stack(matrices)

    if a_in_registers:
        a = matrix_source(d, 1, a_fragment(WARP_ROWS, k, U32.size // kind.size), kind)
    else:
        a = partial(from_shared, 1, m, any(a_transposed))
    b = partial(from_shared, 2, n, bool(b_transposed))
    fragment = accumulator_fragment(WARP_ROWS, n)
    old, write = matrix_source(d, 0, fragment, result), matrix_destination(d, fragment, result)
    accumulate = d.source(3, PRED)

    def run(lanes: Lanes) -> None:
        product = sign * (a(lanes).reshape(-1, m, k) @ b(lanes).transpose(0, 2, 1))
        kept = np.where(accumulate(lanes)[::WARP_SIZE, None, None], old(lanes), 0)
        write(lanes, product.reshape(kept.shape) + kept)
        state = lanes.wave.state(Wgmmas)
        groups = state.committed[lanes.warps] + 1
        marks = np.stack([groups, np.full_like(groups, lanes.wave.hazards.line)], axis=1)
        for name in d.names(0):
            state.awaited[name][lanes.warps] = marks
        lanes.note("wgmma")

    return Step(run, WHOLE_WARPGROUP)


@decodes("wgmma.commit_group.sync.aligned")
def commit(d: Decoder) -> Step:
    def run(lanes: Lanes) -> None:
        lanes.wave.state(Wgmmas).committed[lanes.warps] += 1
        lanes.note("commit")

    return Step(run, WHOLE_WARPGROUP)


@decodes("wgmma.wait_group.sync.aligned")
def wait(d: Decoder) -> Step:
    pending = d.integer(0)
    return Step(lambda lanes: lanes.wave.state(Wgmmas).wait(lanes, pending), WHOLE_WARPGROUP)


@decodes("wgmma.fence.sync.aligned", "setmaxnreg")
def synchronize(d: Decoder) -> Step:
    d.ignore(("inc", "dec", "sync", "aligned", "u32"))  # there is no shortage of registers here
    return Step(lambda lanes: None, WHOLE_WARPGROUP)


def accumulator_watchers(module: Module) -> dict[int, list[Step]]:
    """Steps to run before the instructions that touch an accumulator.

    The compiler copies accumulators freely while a WGMMA runs, and ptxas removes those copies. So
    a mov only passes the mark on, and any other use of a marked register is a fault.
    """
    watched = {
        name
        for each in module.instructions
        if each.name.startswith(OPCODE)
        for name in each.operands[0]
    }
    copies = nx.DiGraph(each.operands[::-1] for each in filter(_is_copy, module.instructions))
    watched |= {
        name for layer in nx.bfs_layers(copies, list(watched & set(copies))) for name in layer
    }

    watchers = {}
    for index, instruction in enumerate(module.instructions):
        names = [name for name in names_in(instruction) if name in watched]
        if names and _is_copy(instruction):
            destination, source = names_in(instruction)
            watchers[index] = [Step(partial(_pass_on, destination, source))]
        elif names and not instruction.name.startswith(OPCODE):
            watchers[index] = [Step(partial(_check_complete, names))]
    return watchers


def _is_copy(instruction: Instruction) -> bool:
    plain = all(isinstance(operand, str) for operand in instruction.operands)
    return instruction.name.startswith("mov.") and plain


def _pass_on(destination: str, source: str, lanes: Lanes) -> None:
    awaited = lanes.wave.state(Wgmmas).awaited
    awaited[destination][lanes.warps] = awaited[source][lanes.warps]


def _check_complete(names: list[str], lanes: Lanes) -> None:
    state = lanes.wave.state(Wgmmas)
    for name in names:
        groups, lines = state.awaited[name][lanes.warps].T
        if (early := groups > state.complete[lanes.warps]).any():
            thread = lanes.index[lanes.index // WARP_SIZE == lanes.warps[early][0]][0]
            line = int(lines[early][0])
            what = (
                f"uses an accumulator that the WGMMA of line {line} may not have finished. "
                "Commit its group and wait for it first."
            )
            raise Fault("WGMMA not waited for", thread, what, [line])
