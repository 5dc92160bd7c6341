"""The pictures of the chapter "Racing cuBLAS"."""

from gemm_lessons.figures.canvas import Canvas, Grid
from gemm_lessons.figures.style import ACCENT, INK, MUTED, OUT, PALE, PAPER, TROUBLE, A, B, tint
from gemm_lessons.models.cost import BLOCK_K, TileConfig, cost
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.models.l2 import tile_order
from gemm_lessons.models.placement import Wave, gpc_of_each, places_by_gpc
from gemm_lessons.problems.shape import Shape

AWKWARD = Shape(1536, 3072, 8192)
MULTIPLY, STORE, LOAD = tint(OUT, 0.45), tint(ACCENT, 0.7), tint(A, 0.45)


def _tile_that_fits() -> Canvas:
    """128 by 256 tiles leave 12 for a second wave, where 192 by 192 tiles all run in the first"""
    canvas, scale = Canvas(250), 0.1
    for x, tiling in ((16, TileConfig(128, 256)), (356, TileConfig(192, 192))):
        rows, cols = tiling.grid(AWKWARD)
        grid = Grid(canvas, x, 34, rows, cols, tiling.tile_m * scale, tiling.tile_n / tiling.tile_m)
        for index, (row, col) in enumerate(tile_order("column", rows, cols)):
            grid.fill(row, col, MULTIPLY if index < BOOK_GPU.sms else tint(TROUBLE, 0.6))
        grid.rule(stroke=PAPER)
        grid.title(f"{tiling}: {rows} × {cols} = {rows * cols} tiles")
        for wave, first in enumerate(range(0, rows * cols, BOOK_GPU.sms)):
            busy, y = min(BOOK_GPU.sms, rows * cols - first), grid.bottom + 14 + 22 * wave
            colour = tint(TROUBLE, 0.6) if wave else MULTIPLY
            canvas.rect(x, y, BOOK_GPU.sms, 16, PALE)
            canvas.rect(x, y, busy, 16, colour)
            words = f"wave {wave + 1}: {busy} of {BOOK_GPU.sms} SMs"
            canvas.text(x + BOOK_GPU.sms + 8, y + 8, words, size=12)
    return canvas


