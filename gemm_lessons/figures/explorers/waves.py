"""Who works on which tile, and when, under each way of sharing them out."""

from collections.abc import Callable
from functools import partial

from gemm_lessons.figures.canvas import Canvas, Grid
from gemm_lessons.figures.explorers.explorer import Control, Frame, explorer, plural
from gemm_lessons.figures.output import Output
from gemm_lessons.figures.style import ACCENT, OUT, PALE, PAPER, tint
from gemm_lessons.models import waves

PLACES, DEPTH, MOST_TILES = 4, 12, 12
SCHEDULES: dict[str, Callable[[int, int, int], list[waves.Piece]]] = {
    "a block per tile": partial(waves.split_k, splits=1),
    "2 splits": partial(waves.split_k, splits=2),
    "4 splits": partial(waves.split_k, splits=4),
    "stream-K": waves.stream_k,
    "stream-K, full_waves=1": partial(waves.stream_k, full_waves=1),
}


def explore_waves() -> Output:
    """Tiles of 12 turns on a GPU with places for 4 blocks."""
    controls = [
        Control("schedule", list(SCHEDULES)),
        Control("tiles", range(1, MOST_TILES + 1), slider=True, start=4),
    ]
    return explorer("A timeline of the tiles that each place on the GPU works on", controls, _draw)


def _draw(schedule: str, tiles: int) -> Frame:
    canvas, duration = Canvas(186), MOST_TILES // PLACES * DEPTH
    grid = Grid(canvas, 76, 14, PLACES, duration, 32, aspect=0.5)
    grid.fill(0, 0, PALE, PLACES, duration)
    pieces = SCHEDULES[schedule](tiles, DEPTH, PLACES)
    for place, start, tile, turns in pieces:
        colour = tint(OUT if turns == DEPTH else ACCENT, 0.5)
        grid.fill(place, start, colour, 1, turns, tile, [tile], PAPER)
    for tile in range(tiles):
        parts = [str(piece.turns) for piece in pieces if piece.tile == tile]
        canvas.tips[str(tile)] = f"Tile {tile} is summed " + (
            f"in parts of {' + '.join(parts)} turns." if parts[1:] else "whole, by one block."
        )
    for place in range(PLACES):
        grid.beside(place, f"place {place}")
    for time in range(0, duration + 1, DEPTH // 2):
        grid.below(time - 0.5, time)
    canvas.text(364, 174, "time, in turns of the K loop", "middle", 12)

    end = max(piece.start + piece.turns for piece in pieces)
    partial_tiles = sum(piece.turns < DEPTH for piece in pieces)
    caption = (
        f"It ends after {plural(end, 'turn')}, with the places busy "
        f"{tiles * DEPTH / (PLACES * end):.0%} of the time. The workspace gets "
        f"{plural(partial_tiles, 'partial tile')}, whose cost is not drawn."
    )
    return Frame.of(canvas, caption)
