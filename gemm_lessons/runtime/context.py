"""Calls to the CUDA driver: in which context, and whether they succeeded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from cuda.bindings import driver

SUCCESS = driver.CUresult.CUDA_SUCCESS
DYNAMIC_SHARED_BYTES = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES


def checked(result: Sequence[Any]) -> Any:
    """The value of a driver call, which comes after its status."""
    if result[0] != SUCCESS:
        _, description = driver.cuGetErrorString(result[0])
        raise RuntimeError(f"The CUDA driver reports {result[0].name}: {description.decode()}")
    return result[-1]


@contextmanager
def current_context(index: int) -> Iterator[None]:
    checked(driver.cuCtxPushCurrent(_context(index)))
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


@cache
def _context(index: int) -> Any:
    """The primary context, which torch and CuPy use too."""
    return checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(index))))
