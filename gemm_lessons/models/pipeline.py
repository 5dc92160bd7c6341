"""One block's mainloop, if every copy takes the same time and copies do not slow one another."""

from typing import NamedTuple


class Iteration(NamedTuple):
    """When a k-tile's copy and its multiplication start. A multiplication takes 1."""

    copy: float
    multiply: float


def pipeline(stages: int, latency: float, k_tiles: int) -> list[Iteration]:
    """As in the kernel cp_async, a stage is refilled when the next one's multiplication starts."""
    iterations: list[Iteration] = []
    for k_tile in range(k_tiles):
        free = iterations[-1].multiply + 1 if iterations else 0
        if stages == 1:
            copy = free
        else:
            copy = iterations[k_tile - (stages - 1)].multiply if k_tile >= stages - 1 else 0
        iterations.append(Iteration(copy, max(copy + latency, free)))
    return iterations
