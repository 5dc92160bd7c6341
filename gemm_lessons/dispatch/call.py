"""One call, with its tensors taken out of its arguments, so that others can be put in."""

from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_lessons.dispatch.operation import Arguments, Operation
from gemm_lessons.dispatch.trees import flatten_tree, tensor_names, unflatten_tree
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.problems.checks import LISTS, check_device, check_memory
from gemm_lessons.problems.layout import META, laid_out_like
from gemm_lessons.problems.problem import Problem
from gemm_lessons.problems.tree import Node, as_tree

ALIGNMENT = 32  # bytes: no plan cares about a coarser one than this
WINDOW = 2**40  # bytes of made-up addresses, for each stand-in
CONSTANTS = frozenset({type(None), float, int, bool, str, torch.dtype})
PLAIN_TENSORS = frozenset({Tensor, torch.nn.Parameter})

TENSOR = Tensor  # in a skeleton, marks the place of one


class FlatTree(NamedTuple):
    text: str
    reads: int  # tensors, which come before those that it writes
    writes: int


class Call:
    """Not yet validated. Every call makes one, so `__init__` is written for speed."""

    __slots__ = ("addresses", "kernel", "key", "operation", "requires_grad", "skeleton", "tensors")

    def __init__(self, operation: Operation, kernel: Kernel | None, arguments: Arguments) -> None:
        self.operation, self.kernel, self.requires_grad = operation, kernel, False
        self.key: Hashable = ()  # all that its plan depends on; None unless its tensors are plain
        self.tensors: list[Tensor] = []
        self.addresses: list[int] = []
        tensors, addresses, skeleton = self.tensors, self.addresses, []
        for value in arguments:
            if value is None or (kind := type(value)) in CONSTANTS:
                skeleton.append(value)
            elif kind in PLAIN_TENSORS:
                tensors.append(value)
                skeleton.append(TENSOR)
            else:
                skeleton.append(self._take_apart(value))
        self.skeleton = tuple(skeleton)

        key: tuple[Hashable, ...] = operation, kernel and kernel.key, self.skeleton
        try:
            for x in () if self.key is None else tensors:
                addresses.append(at := x.data_ptr())
                # One with no storage, or with no elements, has only its offset for an address.
                if x.is_neg() or (at < WINDOW and at == x.storage_offset() * x.itemsize):
                    self.key = None
                if wanted := x.requires_grad:
                    self.requires_grad = True
                twin = addresses.index(at)  # two may start together
                key += x.shape, x.stride(), x.dtype, x.get_device(), at % ALIGNMENT, twin, wanted
        except RuntimeError:  # it has no address, as a sparse tensor has none
            self.key = None
        if self.key is None:
            self.requires_grad = any(x.requires_grad for x in tensors)
        else:
            self.key = key

    def _take_apart(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            self.tensors.append(value)
            self.key = self.key if type(value) in PLAIN_TENSORS else None
            return TENSOR
        if isinstance(value, Node):
            text, read, written = flatten_tree(as_tree(value))
            self._take_apart(read + written)
            return FlatTree(text, len(read), len(written))
        if isinstance(value, LISTS):
            return tuple(map(self._take_apart, value))
        self.key = self.key if isinstance(value, Real) else None
        return value

    def arguments(self, tensors: Sequence[Any] | None = None) -> Arguments:
        """With these tensors, or else with its own."""
        return put_together(self.skeleton, self.tensors if tensors is None else tensors)

    def with_tensors(self, tensors: Sequence[Tensor]) -> "Call":
        return Call(self.operation, self.kernel, self.arguments(tensors))

    def pose(self, tensors: Sequence[Tensor] | None = None) -> Problem:
        return self.operation.pose(**self.operation.named(self.arguments(tensors)))

    def owners(self) -> list[str]:
        """For each tensor, the parameter that it belongs to."""
        pairs = zip(self.operation.names, self.skeleton, strict=True)
        return [name for name, place in pairs for _ in range(_count(place))]

    def written(self) -> list[int]:
        """Which of its tensors it writes. `out` is the last parameter, and so the last of these."""
        found: list[int] = []
        end = 0
        for name, place in zip(self.operation.names, self.skeleton, strict=True):
            end += _count(place)
            if type(place) is FlatTree:
                found += range(end - place.writes, end)
            elif name == "out" and place is TENSOR:
                found.append(end - 1)
        return found

    @property
    def has_out(self) -> bool:
        return self.operation.names[-1] == "out" and self.skeleton[-1] is TENSOR

    def labelled(self) -> Iterator[tuple[str, Tensor]]:
        """Its tensors, by the names that errors call them."""
        names: list[str] = []
        for name, place in zip(self.operation.names, self.skeleton, strict=True):
            names += tensor_names(place.text) if type(place) is FlatTree else [name] * _count(place)
        return zip(names, self.tensors, strict=True)

    def check_devices(self) -> None:
        for name, tensor in self.labelled():
            check_device(name, tensor, self.tensors[0], self.operation.names[0])

    def stand_ins(self) -> list[Tensor]:
        """Tensors with no memory that are laid out as its own are, to pose and plan it on."""
        self.check_devices()
        for name, tensor in self.labelled():
            check_memory(name, tensor)
        addresses = [x.data_ptr() for x in self.tensors]
        starts = (WINDOW * (1 + addresses.index(at)) + at % ALIGNMENT for at in addresses)
        return [laid_out_like(x, META, at) for x, at in zip(self.tensors, starts, strict=True)]


def put_together(skeleton: tuple[Any, ...], tensors: Sequence[Any]) -> Arguments:
    return _filled(skeleton, iter(tensors))


def _filled(place: Any, tensors: Iterator[Any]) -> Any:
    if place is TENSOR:
        return next(tensors)
    if type(place) is FlatTree:
        read = [next(tensors) for _ in range(place.reads)]
        return unflatten_tree(place.text, iter(read), tensors)
    return tuple(_filled(each, tensors) for each in place) if type(place) is tuple else place


def _count(place: Any) -> int:
    if type(place) is FlatTree:
        return place.reads + place.writes
    return sum(map(_count, place)) if type(place) is tuple else place is TENSOR
