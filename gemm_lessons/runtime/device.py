"""This machine's GPUs."""

import os
from functools import cache
from types import ModuleType

import torch

from gemm_lessons.errors import Unavailable
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.runtime.cache import in_place_of
from gemm_lessons.runtime.extras import install

NO_GPU = "this machine has no GPU that torch can use"


def import_cupy() -> ModuleType:
    """CuPy is imported on first use: it is slow to load, and only a GPU needs it."""
    usual = os.getenv("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")  # noqa: PTH111
    if (folder := in_place_of(usual)) != usual:
        os.environ["CUPY_CACHE_DIR"] = folder
    try:
        import cupy
    except ImportError as error:
        raise Unavailable(f"CuPy does not load ({error}). Run: {install()}") from error
    return cupy


@cache
def describe_gpu(index: int) -> Gpu:
    attributes = import_cupy().cuda.Device(index).attributes
    major, minor = torch.cuda.get_device_capability(index)
    return Gpu(
        name=torch.cuda.get_device_name(index),
        capability=10 * major + minor,
        sms=attributes["MultiProcessorCount"],
        threads_per_sm=attributes["MaxThreadsPerMultiProcessor"],
        registers_per_sm=attributes["MaxRegistersPerMultiprocessor"],
        shared_per_sm=attributes["MaxSharedMemoryPerMultiprocessor"],
        shared_per_block=attributes["MaxSharedMemoryPerBlockOptin"],
        l2_bytes=attributes["L2CacheSize"],
    )


def local_gpu() -> Gpu | None:
    """The GPU that torch is using, if there is one."""
    return describe_gpu(torch.cuda.current_device()) if torch.cuda.is_available() else None
