import triton
import triton.language as tl


# The corner of the tile with this index. Rows of tiles are taken GROUP at a time, and each group is
# walked column by column, as in tile_order.cuh.
@triton.jit
def grouped_order(index, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP: tl.constexpr):
    rows, cols = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    first_row = index // cols // GROUP * GROUP
    height = tl.minimum(GROUP, rows - first_row)  # the last group may be short
    within = index - first_row * cols
    return (first_row + within % height) * BLOCK_M, within // height * BLOCK_N
