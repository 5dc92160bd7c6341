"""How tiles are shared out when a GPU has only so many places for blocks."""

from typing import NamedTuple

from gemm_lessons.problems.layout import ceil_div

MOST_SHARERS = 4  # blocks for each tile under stream-K: one of them must add up all their parts


class Piece(NamedTuple):
    """Some turns of one tile's K loop, which start at time `start` in one place."""

    place: int
    start: int
    tile: int
    turns: int


def fewest_blocks(tiles: int, places: int) -> int:
    """That finish in as few waves as all the places would, and so end together."""
    return ceil_div(tiles, ceil_div(tiles, places))


def stream_k_cut(tiles: int, depth: int, places: int, full_waves: int = 0) -> tuple[int, int]:
    """The tiles that are cut up, and the runs that they are cut into."""
    streamed = min(tiles, tiles % places + full_waves * places)
    return streamed, max(1, min(places, streamed * min(depth, MOST_SHARERS)))


def split_k(tiles: int, depth: int, places: int, splits: int) -> list[Piece]:
    """With one split, this is a block for each tile."""
    turns = ceil_div(depth, splits)
    return [
        Piece(block % places, block // places * turns, block % tiles, turns)
        for block in range(tiles * splits)
    ]


def stream_k(tiles: int, depth: int, places: int, full_waves: int = 0) -> list[Piece]:
    streamed, runs = stream_k_cut(tiles, depth, places, full_waves)
    pieces = []
    for block in range(places):
        turn, last = (min(each, runs) * streamed * depth // runs for each in (block, block + 1))
        time = 0
        while turn < last:
            turns = min(last - turn, depth - turn % depth)
            pieces.append(Piece(block, time, turn // depth, turns))
            turn, time = turn + turns, time + turns
        whole = enumerate(range(streamed + block, tiles, places))
        pieces += [Piece(block, time + wave * depth, tile, depth) for wave, tile in whole]
    return pieces
