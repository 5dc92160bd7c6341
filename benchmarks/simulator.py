"""How long the simulator takes over 256³, and how much memory: python benchmarks/simulator.py

Each kernel has a process of its own. Compiling is not timed, but decoding the PTX is.
Two GEMMs run with the widest hidden matrix that they take. The last two columns say how many times
as long ten times the work takes.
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

CUBE = Shape(256, 256, 256)


def seconds(subject: Subject, shape: Shape) -> float:
    problem = subject.problem(subject.like(shape), simulated_gpu(), "cpu")
    for launch in launches(subject.plan(problem, simulated_gpu())):
        compile_program(launch.program)
    start = time.perf_counter()
    subject.run(problem)
    return time.perf_counter() - start


def measure(name: str) -> None:
    subject = Subject.of(name)
    first = seconds(subject, CUBE)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    growth = [seconds(subject, CUBE._replace(**{axis: 2560})) / first for axis in "mk"]
    print(f"| `{name}` | {first:.1f} | {megabytes:.0f} | {growth[0]:.1f} | {growth[1]:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        print("| Kernel | Seconds | Peak MB | 10 × M | 10 × K |\n|---|---|---|---|---|", flush=True)
        for each in own_names():
            subprocess.run([sys.executable, __file__, each], check=True)
