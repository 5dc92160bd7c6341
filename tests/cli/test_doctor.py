"""For each piece that is missing, `doctor` gives a command."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

from gemm_lessons.runtime import cache, extras, toolkit, tools

doctor = import_module("gemm_lessons.cli.doctor")  # in the package, the function hides it
pytestmark = pytest.mark.usefixtures("no_gpu")


@pytest.fixture
def report(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "catalog", list)

    def lines():
        healthy = doctor.doctor()
        return healthy, {line.split()[1]: line for line in capsys.readouterr().out.splitlines()}

    return lines


def test_every_missing_piece_has_its_command(monkeypatch, tmp_path, report):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(toolkit, "find_program", lambda name: None)
    monkeypatch.setattr(doctor.shutil, "which", lambda name: None)
    for name in ("TRITON", "CUTLASS", "NVCC"):
        tool = getattr(tools, name)
        monkeypatch.setattr(doctor, name, tools.Tool(tool.name, lambda: None, tool.remedy))
    (file := tmp_path / "file").touch()
    monkeypatch.setenv(cache.VARIABLE, str(file / "cache"))

    healthy, lines = report()
    assert healthy
    commands = dict.fromkeys(("CuPy", "nvdisasm", "Triton", "CUTLASS"), "pip install")
    commands |= {"ncu": "conda install", "nvcc": "conda install", "GPU": "ubuntu-drivers install"}
    for piece, command in (commands | {"cache": "export GEMM_LESSONS_CACHE"}).items():
        assert lines[piece].startswith("note")
        assert command in lines[piece]


def test_an_old_triton_counts_as_none(monkeypatch):
    old = SimpleNamespace(__version__="3.5.1", __path__=["somewhere"])
    monkeypatch.setitem(sys.modules, "triton", old)
    assert tools._triton.__wrapped__() is None


def test_missing_headers_are_a_failure(monkeypatch, report):
    folders = [each for each in toolkit.include_directories() if each.name == "cccl"]
    monkeypatch.setattr(toolkit, "include_directories", lambda: folders)
    monkeypatch.setattr(doctor, "_compiler", str)
    healthy, lines = report()
    assert not healthy
    assert "pip install" in lines["headers"]


@pytest.mark.parametrize(("cuda", "said"), [(None, "built without CUDA"), ("13.0", "whl/cu128")])
def test_a_driver_that_torch_cannot_use(monkeypatch, report, cuda, said):
    monkeypatch.setattr(doctor.shutil, "which", lambda name, path=None: name)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert said in report()[1]["GPU"]


@pytest.mark.parametrize(("cuda", "extra"), [("12.8", "cuda12"), ("13.0", "cuda13")])
def test_the_extra_matches_torch(monkeypatch, cuda, extra):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert extra in extras.install()
