"""Autotuning, and the file in which it keeps its winners."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from calls import CASES
from helpers import exact, integers

import gemm_lessons as gl
from gemm_lessons.backends import timer
from gemm_lessons.backends.simulator.device import simulated_gpu
from gemm_lessons.dispatch import launch_cache, planning, tuning, tuning_file
from gemm_lessons.dispatch.entry import call_of
from gemm_lessons.models.gpu import BOOK_GPU
from gemm_lessons.problems.grouped import Grouped
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime import cache
from gemm_lessons.runtime.device import local_gpu

FORMAT_1 = Path(__file__).with_name("tuning-format-1.json")
KEY = "64x72x80, rc, fp16 to fp16, product"
WINNER = gl.kernel("skinny").configure(block_m=16, block_n=64, cluster=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path))
    (tmp_path / "tuning").mkdir()


def operands(device="cpu"):
    return integers(64, 80, device=device), integers(72, 80, device=device).T


def stored(gpu):
    return tuning.overruled(planning.choose(Matmul.of(*operands()), gpu), gpu)


def test_format_1_still_opens():
    shutil.copy(FORMAT_1, tuning_file.path_for(BOOK_GPU.name))
    assert stored(BOOK_GPU).kernel.label == WINNER.label
    other = tuning_file.load(BOOK_GPU.name, "512x512x512, cr, bf16 to fp32, product")
    assert other.config == gl.kernel("flexible").configure(block_m=64, layers=2).config


def test_a_winner_is_for_one_gpu_and_one_problem_and_only_when_asked_for():
    a, b = operands()
    tuning_file.save(simulated_gpu().name, KEY, WINNER, 1.0)
    assert not stored(BOOK_GPU).tuned
    assert not gl.explain(gl.matmul, a, b).tuned
    with gl.autotune():
        assert gl.explain(gl.matmul, a, b).kernel.label == WINNER.label
        assert not gl.explain(gl.matmul, a, b, activation="relu").tuned
        assert not gl.explain(gl.matmul, a, b.contiguous()).tuned


def test_a_winner_is_for_one_number_of_groups():
    def key(groups):
        a, offsets = integers(16, 32), torch.full((groups,), 16).int()
        return tuning.key_of(
            planning.choose(Grouped.of(a, a.T.repeat(groups, 1, 1), offsets), BOOK_GPU)
        )

    assert key(2) != key(3)


def test_a_gemm_with_no_k_can_be_tuned(device):
    a = torch.ones((64, 0), dtype=torch.half, device=device)
    with gl.autotune():
        assert not gl.matmul(a, a.T).any()


def test_writers_at_the_same_time_lose_nothing():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: tuning_file.save("GPU", str(i), WINNER, 1.0), range(32)))
    assert all(tuning_file.load("GPU", str(i)) for i in range(32))


@pytest.mark.parametrize(
    ("text", "said"), [('{"format": 1, "winn', "is damaged"), ('{"format": 2}', "Upgrade")]
)
def test_a_file_that_cannot_be_read_is_named_and_not_written_over(text, said):
    (path := tuning_file.path_for("GPU")).write_text(text)
    with pytest.raises(gl.Unavailable, match=said):
        tuning_file.load("GPU", KEY)
    with pytest.raises(gl.Unavailable, match=path.name):
        tuning_file.save("GPU", KEY, WINNER, 1.0)
    assert path.read_text() == text


def test_an_unusable_winner_is_named():
    fields = json.loads(FORMAT_1.read_text())
    fields["winners"][KEY]["settings"]["block_m"] = 7
    tuning_file.path_for("GPU").write_text(json.dumps(fields))
    with pytest.raises(gl.Unavailable, match="Remove that entry"):
        tuning_file.load("GPU", KEY)


def test_an_unwritable_folder_is_only_a_warning(tmp_path):
    (tmp_path / "tuning").rmdir()
    (tmp_path / "tuning").write_text("a file, which not even root can write into")
    with pytest.warns(UserWarning, match=cache.VARIABLE):
        tuning_file.save("GPU", KEY, WINNER, 1.0)


def test_timing_writes_nothing_of_the_callers_and_keeps_the_fastest(monkeypatch):
    monkeypatch.setattr(timer, "rotation", lambda size: 2)
    monkeypatch.setattr(timer.Replay, "of", lambda call: call(0))
    monkeypatch.setattr(timer, "burst", lambda replays, rounds: [[2.0], [1.0]])
    monkeypatch.setattr(tuning, "CONTENDERS", 2)
    c, state = integers(64, 72), torch.get_rng_state()
    call = call_of(gl.matmul, operands(), {"c": c, "beta": 1, "out": c})
    problem, gpu, choice = planning.decide(call, stand_ins := call.stand_ins())
    assert tuning.overruled(choice, gpu, launch_cache._on_scratch(call, problem, stand_ins)).tuned
    assert tuning.overruled(choice, gpu).kernel == choice.rivals[1]
    assert torch.equal(c, integers(64, 72))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "name", ["a batch", "linear", "two_gemms", "int8", "int4 weights", "grouped_matmul", "conv2d"]
)
def test_every_operation_is_tuned_or_runs_its_stored_winner(device, monkeypatch, name):
    chosen, overruled = [], tuning.overruled

    def noting(choice, gpu, replay=None):
        if replay is None and choice.rivals:  # on the CPU, where nothing can be timed
            tuning_file.save(gpu.name, tuning.key_of(choice), choice.rivals[-1], 1.0)
        chosen.append(overruled(choice, gpu, replay))
        return chosen[-1]

    monkeypatch.setattr(tuning, "overruled", noting)
    monkeypatch.setattr(launch_cache, "_entries", {})
    tensors = (case := CASES[name]).tensors(device)
    with gl.autotune():
        result = case.ours(*tensors)
    assert torch.equal(result, case.expected(tensors).to(result.dtype))
    (choice,) = chosen
    assert choice.tuned == bool(choice.rivals)
    assert choice.kernel in choice.rivals or local_gpu().capability != 90


def test_the_first_call_equals_the_second(device):
    a, b = operands(device)
    expected = exact(a, b) + integers(64, 72, device=device)
    with gl.autotune():
        for _ in range(2):
            c = integers(64, 72, device=device)
            assert torch.equal(gl.matmul(a, b, c=c, beta=1, out=c), expected)
        call = gl.explain(gl.matmul, a, b, c=c, beta=1, out=c)
    assert call.tuned == (device.type == "cuda" and bool(call.candidates))


@pytest.mark.gpu("graphs")
def test_a_capture_only_puts_tuning_off():
    a, b = integers(48, 88, device="cuda"), integers(56, 88, device="cuda").T
    with gl.autotune():
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            gl.matmul(a, b)
        assert not gl.explain(gl.matmul, a, b).tuned
        assert torch.equal(gl.matmul(a, b), exact(a, b))
        call = gl.explain(gl.matmul, a, b)
    assert call.tuned == bool(call.candidates)
