"""A Plan that was made on stand-ins, and runs on any tensors that are laid out as they are."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cuda  # type: ignore[attr-defined]

from gemm_lessons import backends
from gemm_lessons.backends.cuda import PreparedLaunch
from gemm_lessons.problems.layout import span
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime.plan import (
    Copy,
    Launch,
    Plan,
    launch_of,
    mapped,
    starts_as_zeros,
    tensors_in,
)

Step = Callable[[list[int], list[Tensor]], object]  # given the buffers' addresses, and the buffers


class CachedPlan:
    """Its buffers are a call's tensors, and then the result and workspaces, which each run makes.

    It holds no memory itself, so no two streams, threads or graphs share any.
    """

    def __init__(
        self,
        plan: Plan,
        problem: Problem,
        stand_ins: Sequence[Tensor],
        device: torch.device,
    ) -> None:
        self._device = device
        self._buffers = list(stand_ins)
        self._places = {x.untyped_storage(): place for place, x in enumerate(stand_ins)}
        self._makers: list[Callable[[], Tensor]] = []
        self._inside: list[tuple[int, int]] = []  # a buffer, and some bytes past its start
        self._result = self._place(problem.result)

        # Addresses inside a buffer come after all the buffers' own, so those are counted first.
        self._names = problem.tensors if device.type == "cpu" else {}
        for tensor in (*tensors_in(plan), *self._names.values()):
            self._place(tensor)
        self._steps = list(map(self._step, plan))

    def run(self, tensors: list[Tensor], addresses: list[int]) -> Tensor:
        buffers, addresses = [*tensors], [*addresses]
        for make in self._makers:
            buffers.append(new := make())
            addresses.append(new.data_ptr())
        for place, offset in self._inside:
            addresses.append(addresses[place] + offset)
        for step in self._steps:
            step(addresses, buffers)
        return buffers[self._result]

    def _place(self, tensor: Tensor) -> int:
        """Of the buffer that it lies in. A new buffer is laid out as it is, if it fills it."""
        storage = tensor.untyped_storage()
        if storage not in self._places:
            size, device = (storage.nbytes() // tensor.itemsize,), self._device
            is_whole = span(tensor) == storage.nbytes() and not starts_as_zeros(tensor)
            buffer = tensor if is_whole else tensor.as_strided(size, (1,), 0)
            if starts_as_zeros(tensor):
                self._makers.append(partial(torch.zeros, size, dtype=tensor.dtype, device=device))
            else:
                self._makers.append(_allocator(buffer, device))
            self._places[storage] = len(self._buffers)
            self._buffers.append(buffer)
        return self._places[storage]

    def _offset(self, tensor: Tensor) -> int:
        return int(tensor.storage_offset() - self._buffers[self._place(tensor)].storage_offset())

    def _slot(self, tensor: Tensor) -> int:
        """Of its address."""
        if not (offset := self._offset(tensor)):
            return self._place(tensor)
        self._inside.append((self._place(tensor), offset * tensor.itemsize))
        return len(self._buffers) + len(self._inside) - 1

    def _viewer(self, tensor: Tensor) -> Callable[[list[Tensor]], Tensor]:
        place, offset = self._place(tensor), self._offset(tensor)
        shape, strides, buffer = tensor.shape, tensor.stride(), self._buffers[place]
        if (shape, strides, offset) == (buffer.shape, buffer.stride(), 0):
            return lambda buffers: buffers[place]
        return lambda buffers: buffers[place].as_strided(
            shape, strides, buffers[place].storage_offset() + offset
        )

    def _step(self, step: Launch | Copy) -> Step:
        launch = launch_of(step)
        if isinstance(step, Copy) and launch is None:
            source, destination = self._viewer(step.source), self._viewer(step.destination)
            return lambda _, buffers: destination(buffers).copy_(source(buffers))
        if type(launch) is Launch and self._device.type == "cuda":
            return PreparedLaunch(launch, self._device.index, self._slot).run

        def with_real_tensors(_: list[int], buffers: list[Tensor]) -> None:
            def real(tensor: Tensor) -> Tensor:
                return self._viewer(tensor)(buffers)

            names = {name: real(tensor) for name, tensor in self._names.items()}
            backends.run_step(mapped(step, Tensor, real), self._device, names)

        return with_real_tensors


def _allocator(like: Tensor, device: torch.device) -> Callable[[], Tensor]:
    shape, strides, dtype = tuple(like.shape), like.stride(), like.dtype
    usual = partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)
    if device.type != "cuda":
        return usual
    index, current = device.index, torch._C._cuda_getDevice
    # Inductor's own takes half the time, but knows only the current device.
    return lambda: _empty_strided_cuda(shape, strides, dtype) if current() == index else usual()
