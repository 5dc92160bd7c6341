"""Experiments on narrow formats: what each costs in error, and what it buys in time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from gemm_lessons import backends
from gemm_lessons.backends import timer
from gemm_lessons.dispatch import planning
from gemm_lessons.experiments.setup import Setup, Table
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.models.gpu import HOPPER, Gpu
from gemm_lessons.problems.dtypes import FP8
from gemm_lessons.problems.formats import compress, pack_int4, prune, quantize
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.scaled import Scaled
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.sparse import Sparse
from gemm_lessons.runtime.plan import Launch, launches

DEPTHS = (128, 512, 2048, 8192, 32768)
ERROR, TIME = "error (%)", "µs"
SHAPES = {"formats, large": Shape(4096, 4096, 4096), "formats, skinny": Shape(16, 28672, 4096)}


def _floats(dtype: torch.dtype, x: Tensor, w: Tensor) -> Problem:
    return Matmul.of(x.to(dtype), w.to(dtype).T)


def _both(to: str, promote: bool, x: Tensor, w: Tensor) -> Problem:
    (a, scale_a), (b, scale_b) = quantize(x, to, "row"), quantize(w, to, "row")
    return Scaled.of(a, b.T, scale_a, scale_b.T, out_dtype=torch.half, promote=promote)


def _blocks(x: Tensor, w: Tensor) -> Problem:
    (a, scale_a), (b, scale_b) = quantize(x, "fp8", (1, 128)), quantize(w, "fp8", (128, 128))
    return Scaled.of(a, b.T, scale_a, scale_b.T, out_dtype=torch.half)


def _weights(to: str, x: Tensor, w: Tensor) -> Problem:
    b, scale = quantize(w, to, "row")
    weights = pack_int4(b.T) if to == "int4" else b.T
    return Scaled.of(x.half(), weights, 1.0, scale.T, out_dtype=torch.half)


def _groups(x: Tensor, w: Tensor) -> Problem:
    b, scale, zero = quantize(w.T, "int4", (128, 1), zero_points=True)
    scale, zero = scale.half().contiguous(), zero.contiguous()
    return Scaled.of(x.half(), pack_int4(b), 1.0, scale, zero_b=zero, out_dtype=torch.half)


def _pruned(x: Tensor, w: Tensor) -> Problem:
    """The sparse operand must come first, so this gives the result's transpose."""
    return Sparse.of(*compress(prune(w.half())), x.half().T)


# How each format poses x @ w.T, and its kernel if it has no function to choose one.
FORMATS: dict[str, tuple[Callable[[Tensor, Tensor], Problem], Kernel | None]] = {
    "fp32": (lambda x, w: Matmul.of(x, w.T.contiguous()), None),
    "TF32": (partial(_floats, torch.float32), kernel("wmma").configure(tf32=True)),
    "fp16": (partial(_floats, torch.float16), None),
    "bf16": (partial(_floats, torch.bfloat16), None),
    "int8": (partial(_both, "int8", True), None),
    "fp8": (partial(_both, "fp8", True), None),
    "fp8, not promoted": (partial(_both, "fp8", False), None),
    "fp8 in blocks": (_blocks, None),
    "int8 weights": (partial(_weights, "int8"), None),
    "int4 weights": (partial(_weights, "int4"), None),
    "int4 weights in groups": (_groups, None),
    "2:4 weights": (_pruned, kernel("sparse_hopper")),
}


def _format_launches(shape: Shape, gpu: Gpu) -> Iterator[Launch]:
    x, w = (torch.empty((rows, shape.k), dtype=torch.float32, device="meta") for rows in shape[:2])
    for pose, named in FORMATS.values():
        yield from launches(planning.plan(pose(x, w), gpu, named))


def _error(result: Tensor, exact: Tensor) -> list[float]:
    return [float(f"{100 * (result.double() - exact).norm() / exact.norm():.4g}")]


def _formats(shape: Shape, gpu: Gpu) -> Table:
    generator = torch.Generator("cuda").manual_seed(0)
    draw = partial(torch.randn, generator=generator, dtype=torch.float32, device="cuda")
    sets = timer.rotation(shape.elements // 2)  # of the narrowest format
    inputs = [(draw(shape.m, shape.k), draw(shape.n, shape.k)) for _ in range(sets)]
    exact = inputs[0][0].double() @ inputs[0][1].double().T

    def call(problems: list[Problem], named: Kernel | None, index: int) -> None:
        problem = problems[index % sets]
        backends.run(planning.plan(problem, gpu, named), problem)

    posed = [([pose(*pair) for pair in inputs], named) for pose, named in FORMATS.values()]
    timed = timer.burst([timer.Replay.of(partial(call, *each)) for each in posed])
    results = [x.out.T if isinstance(x, Sparse) else x.out for (x, *_), _ in posed]
    return {
        name: {ERROR: _error(result, exact), TIME: timer.microseconds(samples)}
        for name, result, samples in zip(FORMATS, results, timed, strict=True)
    }


def _ways_to_accumulate(a: Tensor, b: Tensor) -> dict[str, Problem]:
    """bf16 holds every fp8 exactly, so these three differ only in how they add."""
    promoted = Scaled.of(a, b, 1.0, 1.0, out_dtype=torch.float32, promote=True)
    return {
        "as bf16": Matmul.of(a.bfloat16(), b.bfloat16(), out_dtype=torch.float32),
        "promoted": promoted,
        "not promoted": replace(promoted, promote=False),
    }


def _accumulation_launches(gpu: Gpu) -> Iterator[Launch]:
    a = torch.empty((256, DEPTHS[-1]), dtype=FP8, device="meta")
    for problem in _ways_to_accumulate(a, a.T).values():
        yield from launches(planning.plan(problem, gpu))


def _accumulation_errors(gpu: Gpu) -> Table:
    generator = torch.Generator("cuda").manual_seed(0)
    table: Table = {}
    for signs, draw in (("mixed signs", torch.randn), ("all positive", torch.rand)):
        for k in DEPTHS:
            values = draw((2, 256, k), generator=generator, dtype=torch.float32, device="cuda")
            a, w = values.to(FP8)
            exact = a.double() @ w.double().T
            row = table[f"{signs}, K = {k:,}"] = {}
            for name, problem in _ways_to_accumulate(a, w.T).items():
                backends.run(planning.plan(problem, gpu), problem)
                row[name] = _error(problem.out, exact)
    return table


SETUPS = {
    "fp8 sums": Setup(
        "inputs",
        "The error in per cent, as a root mean square, of 256 × 256 fp32 results from the same fp8 "
        "inputs: random normal, or uniform from 0 to 1.",
        _accumulation_launches,
        _accumulation_errors,
        HOPPER,
    ),
    **{
        name: Setup(
            f"at {shape}",
            "The same random normal x and w, put into each format with a scale for each row, "
            "unless it is in blocks, or in groups of 128 with zero points. The error is a root "
            "mean square, against float64. The time is of the GEMM alone, in bursts.",
            partial(_format_launches, shape),
            partial(_formats, shape),
            HOPPER,
        )
        for name, shape in SHAPES.items()
    },
}
