import gemm_lessons as gl
from gemm_lessons.figures.diagrams.speed_of_light import RUNS
from quoted import ratio, timing


def figures():
    rates, thin = gl.ceilings(), timing("matmul", "16x4096x4096")
    latency = gl.experiment("latency").table()
    cube_runs, thin_runs, small_runs = (
        [timing(each, shape, dtype=dtype).burst.cublas_seconds * 1e6 for each in kernels]
        for (shape, dtype), kernels in RUNS.items()
    )

    def percent_of_peak(dtype, rate="flops_per_second"):
        return 100 * getattr(rates.roofline(dtype), rate) / getattr(rates.peak(dtype), rate)

    def apparent_speed(pitfall):
        misleading, fair = gl.pitfall(pitfall).seconds.values()
        return fair / misleading

    return {
        "in the L1 takes about {} cycles": latency.loc["load", "second time"],
        "the L2 takes about {},": latency.loc["load that bypasses the L1", "second time"],
        "DRAM takes about {}.": latency.loc["load", "first time"],
        "the copy reaches {}%": percent_of_peak("fp32", "bytes_per_second"),
        "{}% of the peak in fp32": percent_of_peak("fp32"),
        "{}% of it in fp16": percent_of_peak("fp16"),
        "seems about {} times as fast": apparent_speed("zeros"),
        "runs at {} times the speed of cuBLAS": ratio("matmul"),
        "reaches only {} TFLOP/s": thin.tflops,
        "cuBLAS reaches {} TFLOP/s": thin.cublas_tflops,
        "reaches {} of cuBLAS back to back": ratio("matmul", "16x4096x4096"),
        "only {} of cuBLASLt": ratio("matmul", "16x4096x4096", in_model=True),
        "time moves by {}%": 100 * (max(cube_runs) / min(cube_runs) - 1),
        "thin GEMM's by {}%": 100 * (max(thin_runs) / min(thin_runs) - 1),
        "one's from {} µs": min(small_runs),
        "µs to {} µs": max(small_runs),
    }
