"""The `gemm-lessons` command."""

import argparse
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from gemm_lessons.cli.doctor import doctor
from gemm_lessons.cli.record import record
from gemm_lessons.cli.spellings import kernels_and_shapes, normalized
from gemm_lessons.errors import CompileError, Unavailable, Unsupported, WrongResult, require
from gemm_lessons.experiments.catalog import HEADLINE_SHAPES
from gemm_lessons.export.program import exported
from gemm_lessons.kernels.registry import kernel, kernel_names, matmul_names
from gemm_lessons.measure.bench import LADDER_SHAPE, bench
from gemm_lessons.measure.suites import RECORDED_SEED, SUITES, suite
from gemm_lessons.problems.dtypes import NAMES, as_dtype, either
from gemm_lessons.problems.layout import BLAS_NAMES, LAYOUTS
from gemm_lessons.problems.shape import ShapeLike, as_kind, as_shape
from gemm_lessons.verify.check import check, declared
from gemm_lessons.verify.kernel_job import MissingRecording
from gemm_lessons.verify.subject import Subject, functions

OWN = "A KERNEL may be a Python file with a function gemm(a, b) of your own, or FILE.py:FUNCTION."


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if something was found wanting, and 2 if it could not be run."""
    try:
        arguments = vars(_parser().parse_args(normalized(sys.argv[1:] if argv is None else argv)))
        return 0 if arguments.pop("command")(**arguments) else 1
    except (Unsupported, Unavailable, CompileError, WrongResult) as error:
        print(f"gemm-lessons: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2


def _check(
    kernels: list[str],
    shapes: list[str] | None,
    dtype: str | None,
    multiples: str | None,
    layout: str | None,
) -> bool:
    names, sizes = kernels_and_shapes(kernels)
    sizes += shapes or ()
    names = names or [*_checked_by_default(bool(sizes), dtype)]
    if multiples or layout:
        names = [declared(name, multiples, layout) for name in names]
    for subject, size in product(Subject.all_of(names, dtype), sizes):
        as_kind(size, subject.operation.SHAPE)  # a slip is told before any kernel runs
    passed = True
    for name in names:
        result = check(name, sizes or None, dtype=dtype)
        print(result, end="\n\n", flush=True)
        passed &= result.passed
    return passed


def _checked_by_default(on_given_shapes: bool, dtype: str | None) -> list[str]:
    takes = {name: kernel(name).requirements.dtypes for name in kernel_names()}
    takes |= {operation.NAME: operation.DTYPES for operation in functions()}
    names = [*filter(_takes_any_shape, matmul_names()), "matmul"] if on_given_shapes else [*takes]
    names = [name for name in names if dtype is None or as_dtype(dtype) in takes[name]]
    require(names, f"Name the kernels to check in {dtype} on that shape.")
    return names


def _takes_any_shape(name: str) -> bool:
    """One whose tool is missing has only the recording of its usual shapes."""
    return kernel(name).requirements.multiple == 1 and not kernel(name).absence


def _bench(
    kernels: list[str],
    shapes: list[str] | None,
    dtype: str | None,
    suite_name: str | None,
    seed: int,
    layout: str | None,
    dependent_launch: bool,
    in_model: bool,
) -> bool:
    names, given = kernels_and_shapes(kernels)
    names = names or ["matmul"]
    sizes: list[ShapeLike] = [*given, *(shapes or ())]
    sizes += suite(suite_name, seed=seed) if suite_name else ()
    sizes = sizes or [*(suite() if names == ["matmul"] else HEADLINE_SHAPES)]
    with warnings.catch_warnings(record=True, action="always", category=MissingRecording) as caught:
        result = bench(
            names,
            sizes,
            dtype=dtype,
            layout=layout,
            dependent_launch=dependent_launch,
            in_model=in_model,
        )
    print(result)
    return bool(result.timings) and not any(each.category is MissingRecording for each in caught)


def _export(kernels: list[str], shape: str | None, dtype: str | None, output: Path | None) -> bool:
    names, sizes = kernels_and_shapes(kernels)
    sizes += [shape] if shape else []
    require(len(names) == 1 and len(sizes) <= 1, "Export one kernel, at one shape.")
    subject = Subject.of(names[0], dtype)
    path = output or Path(re.sub(r"\W", "", subject.label) + ".cu")
    require(path.suffix == ".cu", f"nvcc wants a name that ends in .cu, which {path} does not.")
    text, command = exported(subject, as_shape(sizes[0] if sizes else LADDER_SHAPE), path)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Unsupported(
            f"{path} was not written: {error.strerror}. Name another with -o."
        ) from error
    print(f"Wrote {path}. Build it with:\n{shlex.join(command)}")
    return True


def _add_bench_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suite",
        dest="suite_name",
        choices=SUITES,
        help="a list of shapes; matmul's default is all",
    )
    parser.add_argument(
        "--seed", type=int, default=RECORDED_SEED, help="of the suites random and models"
    )
    parser.add_argument(
        "--layout", choices=LAYOUTS, help=f"a and b, each row-major or column-major. {BLAS_NAMES}"
    )
    parser.add_argument(
        "--no-dependent-launch",
        dest="dependent_launch",
        action="store_false",
        help="turn off programmatic dependent launch (PDL): no kernel starts before the last ends",
    )
    parser.add_argument(
        "--in-model",
        action="store_true",
        help="time each call after a small kernel of torch's, and beside autotuned cuBLASLt",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gemm-lessons", description="Run the course's kernels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    commands.add_parser("doctor", help="say what this machine can do").set_defaults(command=doctor)

    for name, command, summary, default in (
        ("check", _check, "compare kernels with float64", "all"),
        ("bench", _bench, "time kernels beside cuBLAS", "matmul"),
    ):
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.epilog = f"{OWN} A shape may also be given among the kernels."
        sub.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"default: {default}")
        sub.add_argument(
            "--shape",
            dest="shapes",
            action="append",
            metavar="MxNxK",
            help="or one size for all three, or the shape of another operation; may be repeated",
        )
        sub.add_argument("--dtype", help=f"{either(NAMES)}; default: each kernel's own")
        sub.set_defaults(command=command)
    _add_bench_options(commands.choices["bench"])
    sub = commands.choices["check"]
    sub.add_argument("--multiples", metavar="MxNxK", help="that your function needs of a shape")
    sub.add_argument("--layout", choices=LAYOUTS, help="that it needs of a and b; default: rr")

    summary = "write a kernel out as a CUDA program that checks and times it"
    sub = commands.add_parser("export", help=summary, description=summary, epilog=OWN)
    sub.add_argument("kernels", nargs="+", metavar="KERNEL")
    sub.add_argument("--shape", metavar="MxNxK", help=f"default: {LADDER_SHAPE}")
    sub.add_argument("--dtype", help="default: the kernel's own")
    sub.add_argument("-o", "--output", type=Path, help="a new file; default: KERNEL.cu")
    sub.set_defaults(command=_export)

    summary = "make the recordings that are missing or stale"
    sub = commands.add_parser("record", help=summary, description=summary)
    mode = sub.add_mutually_exclusive_group()
    mode.add_argument(
        "--check", dest="only_check", action="store_true", help="only list them; needs no GPU"
    )
    mode.add_argument("--all", dest="everything", action="store_true", help="make every one anew")
    sub.add_argument("--book", action="store_true", help="the package's own, and not yours")
    sub.set_defaults(command=record)
    return parser
