import gemm_lessons as gl
from quoted import micros, ratio, speedup


def figures():
    longest = gl.experiment("fp8 sums").table().iloc[-1]

    def in_blocks(shape):
        return ratio(gl.scaled_matmul, shape, dtype="fp8", scales="block")

    return {
        "`int8` takes about {} of": speedup("swizzled", "int8", sustained=False),
        "`int8_hopper` takes about {} of": speedup("multicast", "int8_hopper", sustained=False),
        "scales is {} times as fast as torch's": ratio("fp8", scales="tensor", sustained=False),
        "wrong by {}% without promotion": longest["not promoted"],
        "by {}% with it": longest["promoted"],
        "`fp8_blocks` takes {} times": micros("fp8_blocks") / micros("fp8", scales="tensor"),
        "It is {} times as fast as torch's kernel": ratio("fp8_blocks"),
        "we are {} and": in_blocks("4096x7168x2048"),
        "and {} times as fast as torch on": in_blocks("4096x4096x7168"),
        "runs it {} times as fast": in_blocks("64x4096x7168"),
    }
