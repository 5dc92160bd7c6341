"""How long the simulator takes over 256³, and how much memory: python benchmarks/simulator.py

Each kernel has a process of its own. Compiling is not timed, but decoding the PTX is.
Two GEMMs run with the widest hidden matrix that they take.
"""

import resource
import subprocess
import sys
import time

from gemm_lessons.backends.simulator.device import simulated_gpu
from gemm_lessons.kernels.registry import own_names
from gemm_lessons.problems.shape import Shape
from gemm_lessons.runtime.nvrtc import compile_program
from gemm_lessons.runtime.plan import launches
from gemm_lessons.verify.subject import Subject


def measure(name: str) -> None:
    subject = Subject.of(name)
    problem = subject.problem(subject.like(Shape(256, 256, 256)), simulated_gpu(), "cpu")
    for launch in launches(subject.plan(problem, simulated_gpu())):
        compile_program(launch.program)
    start = time.perf_counter()
    subject.run(problem)
    seconds = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| `{name}` | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        print("| Kernel | Seconds | Peak MB |\n|---|---|---|", flush=True)
        for each in own_names():
            subprocess.run([sys.executable, __file__, each], check=True)
