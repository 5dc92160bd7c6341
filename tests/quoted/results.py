import gemm_lessons as gl


def figures():
    def mean(suite, **options):
        timings = gl.bench(gl.matmul, gl.suite(suite), sustained=False, live=False, **options)
        return timings.mean_ratio()

    return {
        "reaches {} of autotuned cuBLASLt": mean("models", in_model=True),
        "and {} of it over the aligned": mean("aligned", in_model=True),
        "reaches {} of cuBLAS over the aligned": mean("aligned"),
        "the mean over them is {}": mean("random"),
    }
