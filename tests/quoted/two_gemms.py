import gemm_lessons as gl
from quoted import counter, ratio, timing

TALL, ONE_TILE, WIDE = (81920, 64, 576, 128), (128, 64, 576, 128), (81920, 256, 576, 128)


def figures():
    registers, smem = gl.kernel("two_gemms_registers"), gl.kernel("two_gemms_smem")
    narrow, wide = smem.configure(block_n=64, warp_n=32), smem.configure(block_n=256)
    latency = timing(registers.configure(stages=7), ONE_TILE, dtype="fp16").burst
    return {
        "is {} times as fast as cuBLASLt": ratio(registers, TALL, dtype="fp16"),
        "is only {} times": ratio(narrow, TALL, dtype="fp16"),
        "best of them takes {} µs": latency.seconds * 1e6,
        "two calls take {} µs": latency.cublas_seconds * 1e6,
        "level, at {} of": ratio(smem, (81920, 128, 576, 128), dtype="fp16"),
        "reach only {} of": ratio(wide, WIDE, dtype="fp16"),
        "the weakest is {} times": ratio(
            gl.two_gemms, (81920, 128, 576, 128), dtype="fp16", in_model=True
        ),
        "it reads {} MB": counter(gl.two_gemms, "DRAM bytes read", TALL, dtype="bf16") / 1e6,
    }
