import gemm_lessons as gl
from gemm_lessons.experiments.catalog import RESNET
from quoted import counter, micros, ratio

LAYER = {"shape": (64, 56, 56, 128, 128, 3, 1), "dtype": "bf16"}
SECTOR_BYTES = 32


def figures():
    explicit = micros(gl.matmul, (64 * 56 * 56, 128, 9 * 128), dtype="bf16")
    implicit = micros("implicit_conv", **LAYER)
    from_dram = counter("implicit_conv", "DRAM bytes read", **LAYER)
    from_l2 = counter("implicit_conv", "L2 read sectors", **LAYER) * SECTOR_BYTES
    layers = [(n, h, h, c, c, 3, 1) for n in (1, 4, 16, 64) for h, c in RESNET]
    resnet = gl.bench(gl.conv2d, layers, dtype="bf16", in_model=True)
    return {
        "that GEMM takes about {} µs": explicit,
        "the WGMMA kernel takes about {} µs": implicit,
        "That is nearly {} times as fast": explicit / implicit,
        "and {} of cuDNN's": ratio("implicit_conv", **LAYER),
        "DRAM supplies {} MB": from_dram / 1e6,
        "hands out {} times": from_l2 / from_dram,
        "busy for only {}%": counter("implicit_conv", "Tensor Cores busy (%)", **LAYER),
        "we are {} times as fast": ratio(gl.conv2d, add="bias", **LAYER),
        "geometric mean is {} of cuDNN": resnet.mean_ratio(),
        "runs at {} times cuDNN's": ratio(gl.conv2d, (1, 14, 14, 256, 256, 3, 1), dtype="bf16"),
    }
