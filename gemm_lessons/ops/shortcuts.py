"""A call that is like an earlier one skips its checks and its planning, and only launches.

Planning takes the host longer than a small product takes the GPU. But a plan depends on tensors
only through their outlines, so the next call needs nothing new except their addresses.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from gemm_lessons.backends.gpu import PreparedLaunch
from gemm_lessons.problems.layout import span
from gemm_lessons.problems.matmul import Matmul
from gemm_lessons.runtime.plan import Plan, launch_of

MOST_KEPT = 4096
ALIGNMENT = 32  # bytes: no plan cares about a coarser one than this

_kept: dict[Hashable, "Shortcut"] = {}


class Call:
    """A call's tensors, of which `out` is the last, and its other arguments. Not yet validated."""

    def __init__(self, tensors: Sequence[Tensor | None], *options: Any) -> None:
        self.tensors = tensors
        self.addresses: list[int] = []
        key: list[Hashable] = [options]
        try:
            for x in tensors:
                self.addresses.append(at := 0 if x is None else x.data_ptr())
                if x is None:
                    key.append(None)
                else:
                    place = at % ALIGNMENT, self.addresses.index(at)  # two may start together
                    key.append((x.shape, x.stride(), x.dtype, x.device, x.is_neg(), place))
            self.key: Hashable = tuple(key)
            self._shortcut = _kept.get(self.key)
        except (AttributeError, RuntimeError, TypeError):  # the long way will say what is wrong
            self.key = self._shortcut = None

    def take_shortcut(self) -> Tensor | None:
        """The result, or None if the call must go the long way."""
        return self._shortcut(self) if self._shortcut else None

    def leave_shortcut(self, problem: Matmul, plan: Plan) -> None:
        by_torch = None in map(launch_of, plan)
        if self.key and problem.device.type == "cuda" and all(problem.shape) and not by_torch:
            if len(_kept) >= MOST_KEPT:
                _kept.clear()
            _kept[self.key] = Shortcut(self, problem, plan)


class Shortcut:
    """Keeps no tensor: each call allocates its own result and workspaces, as the plan did."""

    def __init__(self, call: Call, problem: Matmul, plan: Plan) -> None:
        self._layout = tuple(problem.out.shape), problem.out.stride()
        self._dtype, self._device = problem.out.dtype, problem.device
        self._spans = [0 if x is None else span(x) for x in call.tensors]
        self._workspaces: list[int] = []  # bytes
        addresses = [*call.addresses[:-1], problem.out.data_ptr()]

        def slot(tensor: Tensor) -> int:
            if tensor.data_ptr() not in addresses:
                addresses.append(tensor.data_ptr())
                self._workspaces.append(tensor.untyped_storage().nbytes())
            return addresses.index(tensor.data_ptr())

        steps = filter(None, map(launch_of, plan))
        self._launches = [PreparedLaunch(step, self._device.index, slot) for step in steps]

    def __call__(self, call: Call) -> Tensor | None:
        addresses, out = call.addresses, call.tensors[-1]
        if out is None:
            out = torch.empty_strided(*self._layout, dtype=self._dtype, device=self._device)
            addresses[-1] = out.data_ptr()
        elif self._may_overlap(addresses):
            return None
        workspaces = []
        for size in self._workspaces:
            workspaces.append(torch.empty(size, dtype=torch.uint8, device=self._device))
            addresses.append(workspaces[-1].data_ptr())
        for launch in self._launches:
            launch(addresses)
        return out

    def _may_overlap(self, addresses: list[int]) -> bool:
        """An input that starts where `out` does, as `c` may, was checked by the first call."""
        start, end = addresses[-1], addresses[-1] + self._spans[-1]
        extents = zip(addresses, self._spans, strict=True)
        return any(at != start and at < end and start < at + size for at, size in extents)
