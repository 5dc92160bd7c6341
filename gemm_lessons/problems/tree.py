"""An epilogue is a tree of small nodes. Its leaves are the product, tensors and numbers."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from gemm_lessons.errors import Unsupported, require, unknown
from gemm_lessons.problems.checks import NUMBERS, as_number, check_tensor

ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}
# What each computing node means. include/functions.cuh has a function of the same name.
FUNCTIONS: dict[str, Callable[..., Tensor]] = ACTIVATIONS | {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "exp": torch.exp,
}
# How torch spells each sign when a tensor is on its left, and when one is on its right.
SIGNS: dict[str, tuple[tuple[object, ...], ...]] = {
    "add": ((operator.add, Tensor.add), (Tensor.__radd__,)),
    "subtract": ((operator.sub, Tensor.sub), (Tensor.__rsub__,)),
    "multiply": ((operator.mul, Tensor.mul), (Tensor.__rmul__,)),
    "divide": ((operator.truediv, Tensor.div), (Tensor.__rdiv__, Tensor.__rtruediv__)),
}
REDUCTIONS = ("row_sum", "row_max")
WRITERS = ("store", *REDUCTIONS)
MAX_DEPTH = 400

Value: TypeAlias = "Node | Tensor | float"


def _operator(op: str, reflected: bool = False) -> Callable[[Any, Value], "Node"]:
    return lambda self, other: compute(op, *((other, self) if reflected else (self, other)))


@dataclass(eq=False, repr=False)  # never changed, but torch.compile compares frozen ones by value
class Node:
    """One step of an epilogue. Combine nodes, tensors and numbers with + - * and /."""

    op: str  # "product", "load", "scalar", "outputs", or one of FUNCTIONS or WRITERS
    children: tuple["Node", ...] = ()
    data: Any = None  # the tensor that it reads or writes, or its number
    name: str = ""  # of that data

    __array_ufunc__ = None  # so that NumPy leaves `number * node` to the node
    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)

    def __neg__(self) -> "Node":
        return self * -1.0

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        """torch.compile hands every sign that has a tensor beside it to torch, and so to this."""
        for op, signs in SIGNS.items():
            for reflected, functions in enumerate(signs):
                if any(function is each for each in functions) and not kwargs:
                    return compute(op, *(args[::-1] if reflected else args))
        return NotImplemented

    def nodes(self, *ops: str) -> tuple["Node", ...]:
        """All that it is made of, each once and after its children, or only these kinds."""
        found: dict[Node, None] = {}
        pending = [self]
        while pending:
            children = [child for child in pending[-1].children if child not in found]
            if children:
                pending.append(children[0])
            else:
                found[pending.pop()] = None
        return tuple(node for node in found if not ops or node.op in ops)

    def with_tensors(self, change: Callable[["Node"], Tensor]) -> "Node":
        """The same tree, in which each node that has a tensor has `change(node)` instead."""
        new = {PRODUCT: PRODUCT}
        for node in self.nodes():
            data = change(node) if isinstance(node.data, Tensor) else node.data
            children = tuple(new[child] for child in node.children)
            new.setdefault(node, replace(node, children=children, data=data))
        return new[self]

    @property
    def label(self) -> str:
        if self.op == "scalar":
            return f"{self.data:g}" if self.name == "scalar" else f"{self.name} = {self.data:g}"
        return f"{self.op} {self.name}".strip()

    def __repr__(self) -> str:
        return "\n".join(self._outline(0, set()))

    def _outline(self, depth: int, seen: set["Node"]) -> Iterator[str]:
        again = self in seen and bool(self.children)
        seen.add(self)
        yield f"{'  ' * depth}{self.label}{', as above' * again}"
        for child in () if again else self.children:
            yield from child._outline(depth + 1, seen)


PRODUCT = Node("product")


def check_activation(name: str | None) -> None:
    if name is not None and name not in ACTIVATIONS:
        raise unknown("activation", name, ACTIVATIONS)


def with_data(op: str, tensor: Tensor, name: str, *children: Value) -> Node:
    require(
        isinstance(name, str) and name.isascii() and name.isidentifier(),
        f"`name` becomes part of a CUDA identifier, so it cannot be {name!r}. Use a plain word.",
    )
    check_tensor(name, tensor)
    return Node(op, tuple(map(as_node, children)), tensor, name)


def compute(op: str, *arguments: Value) -> Node:
    return Node(op, tuple(map(as_node, arguments)))


def check_depth(tree: Node) -> None:
    depths: dict[Node, int] = {}
    for node in tree.nodes():
        depths[node] = 1 + max([0, *(depths[child] for child in node.children)])
    if depths[tree] > MAX_DEPTH:
        raise Unsupported(
            f"The epilogue is {depths[tree]:,} nodes deep, and may be {MAX_DEPTH}. Apply the rest "
            "of it to the result."
        )


def as_tree(value: object) -> Node:
    """A whole epilogue: a value, with or without other outputs."""
    return value if isinstance(value, Node) and value.op == "outputs" else as_node(value)


def as_node(value: object) -> Node:
    if isinstance(value, Tensor):
        return with_data("load", value, "input")
    if isinstance(value, NUMBERS):
        return Node("scalar", data=as_number("scalar", value), name="scalar")
    if not isinstance(value, Node):
        raise TypeError(
            f"An epilogue is made of nodes, tensors and numbers, not {type(value).__name__}. "
            "Start from gl.epilogue.product()."
        )
    require(
        value.op not in (*WRITERS, "outputs"),
        f"`{value.op}` has no value to compute with. Put it last, as in "
        "gl.epilogue.outputs(result, gl.epilogue.store(...)).",
    )
    return value
