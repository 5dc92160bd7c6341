"""The simulated GPU, and the size of problem that it takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from gemm_lessons.errors import require
from gemm_lessons.models.gpu import BOOK_GPU, Gpu
from gemm_lessons.problems.shape import AnyShape

MAX_WORK = 2**29

SMS = ContextVar("sms", default=4)


def simulated_gpu() -> Gpu:
    return replace(BOOK_GPU, name="the simulator", sms=SMS.get())


@contextmanager
def simulated_card(*, sms: int) -> Iterator[None]:
    """Give the simulator this many SMs, instead of 4, inside a `with` block."""
    require(
        type(sms) is int and 1 <= sms <= BOOK_GPU.sms,
        f"`sms` must be 1 to {BOOK_GPU.sms}, not {sms!r}.",
    )
    token = SMS.set(sms)
    try:
        yield
    finally:
        SMS.reset(token)


def check_work(work: int, shape: AnyShape) -> None:
    require(
        work <= MAX_WORK,
        f"{shape} is too large for the simulator, which runs CPU tensors. In whole tiles it is "
        f"{work:,} multiply-adds, and a launch may have {MAX_WORK:,} (about 768³). "
        "Use a smaller problem, or CUDA tensors.",
    )
