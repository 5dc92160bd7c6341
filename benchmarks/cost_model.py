"""How much time does the cost model lose to the best of its own shortlist? Needs the book's GPU.

python benchmarks/cost_model.py [SEED]
"""

import sys
from statistics import geometric_mean

import gemm_lessons as gl
from gemm_lessons.dispatch.tuning import CONTENDERS
from gemm_lessons.problems.shape import Shape


def main(shapes: list[Shape]) -> None:
    shares = []
    print(f"{'shape':20}{'predicted µs':>14}{'measured':>10}{'best':>10}  which")
    for shape in shapes:
        ranked = gl.candidates(shape).ranked[:CONTENDERS]
        kernels = [each.kernel for each in ranked]
        result = gl.bench(kernels, [shape], sustained=False, in_model=True)
        times = [1e6 * result.timing(each.kernel.label).burst.seconds for each in ranked]
        best = ranked[times.index(min(times))]
        figures = f"{ranked[0].cost.total:14.1f}{times[0]:10.1f}{min(times):10.1f}"
        print(f"{shape!s:20}{figures}  {best.cut}", flush=True)
        shares.append(min(times) / times[0])
    print(f"The model's choices run at {geometric_mean(shares):.3f} of the best ones' speed.")


if __name__ == "__main__":
    main(gl.suite("models", seed=int(sys.argv[1])) if sys.argv[1:] else gl.suite("aligned"))
