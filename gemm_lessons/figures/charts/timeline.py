"""A block's timeline, drawn."""

from gemm_lessons.figures.canvas import Canvas, Grid
from gemm_lessons.figures.output import Output, picture
from gemm_lessons.figures.style import ACCENT, OUT, PALE, PAPER, A, tint
from gemm_lessons.measure.timeline import ROLES, Timeline

COLOURS = {
    "load_tile": tint(A, 0.45),
    "multiply_tile": tint(OUT, 0.45),
    "store_tile": tint(ACCENT, 0.7),
}
PARTS = 5  # of the axis
ALT = "A timeline of one block's producer and consumers"


def draw_timeline(result: Timeline) -> Output:
    if not result.spans:
        return picture(None, ALT, result.notes())
    canvas = Canvas(190)
    grid = Grid(canvas, 90, 44, len(ROLES), PARTS, 32, aspect=112 / 32)
    grid.fill(0, 0, PALE, grid.rows, PARTS)
    clocks = max(1, *(span.end for span in result.spans)) / PARTS
    for span in result.spans:
        length = (span.end - span.start) / clocks
        label = f"tile {span.tile}" if length > 0.4 else ""
        row, colour = list(ROLES).index(span.role), COLOURS[span.call]
        grid.fill(row, span.start / clocks, colour, 1, length, label, stroke=PAPER)
    for row, role in enumerate(ROLES):
        grid.beside(row, role)
    for part in range(PARTS + 1):
        grid.below(part - 0.5, f"{part * clocks:,.0f}")
    for index, (call, colour) in enumerate(COLOURS.items()):
        canvas.rect(90 + 150 * index, 14, 14, 14, colour)
        canvas.text(110 + 150 * index, 21, f"`{call}`", size=12)
    canvas.text(370, 174, "clocks of the SM", "middle", 12)
    return picture(canvas.svg(), ALT, result.notes())
