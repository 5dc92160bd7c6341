import gemm_lessons as gl
from quoted import counter, ratio, speedup

SKINNY = {"shape": (16, 28672, 4096), "dtype": "fp16"}


def figures():
    int4 = gl.kernel("mixed_input")
    int8 = int4.configure(bits=8)
    tall = int4.configure(block_m=64, warp_m=64, block_k=128)
    groups = {"dtype": "bf16", "scales": "group128"}

    def gain(m):
        return ratio(gl.scaled_matmul, (m, 14336, 4096), **groups)

    def counted(name):
        return counter(gl.scaled_matmul, name, (16, 14336, 4096), **groups) / 1e6

    return {
        "make the GEMM {} times as fast": ratio(int8, **SKINNY),
        "int4 weights more than {} times": ratio(int4, **SKINNY) // 0.5 / 2,  # rounded down
        "{}% of the time with int8": counter(int8, "DRAM busy (%)", **SKINNY),
        "only {}% with int4": counter(int4, "DRAM busy (%)", **SKINNY),
        "down to {} with 64 rows": ratio(tall, (64, 28672, 4096), dtype="fp16"),
        "reaches only {} of cuBLAS": ratio(tall, (256, 28672, 4096), dtype="fp16"),
        "the gain is {} with one row": gain(1),
        "and {} with 16 rows": gain(16),
        "down to {} by 64 rows": gain(64),
        "falls to {} at 256 rows": gain(256),
        "to {} at 1,024": gain(1024),
        "H100 reads {} MB": counted("DRAM bytes read"),
        "execute {} million": counted("instructions"),
        "`sparse_hopper` is {} times": ratio("sparse_hopper", dtype="fp16"),
        "`sparse` is about {} times": speedup("sparse", "swizzled", dtype="fp16", sustained=False),
        "leaves it at {} of": ratio("sparse", dtype="fp16", sustained=False),
    }
