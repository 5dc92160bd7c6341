import shutil

import pytest
import torch
from hypothesis import HealthCheck, settings

import gemm_lessons as gl
from gemm_lessons.kernels.registry import matmul_names
from gemm_lessons.models.gpu import BOOK_GPU, file_name_for
from gemm_lessons.problems.shape import Shape
from gemm_lessons.recordings import store
from gemm_lessons.runtime.tools import CUTLASS
from gemm_lessons.verify.subject import Subject

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=12,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """For properties whose every example is another compilation."""
    examples = 8 if config.getoption("--slow") else 3
    settings.register_profile("compiling", settings.get_profile("seeded"), max_examples=examples)


@pytest.fixture(params=[name for name in matmul_names() if CUTLASS not in gl.kernel(name).tools])
def kernel(request):
    """Each kernel for one product, but those that are slow to compile: see test_cutlass.py."""
    return gl.kernel(request.param)


@pytest.fixture
def device(request):
    """Where the test's kernel runs: on the GPU if it can, and on the simulator if not."""
    name = request.getfixturevalue("kernel") if "kernel" in request.fixturenames else "matmul"
    if Subject.of(name).obstacle():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


@pytest.fixture
def check_every_dtype(request):
    """With --slow, on gl.check's usual shapes. Otherwise in one dtype, on a ragged shape."""

    def check(kernel, **options):
        shapes, dtypes = None, kernel.requirements.dtypes
        if not request.config.getoption("--slow"):
            shapes, dtypes = [Subject.of(kernel).like(Shape(270, 300, 70))], dtypes[:1]
        return [gl.check(kernel, shapes, dtype=x, **options) for x in dtypes]

    return check


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def scratch_recordings(tmp_path, monkeypatch):
    """A copy of the H100's recordings that the test may damage."""
    copy = shutil.copytree(store.BOOK, tmp_path / "book")
    monkeypatch.setattr(store, "BOOK", copy)
    monkeypatch.setenv(store.VARIABLE, str(tmp_path / "own"))
    return copy / file_name_for(BOOK_GPU.name)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except api.Error as error:
            pytest.skip(f"Chromium does not start: {error.message.splitlines()[0]}")
