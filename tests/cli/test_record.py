"""`gemm-lessons record`: what it carries over, what it asks a GPU for, and where it writes."""

from dataclasses import replace
from importlib import import_module

import pytest

import gemm_lessons as gl
from gemm_lessons.cli import main
from gemm_lessons.kernels import kernel as kernel_module
from gemm_lessons.measure.bench import LADDER_SHAPE, BenchJob
from gemm_lessons.models.gpu import BOOK_GPU, GPUS
from gemm_lessons.recordings import fingerprints, job, store
from gemm_lessons.verify.subject import Subject

record = import_module("gemm_lessons.cli.record")  # in the package, the function hides it
JOB = BenchJob(Subject.of("register_tiled"), LADDER_SHAPE)
A100 = GPUS["A100"]
pytestmark = pytest.mark.usefixtures("no_gpu", "scratch_recordings")


@pytest.fixture(autouse=True)
def one_job(monkeypatch):
    monkeypatch.setattr(record, "catalog", lambda: [JOB])


@pytest.fixture
def change_header(monkeypatch):
    """Of matrix.cuh, which nearly every kernel includes."""
    real = kernel_module.included_headers

    def change(old, new):
        def included_headers(*arguments):
            return tuple(
                replace(x, text=x.text.replace(old, new)) if x.name.endswith("matrix.cuh") else x
                for x in real(*arguments)
            )

        before = JOB.fingerprint(BOOK_GPU)
        monkeypatch.setattr(kernel_module, "included_headers", included_headers)
        assert JOB.fingerprint(BOOK_GPU) != before

    return change


@pytest.fixture
def on_gpu(monkeypatch):
    """Pretends to be on that GPU, which measures the same samples as the book's did."""
    samples = job.best_recording(JOB)[0].samples

    def pretend(gpu):
        for module in (record, job):
            monkeypatch.setattr(module, "local_gpu", lambda: gpu)
        monkeypatch.setattr(BenchJob, "obstacle", lambda _: None)
        monkeypatch.setattr(BenchJob, "take", lambda jobs: [samples] * len(jobs))

    return pretend


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


def shown():
    return gl.bench("register_tiled", live=False).timings[0].origin


def with_another_compiler(monkeypatch):
    monkeypatch.setattr(fingerprints, "of_machine_code", lambda plan: "something else")


def test_a_renamed_variable_needs_no_gpu(change_header, monkeypatch, capsys):
    measured = job.best_recording(JOB)[0]
    change_header("height", "rows_wanted")
    assert main(["record", "--check"]) == 0
    assert main(["record"]) == 0
    assert f"carried over {JOB.name}" in capsys.readouterr().out

    with_another_compiler(monkeypatch)
    carried, is_current = job.best_recording(JOB)
    assert is_current
    assert (carried.samples, carried.date) == (measured.samples, measured.date)


def test_a_changed_instruction_needs_one(change_header, capsys):
    before = contents(store.BOOK)
    change_header("T(0.0f)", "T(1.0f)")
    assert main(["record", "--check"]) == 1
    assert f"stale: {JOB.name}" in capsys.readouterr().out
    assert main(["record"]) == 2
    assert "Cannot record" in capsys.readouterr().err
    assert contents(store.BOOK) == before


def test_another_compiler_sees_an_unchanged_kernel_as_current(monkeypatch):
    with_another_compiler(monkeypatch)
    assert not shown().stale


def test_another_gpu_adds_a_set_in_the_users_folder(on_gpu):
    before = contents(store.BOOK)
    on_gpu(A100)
    assert main(["record"]) == 0
    assert contents(store.BOOK) == before
    assert [*contents(store.own_folder())] == [store.path_for(JOB.name, A100, store.own_folder())]
    assert (shown().card, shown().stale) == (A100.name, False)
    with gl.recorded_on(" h100"):
        assert shown().card == BOOK_GPU.name

    first = contents(store.own_folder())
    on_gpu(GPUS["T4"])
    assert main(["record"]) == 0
    assert first.items() < contents(store.own_folder()).items()
    assert shown().card == GPUS["T4"].name


def test_only_the_flag_writes_to_the_package(on_gpu):
    before = contents(store.BOOK)
    on_gpu(A100)
    assert main(["record", "--book"]) == 0
    assert before.items() < contents(store.BOOK).items()
    assert not contents(store.own_folder())


def test_a_current_recording_is_shown_before_a_stale_one(on_gpu):
    stale = replace(job.best_recording(JOB)[0], gpu=A100, sources=["old"], machine_code=["old"])
    store.save(store.path_for(JOB.name, A100, store.own_folder()), stale)
    assert (shown().card, shown().stale) == (BOOK_GPU.name, False)
    with gl.recorded_on("A100"):
        assert shown().stale


def test_a_file_that_cannot_be_read_is_not_written_over(on_gpu, capsys):
    path = store.path_for(JOB.name, A100, store.own_folder())
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 99}')
    on_gpu(A100)
    for arguments in (["record"], ["record", "--all"]):
        assert main(arguments) == 2
        assert "Upgrade gemm-lessons" in capsys.readouterr().err
    assert path.read_text() == '{"format": 99}'


@pytest.mark.parametrize(("name", "said"), [("V100", "NVIDIA H100"), ("", "part of a name")])
def test_a_gpu_with_no_recordings_is_refused(name, said):
    with pytest.raises(gl.Unsupported, match=said), gl.recorded_on(name):
        pass
