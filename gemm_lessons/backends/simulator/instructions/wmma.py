"""WMMA. PTX leaves its fragments' layout open; this is the one that the H100 was seen to use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gemm_lessons.backends.simulator import memory
from gemm_lessons.backends.simulator.decoder import Decoder, Reader, Step, Unknown, decodes
from gemm_lessons.backends.simulator.instructions.mma import multiply_add, take_shape
from gemm_lessons.backends.simulator.instructions.warp import WHOLE_WARP
from gemm_lessons.backends.simulator.types import S32, TYPES, U32, UNSIGNED, Type
from gemm_lessons.backends.simulator.wave import Lanes
from gemm_lessons.models.banks import WARP_SIZE
from gemm_lessons.models.fragments import Fragment, a_fragment, accumulator_fragment, b_fragment
from gemm_lessons.models.swizzle import CHUNK_BYTES


def _fragment(operand: str, shape: tuple[int, int, int], kind: Type) -> Fragment:
    m, n, k = shape
    if m == 8:  # computed as the transposed GEMM
        return _fragment({"a": "b", "b": "a"}.get(operand, operand), (n, m, k), kind).T
    if operand in "cd":
        return accumulator_fragment(m, n)
    packed = U32.size // kind.size
    return a_fragment(m, k, packed) if operand == "a" else b_fragment(k, n, packed)


@decodes("wmma.mma.sync.aligned")
def mma(d: Decoder) -> Step:
    d.ignore(("row", "col"))  # they say how the operands were loaded, which leaves no mark
    shape = take_shape(d)
    kinds = [d.type() for name in list(d.modifiers) if name in TYPES]
    if len(kinds) == 2:
        kinds[1:1] = [TYPES["f16"]] * 2
    fragments = tuple(
        _fragment(name, shape, kind) for name, kind in zip("dabc", kinds, strict=True)
    )
    return multiply_add(d, fragments, tuple(kinds))


@dataclass(frozen=True)
class Tile:
    """A fragment's place in memory. Its "rows" are columns if it is column-major."""

    fragment: Fragment
    element: int  # bytes
    width: int  # the values that a lane moves at a time
    space: str
    address: Reader
    stride: Reader

    @classmethod
    def of(cls, d: Decoder, address_position: int) -> "Tile":
        operand, by_rows = d.need("a", "b", "c", "d"), d.need("row", "col") == "row"
        d.need("sync")
        d.need("aligned")
        shape, kind = take_shape(d), d.type()
        if kind.name not in ("f16", "bf16", "tf32", "f32"):
            raise Unknown(f"fragments of .{kind.name}")
        fragment = _fragment(operand, shape, kind)
        fragment = fragment if by_rows else fragment.T
        adjacent = fragment.rows[0, 1] == 0 and fragment.cols[0, 1] == 1
        width = 2 if adjacent else 1
        has_stride = len(d.operands) > 2
        stride = d.source(2, S32) if has_stride else d.reader(str(fragment.shape[1]), S32)
        space = d.space(width * kind.size)
        return cls(fragment, kind.size, width, space, d.address(address_position), stride)

    def addresses(self, lanes: Lanes, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Of the element that each lane of a warp names."""
        start, stride = self.address(lanes), self.stride(lanes) * self.element
        lanes.wave.memory.check_alignment(start | stride, CHUNK_BYTES, lanes.who)
        lane = lanes.index % WARP_SIZE
        return start + rows[lane] * stride + cols[lane] * self.element

    def pieces(self, lanes: Lanes) -> Iterator[tuple[slice, np.ndarray]]:
        """For each access: which bytes of a lane's values it moves, and each lane's address."""
        for i in range(0, self.fragment.values, self.width):
            part = slice(i * self.element, (i + self.width) * self.element)
            yield part, self.addresses(lanes, self.fragment.rows[:, i], self.fragment.cols[:, i])

    def load_by_pieces(self, lanes: Lanes) -> np.ndarray:
        load, size = lanes.wave.memory.load, self.width * self.element
        return np.hstack([load(self.space, at, size, lanes.who) for _, at in self.pieces(lanes)])

    def load_by_ldmatrix(self, lanes: Lanes) -> np.ndarray:
        height, width = self.fragment.shape
        chunk = CHUNK_BYTES // self.element
        tiles = np.empty((len(lanes.warps), height, width // chunk, CHUNK_BYTES), np.uint8)
        for first in range(0, tiles[0].size // CHUNK_BYTES, WARP_SIZE):
            across, rows = np.divmod(first + np.arange(WARP_SIZE), height)
            naming = across < width // chunk
            chosen = naming[lanes.index % WARP_SIZE]
            at, who = self.addresses(lanes, rows, across * chunk)[chosen], lanes.index[chosen]
            chunks = lanes.wave.memory.load(self.space, at, CHUNK_BYTES, who, "ldmatrix")
            tiles[:, rows[naming], across[naming]] = chunks.reshape(len(tiles), -1, CHUNK_BYTES)
        elements = tiles.reshape(len(tiles), height, -1).view(UNSIGNED[self.element])
        return np.ascontiguousarray(self.fragment.deal(elements)).view(np.uint8)


@decodes("wmma.load")
def load(d: Decoder) -> Step:
    is_operand = "c" not in d.modifiers
    tile, write = Tile.of(d, 1), d.vector_destination(0, U32)
    repeats = len(d.names(0)) * U32.size // (tile.fragment.values * tile.element)
    by_ldmatrix = is_operand and tile.space == memory.SHARED and tile.element == 2
    read = tile.load_by_ldmatrix if by_ldmatrix else tile.load_by_pieces
    return Step(lambda lanes: write(lanes, np.tile(read(lanes), repeats)), WHOLE_WARP)


@decodes("wmma.store")
def store(d: Decoder) -> Step:
    tile, read = Tile.of(d, 0), d.vector_source(1, U32.size)
    d.stores(tile.space, tile.element)

    def run(lanes: Lanes) -> None:
        values = read(lanes)
        for part, addresses in tile.pieces(lanes):
            rows = np.ascontiguousarray(values[:, part])
            lanes.wave.memory.store(tile.space, addresses, rows, lanes.who)

    return Step(run, WHOLE_WARP)
