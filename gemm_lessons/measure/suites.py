"""The shapes that `matmul` is judged on. Nothing that chooses a kernel may read this."""

import math
import random

from gemm_lessons.errors import require, unknown
from gemm_lessons.problems.shape import Shape, as_shape

GROUPS = {
    "square": "512 1024 2048 4096 8192",
    "prefill": "4096x6144x4096 4096x28672x4096 4096x4096x14336 8192x3072x768",
    "decode": "1x4096x4096 16x4096x4096 16x28672x4096 64x4096x14336 128x4096x4096 256x4096x4096",
    "deep": "128x128x4096 128x128x32768 256x256x65536",
    "awkward": "5120x4096x4096 1536x3072x8192 4096x4096x256 4000",
    "unaligned": "4095x4097x4093 4096x50257x768",
}
RANDOM_SHAPES = 30
RECORDED_SEED = 2026


def suite(name: str = "all", *, seed: int = RECORDED_SEED) -> list[Shape]:
    """One group of shapes, "aligned" for all but the last group, "all", or "random".

    Random sizes are log-uniform: M from 1 to 8,192, and N and K from 256 to 16,384 in steps of 64.
    """
    if name == "random":
        require(type(seed) is int, f"`seed` must be an integer, not {seed!r}.")
        return _random(random.Random(seed))
    members = {group: [group] for group in GROUPS}
    members |= {"aligned": [*GROUPS][:-1], "all": [*GROUPS]}
    if name not in members:
        raise unknown("suite", name, [*members, "random"])
    return [as_shape(shape) for group in members[name] for shape in GROUPS[group].split()]


def _random(generator: random.Random) -> list[Shape]:
    def size(least: int, most: int, step: int) -> int:
        return step * round(math.exp(generator.uniform(math.log(least), math.log(most))) / step)

    return [
        Shape(size(1, 8192, 1), size(256, 16384, 64), size(256, 16384, 64))
        for _ in range(RANDOM_SHAPES)
    ]
