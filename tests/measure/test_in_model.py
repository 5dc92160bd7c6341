"""Timing between torch's kernels, and beside autotuned cuBLASLt."""

from dataclasses import replace

import pytest
import torch
from helpers import DTYPES, exact

import gemm_lessons as gl
from gemm_lessons.backends import timer
from gemm_lessons.measure import cublaslt
from gemm_lessons.measure.bench import BenchJob
from gemm_lessons.measure.benchmark import AUTOTUNED, Benchmark
from gemm_lessons.problems.examples import Form, Source, Terms, example
from gemm_lessons.problems.layout import LAYOUTS, by_columns
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.problems.shape import Shape
from gemm_lessons.verify.kernel_job import MissingRecording
from gemm_lessons.verify.subject import Subject


def test_a_back_to_back_recording_never_stands_in_for_it():
    assert gl.bench(gl.matmul, 4096, dtype="fp16", live=False).timings
    with pytest.warns(MissingRecording, match="no recording"):
        assert not gl.bench(gl.matmul, 4096, dtype="fp16", live=False, in_model=True).timings


def test_the_baseline_is_never_slower_than_torch():
    timings = gl.bench(gl.matmul, gl.suite("models"), live=False, in_model=True).timings
    assert len(timings) == 40
    assert all(each.burst.cublas_seconds <= each.burst.eager_seconds for each in timings)


def test_a_kernel_of_your_own_still_has_no_recording():
    edited = Subject.of(gl.kernel("coalesced").edit("++k", "k += 1"))
    assert BenchJob(edited, Shape(8, 8, 8), in_model=True).name is None


def test_the_table_names_the_method_and_both_baselines():
    (timing,) = gl.bench(gl.matmul, 4096, live=False).timings
    shown = repr(
        Benchmark((replace(timing, in_model=True, baselines=(AUTOTUNED, "torch.mm")),), ())
    )
    for words in (AUTOTUNED, "torch.mm, µs", "as a @ w.T", "follows a small kernel of torch's"):
        assert words in shown


@pytest.mark.parametrize(
    ("dtype", "terms", "taken"),
    [
        (torch.bfloat16, Terms(), True),
        (torch.float32, Terms(), True),
        (torch.int8, Terms(), False),
        (torch.bfloat16, Terms("bias"), False),
    ],
)
def test_only_a_plain_gemm_of_floats_is_autotuned(dtype, terms, taken):
    form = Form(Matmul, dtype, terms=terms)
    assert cublaslt.takes(example(Shape(8, 8, 8), form, Source(torch.device("meta")))) == taken


@pytest.mark.gpu("cuBLASLt")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [Shape(40, 72, 24), Shape(1, 33, 17)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_algorithm_computes_the_product(layout, shape, dtype):
    problem = example(shape, Form(Matmul, dtype, *by_columns(layout)), Source(torch.device("cuda")))
    a, b = (matrix.round_().clamp_(-3, 3) for matrix in problem.matrices)
    with cublaslt.algorithms([problem]) as calls:
        replays = [timer.Replay(call, 1) for call in calls]
    assert replays
    for replay in replays:
        problem.out.fill_(torch.nan)
        replay.run()
        assert torch.equal(problem.out, exact(a, b))


@pytest.mark.gpu("timing")
@pytest.mark.parametrize(
    ("terms", "baseline"), [({}, AUTOTUNED), ({"add": "bias", "activation": "relu"}, "cuBLAS")]
)
def test_it_is_measured_live(terms, baseline):
    (timing,) = gl.bench(gl.matmul, 256, **terms, in_model=True).timings
    assert timing.origin.replayed_because is None
    assert (timing.in_model, timing.baseline) == (True, baseline)
    assert len(timing.burst.samples) == len(timing.burst.cublas_samples) == timer.ROUNDS
