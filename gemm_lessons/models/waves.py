"""How tiles are shared out when a GPU has only so many resident block slots."""

from typing import NamedTuple

from gemm_lessons.problems.layout import ceil_div

MOST_SHARERS = 4  # blocks for each tile under stream-K: one of them must add up all their parts


class Piece(NamedTuple):
    """Some k-tiles of one tile's mainloop, which start at time `start` in one slot."""

    slot: int
    start: int
    tile: int
    k_tiles: int


def fewest_blocks(tiles: int, slots: int) -> int:
    """That finish in as few waves as all the slots would, and so end together."""
    return ceil_div(tiles, ceil_div(tiles, slots))


def stream_k_partition(tiles: int, depth: int, slots: int, full_waves: int = 0) -> tuple[int, int]:
    """The tiles that are split, and the runs of k-tiles that they are split into."""
    streamed = min(tiles, tiles % slots + full_waves * slots)
    return streamed, max(1, min(slots, streamed * min(depth, MOST_SHARERS)))


def split_k(tiles: int, depth: int, slots: int, splits: int) -> list[Piece]:
    """With one split, this is a block for each tile."""
    k_tiles = ceil_div(depth, splits)
    return [
        Piece(block % slots, block // slots * k_tiles, block % tiles, k_tiles)
        for block in range(tiles * splits)
    ]


def stream_k(tiles: int, depth: int, slots: int, full_waves: int = 0) -> list[Piece]:
    streamed, runs = stream_k_partition(tiles, depth, slots, full_waves)
    pieces = []
    for block in range(slots):
        k_tile, last = (min(each, runs) * streamed * depth // runs for each in (block, block + 1))
        time = 0
        while k_tile < last:
            k_tiles = min(last - k_tile, depth - k_tile % depth)
            pieces.append(Piece(block, time, k_tile // depth, k_tiles))
            k_tile, time = k_tile + k_tiles, time + k_tiles
        whole = enumerate(range(streamed + block, tiles, slots))
        pieces += [Piece(block, time + wave * depth, tile, depth) for wave, tile in whole]
    return pieces
