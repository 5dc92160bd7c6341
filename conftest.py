"""Settings for the tests and for nbval's runs of the chapters."""

import gc
import os

import pytest
import torch

# Timings, GPU names and rounding errors appear only in these, and differ from run to run.
RICH_OUTPUTS = ("text/html", "image/svg+xml")

# The simulator keeps many small objects, and collecting less often saves a fifth of its time.
gc.set_threshold(100_000)

# A developer's own recordings would be shown in place of the book's.
os.environ["GEMM_LESSONS_DATA"] = os.devnull


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run every case of the long sweeps")


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += RICH_OUTPUTS


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("gpu")
    if marker and not torch.cuda.is_available():
        pytest.skip(f"needs a GPU: {marker.args[0]}")
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow: pass --slow, or run make test-all")