def _operand_tile() -> Canvas:
    """A K-major tile is one box, with a row for each column of b. An MN-major one is two boxes"""
    canvas, side = Canvas(300), 128
    canvas.text(20, 16, "K-major: `data[SIDE][BLOCK_K]`")
    k_major = Grid(canvas, 110, 44, side // 8, BLOCK_K // 8, 13)
    k_major.fill(0, 0, tint(B, 0.3), k_major.rows, k_major.cols, stroke=MUTED)
    k_major.fill(0, 2, tint(B, 0.8), k_major.rows, 2)
    k_major.rule(k_major.rows, 2, MUTED)
    k_major.beside(7.5, f"{side} along N")
    k_major.below(3.5, "64 along K: 128 bytes")
    canvas.text(20, 286, "a step along K moves 32 bytes along the rows", size=12)

    canvas.text(350, 16, "MN-major: `data[BOXES][BLOCK_K][WIDTH]`")
    for box in range(side // 64):
        grid = Grid(canvas, 430, 44 + 104 * box, BLOCK_K // 8, 8, 13)
        grid.fill(0, 0, tint(B, 0.3), grid.rows, grid.cols)
        grid.fill(2, 0, tint(B, 0.8), 2, grid.cols)
        grid.rule(2, grid.cols, MUTED)
        grid.rule(grid.rows, grid.cols, INK, 2)
        grid.beside(3.5, "64 along K")
        words = f"`data[{box}]`\ncolumns {64 * box} to {64 * box + 63}"
        canvas.text(grid.right + 8, grid.bottom - 32, words, size=11)
    grid.below(3.5, "64 along N: 128 bytes")
    canvas.path("M538 44H664M538 148H664")
    canvas.arrow(656, 44, 104, down=True)
    canvas.text(648, 62, "`LEADING_OFFSET`", "end", 11)
    canvas.text(350, 286, "a step along K moves 16 rows down", size=12)
    return canvas


def _cluster_of_four() -> Canvas:
    """In a 2 by 2 cluster each block loads half of its row's a and half of its column's b"""
    canvas, down, across = Canvas(300), 2, 2
    column = (1 << down) - 1  # the masks of flexible.cu
    row_of_ranks = ((1 << down * across) - 1) // column
    a = Grid(canvas, 170, 116, down, 1, 84, 80 / 84)
    b = Grid(canvas, 270, 44, 1, across, 52, 180 / 52)
    out = Grid(canvas, 270, 116, down, across, 84, 180 / 84)
    for rank in range(down * across):
        row, col = rank % down, rank // down
        shade = 0.7 if rank == 1 else 0.25
        out.fill(row, col, tint(OUT, shade), label=f"rank {rank}", stroke=PAPER)
        a.fill(row + col / across, 0, tint(A, shade), 1 / across, 1, f"rank {rank}", stroke=PAPER)
        b.fill(0, col + row / down, tint(B, shade), 1, 1 / down, f"rank {rank}", stroke=PAPER)
    for grid in (a, b, out):
        grid.rule(stroke=MUTED)
    for row in range(down):
        words = f"a k-tile of `a`, sent to\n`ROW << {row}` = {row_of_ranks << row:04b}"
        canvas.text(160, 150 + 84 * row, words, "end", 12)
    for col in range(across):
        words = f"a k-tile of `b`, sent to\n`COLUMN << {col * down}` = {column << col * down:04b}"
        canvas.text(360 + 180 * col, 14, words, "middle", 12)
    return canvas


def _deferred_store() -> Canvas:
    """A finished tile waits in spare registers, and leaves a box at a time during the next one"""
    canvas, k_tiles, boxes, box_time = Canvas(300), 6, 4, 0.5
    for top, deferred in ((34, False), (124, True)):
        canvas.text(20, top - 16, f"`defer={deferred}`")
        grid = Grid(canvas, 120, top, 2, 15, 26, 36 / 26)
        grid.fill(0, 0, PALE, 2, 15)
        grid.beside(0, "Tensor Cores")
        grid.beside(1, "the warp")
        second = k_tiles + (box_time if deferred else boxes * box_time)
        for tile, start in enumerate((0, second)):
            for k_tile in range(k_tiles):
                shade = tint(OUT, 0.35 + 0.3 * tile)
                grid.fill(0, start + k_tile, shade, label=k_tile, stroke=PAPER)
        for box in range(boxes):
            start = second + box + 0.15 if deferred else k_tiles + box * box_time
            grid.fill(1, start, STORE, 1, box_time, box, stroke=PAPER)
        if deferred:
            grid.fill(1, k_tiles, tint(B, 0.7), 1, box_time, stroke=PAPER)
            grid.below(k_tiles - 0.5, "`take`", INK)
            grid.below(second + 2, "`store`, a box in each iteration", INK)
        else:
            canvas.text(120 + 36 * second + 6, top + 39, "the four boxes are stored", size=11)
    canvas.text(20, 226, "The 232 registers of a consumer's thread")
    registers, first = Grid(canvas, 20, 242, 1, 232, 36, 640 / 232 / 36), 0
    for count, name, colour in (
        (128, "`acc`: 128", MULTIPLY),
        (64, "`finished`, rounded: 64", tint(B, 0.7)),
        (40, "the rest: 40", PALE),
    ):
        registers.fill(0, first, colour, 1, count, name, stroke=MUTED)
        first += count
    return canvas


def _l2_prefetch() -> Canvas:
    """While a block waits for the previous kernel, its first k-tiles travel from DRAM to the L2"""
    canvas = Canvas(170)
    grid = Grid(canvas, 130, 34, 3, 14, 40, 38 / 40)
    for row, name in enumerate(("previous kernel", "`head_start=0`", "`head_start=4`")):
        grid.beside(row, name)
    wait = tint(TROUBLE, 0.25)
    for row, start, length, colour, label in (
        (0, 0, 6, PALE, "its last tiles"),
        (1, 1, 5, wait, "`set_up` waits"),
        (1, 6, 4, LOAD, "loads from DRAM"),
        (1, 10, 4, MULTIPLY, "WGMMAs"),
        (2, 1, 5, wait, "waits, as DRAM fills the L2"),
        (2, 6, 2, LOAD, "from L2"),
        (2, 8, 6, MULTIPLY, "WGMMAs"),
    ):
        grid.fill(row + 0.1, start, colour, 0.8, length, label, stroke=MUTED)
    canvas.path("M358 26V160", INK, 1.5)
    canvas.text(358, 14, "`wait_for_previous_kernel` returns", "middle", 12)
    return canvas


def _swap() -> Canvas:
    """With 16 rows of a, most of a WGMMA's 64 rows are empty, unless A and B are swapped"""
    canvas = Canvas(216)
    plain = Grid(canvas, 90, 40, 8, 8, 16)
    plain.fill(0, 0, tint(OUT, 0.6), 2, 8, "M = 16 rows", stroke=MUTED)
    plain.fill(2, 0, PALE, 6, 8, "wasted", stroke=MUTED)
    plain.title("`out = a @ b`")
    plain.beside(3.5, "always 64")
    plain.below(3.5, "64 columns of b")
    canvas.text(154, 200, "`m64n64k16`", "middle")
    swapped = Grid(canvas, 470, 40, 8, 2, 16)
    swapped.fill(0, 0, tint(OUT, 0.6), 8, 2, stroke=MUTED)
    swapped.title("`out.T = b.T @ a.T`")
    swapped.beside(3.5, "64 columns of b")
    swapped.below(0.5, "M = 16 rows")
    canvas.text(486, 200, "`m64n16k16`", "middle")
    canvas.arrow(250, 104, 100)
    return canvas


def _cluster_split_k() -> Canvas:
    """Four blocks each multiply a quarter of K, and each then adds up a quarter of the tile"""
    canvas, cluster, k_tiles = Canvas(330), 4, 16
    canvas.text(20, 14, "1. `multiply_slice`: each block takes its own k-tiles of the same tile")
    strip = Grid(canvas, 20, 28, 1, k_tiles, 24, 40 / 24)
    result = Grid(canvas, 256, 226, cluster, 1, 22, 168 / 22)
    for rank in range(cluster):
        for k_tile in range(rank * k_tiles // cluster, (rank + 1) * k_tiles // cluster):
            strip.fill(0, k_tile, tint(B, 0.3 + 0.35 * (rank % 2)), label=k_tile, stroke=PAPER)
        partials = Grid(canvas, 50 + 160 * rank, 112, cluster, 1, 13, 100 / 13)
        partials.fill(0, 0, tint(OUT, 0.2), cluster)
        partials.fill(0, 0, tint(OUT, 0.7))
        partials.rule(stroke=MUTED)
        canvas.text(partials.x + 50, 102, f"rank {rank}", "middle", 12)
        canvas.path(f"M{partials.right:g} 118h10V172", MUTED, 1.5)
        canvas.arrow_to(partials.right + 10, 172, 292 + 32 * rank, 224)
        shade = tint(OUT, 0.2 if rank else 0.7)
        result.fill(rank, 0, shade, label=f"rank {rank}'s share", stroke=MUTED)
    canvas.text(
        20, 78, "2. `send_partials`: each sends every share of its tile to that share's block"
    )
    canvas.text(20, 250, "3. `add_partials`: each adds up\nthe four that it has received")
    canvas.text(440, 250, "4. `store_piece`: the epilogue,\nand the store to `out`")
    return canvas


def _tiles_of_a_gpc() -> Canvas:
    """Taken in order, one GPC's tiles are scattered over the result. Placed, they lie together"""
    canvas, gpc = Canvas(236), 5
    wave = Wave(tile=(128, 64), cluster=(1, 1), grid=(8, 16))
    gpcs = gpc_of_each(BOOK_GPU, 1, wave.clusters)
    order = tile_order("grouped", *wave.grid, wave.best_group(BOOK_GPU))
    placed = [order[place] for place in places_by_gpc(BOOK_GPU, 1, wave.clusters)]
    ways = {"tile `blockIdx.x`, row by row": tile_order("row", *wave.grid), "placed": placed}
    for x, (title, tiles) in zip((90, 440), ways.items(), strict=True):
        own = [tile for tile, where in zip(tiles, gpcs, strict=True) if where == gpc]
        grid = Grid(canvas, x, 34, *wave.grid, 20, 1 / 2)
        rows, cols = map(set, zip(*own, strict=True))
        for row, col in tiles:
            grid.fill(row, col, tint(OUT, 0.8) if (row, col) in own else PALE, stroke=PAPER)
        for row in rows:
            grid.fill(row, -2, tint(A, 0.7), stroke=PAPER)
        for col in cols:
            grid.fill(wave.grid[0] + 0.25, col, tint(B, 0.7), 0.5, stroke=PAPER)
        grid.title(title)
        loaded = f"{128 * len(rows):,} rows of a, and {64 * len(cols):,} columns of b"
        canvas.text(x + 80, 222, loaded, "middle", 12)
    return canvas


def _cost_of_a_tile() -> Canvas:
    """The cost model's terms for the awkward shape, in three cases"""
    canvas, scale = Canvas(290), 3.0  # pixels for a microsecond
    wide, square = TileConfig(128, 256), TileConfig(192, 192)
    for number, (tiling, placed) in enumerate([(wide, True), (square, False), (square, True)]):
        top, terms = 14 + 94 * number, cost(tiling, AWKWARD, BOOK_GPU, placed=placed)
        canvas.text(20, top, f"{tiling}, {'placed' if placed else 'scattered'}")
        for row, (name, micros, colour) in enumerate(
            [
                ("multiplying", terms.multiplying, MULTIPLY),
                ("loading", terms.loading, LOAD),
                ("total", terms.total, tint(MUTED, 0.4)),
            ]
        ):
            y = top + 12 + 20 * row
            canvas.text(112, y + 8, name, "end", 12, MUTED)
            canvas.rect(120, y, micros * scale, 16, colour)
            canvas.text(126 + micros * scale, y + 8, f"{micros:.1f} µs", size=12)
        rest = terms.the_rest * scale
        canvas.rect(120 + terms.total * scale - rest, top + 52, rest, 16, STORE)
    canvas.rect(560, 256, 14, 14, STORE)
    canvas.text(580, 263, "the rest", size=12)
    return canvas


DIAGRAMS = (
    _tile_that_fits,
    _operand_tile,
    _cluster_of_four,
    _deferred_store,
    _l2_prefetch,
    _swap,
    _cluster_split_k,
    _tiles_of_a_gpc,
    _cost_of_a_tile,
)
