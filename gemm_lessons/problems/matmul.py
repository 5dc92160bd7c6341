"""One call of `matmul`, validated: out = activation(alpha * a @ b + beta * c + bias)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor

from gemm_lessons.errors import Unavailable, Unsupported, require
from gemm_lessons.problems import tolerance
from gemm_lessons.problems.checks import (
    as_number,
    check_companion,
    check_operands,
    check_out_dtype,
    check_output,
    check_tensor,
)
from gemm_lessons.problems.dtypes import FLOATS, result_dtype
from gemm_lessons.problems.examples import FUSED_BY_CUBLAS, PLAIN, Form, Source, Terms
from gemm_lessons.problems.layout import same_view
from gemm_lessons.problems.problem import CUBLAS, Baselines, Problem
from gemm_lessons.problems.shape import Shape
from gemm_lessons.problems.tree import (
    ACTIVATIONS,
    PRODUCT,
    WRITERS,
    Node,
    as_tree,
    check_activation,
    check_depth,
    compute,
)

Sides: TypeAlias = tuple[int, ...]
Factor: TypeAlias = Tensor | float


@dataclass(frozen=True, eq=False)
class Matmul(Problem):
    NAME: ClassVar = "matmul"
    OPERANDS: ClassVar[tuple[str, ...]] = ("a", "b")
    MATRICES: ClassVar = OPERANDS
    DTYPES: ClassVar[tuple[torch.dtype, ...]] = (*FLOATS, torch.int8)
    CHECKED_WITH: ClassVar = Terms("c")
    ANY_LAYOUT: ClassVar = True

    a: Tensor
    b: Tensor
    out: Tensor
    epilogue: Node = PRODUCT

    @classmethod
    def of(cls, a: Tensor, b: Tensor, **options: Any) -> "Matmul":
        """Validate two matrices and the options of `checked_outputs`."""
        check_operands(cls.DTYPES, a=a, b=b)
        return cls(a, b, *checked_outputs(a, b, (a.shape[0],), (b.shape[1],), **options))

    @classmethod
    def example(cls, shape: Shape, form: Form, source: Source, **options: Any) -> "Matmul":
        a = source.matrix(shape.m, shape.k, form.dtype, form.transposed_a)
        b = source.matrix(shape.k, shape.n, form.dtype, form.transposed_b)
        return cls.of(a, b, **epilogue_options(shape, form, source) | options)

    @classmethod
    def measured_as(cls, dtype: torch.dtype, terms: Terms) -> tuple[type[Problem], Terms]:
        if dtype != torch.int8:
            return cls, terms.only("add", "activation")
        from gemm_lessons.problems.scaled import Scaled  # which is a subclass of this

        return Scaled.measured_as(dtype, terms) if terms.scales else (cls, PLAIN)

    @property
    def shape(self) -> Shape:
        return Shape(self.a.shape[0], self.b.shape[1], self.a.shape[1])

    def reference(self, tf32: bool = False) -> tolerance.Estimate:
        product = tolerance.of_product(self.a, self.b, tf32)
        return tolerance.of_epilogue(self.epilogue, product, self.out.dtype)

    def baselines(self) -> Baselines:
        if self.dtype == torch.int8:
            check_int_mm(self.a, self.b)
            return {"torch._int_mm": partial(torch._int_mm, self.a, self.b, out=self.out)}
        return by_cublas(self)

    def baseline(self, eager: bool = False) -> Tensor:
        """By torch, for an epilogue of one addend at most and then an activation.

        Unless it is `eager`, cuBLASLt fuses a bias and the activation wherever it can.
        """
        addends, last = self.epilogue.nodes("load"), self.epilogue.op
        if not addends:
            torch.mm(self.a, self.b, out=self.out)
        elif addends[0].data.dim() == 1 and last in FUSED_BY_CUBLAS and not eager:
            gelu = last == "gelu_tanh"
            return torch._addmm_activation(
                addends[0].data, self.a, self.b, use_gelu=gelu, out=self.out
            )
        else:
            torch.addmm(addends[0].data, self.a, self.b, out=self.out)
        return ACTIVATIONS[last](self.out) if last in ACTIVATIONS else self.out


def epilogue_options(shape: Shape, form: Form, source: Source) -> dict[str, Any]:
    """Those of `matmul` that give an example its epilogue."""
    options: dict[str, Any] = {"activation": form.terms.activation}
    dtype = form.dtype
    if dtype == torch.int8 and form.terms != PLAIN:
        dtype = options["out_dtype"] = torch.float32
    if form.terms.add == "bias":
        options["bias"] = source.matrix(1, shape.n, dtype)[0]
    elif form.terms.add == "c":
        c = source.matrix(shape.m, shape.n, dtype)
        options |= {"c": c, "alpha": source.alpha, "beta": source.beta}
    return options


def by_cublas(problem: Any) -> Baselines:
    """Where cuBLASLt fuses the epilogue, eager torch is timed too."""
    biased = any(node.data.dim() == 1 for node in problem.epilogue.nodes("load"))
    eager = {"eager torch": partial(problem.baseline, eager=True)}
    return {CUBLAS: problem.baseline} | (
        eager if biased and problem.epilogue.op in FUSED_BY_CUBLAS else {}
    )


def check_int_mm(a: Tensor, b: Tensor) -> None:
    if len(a) <= 16 or any(side % 8 for side in b.shape):
        raise Unavailable("torch._int_mm needs M to be over 16, and N and K to be multiples of 8")


def checked_outputs(
    a: Tensor,
    b: Tensor,
    rows: Sides,
    cols: Sides,
    *,
    c: Tensor | None = None,
    alpha: Factor = 1.0,
    beta: Factor = 0.0,
    bias: Tensor | None = None,
    activation: str | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    epilogue: Node | None = None,
) -> tuple[Tensor, Node]:
    """`out`, allocated if there is none, and the epilogue, for a result of shape rows + cols."""
    size = *rows, *cols
    tree = PRODUCT
    if scale := factor("alpha", alpha, a, unless=1):
        tree = scale * tree
    if c is not None:
        check_companion("c", c, a, [size])
    if scale := factor("beta", beta, a, unless=0):
        require(c is not None, f"`beta` is {beta}, but there is no `c` to scale. Pass `c` too.")
        tree += scale * Node("load", data=c, name="c")
    tree = layer(tree, "bias", bias, activation, a, size)
    if epilogue is not None:
        require(
            tree is PRODUCT,
            "`epilogue` takes the place of `alpha`, `beta`, `bias` and `activation`. "
            "Leave those out, and put them in the tree.",
        )
        tree = _checked_tree(epilogue, a, rows, cols)

    check_out_dtype(out_dtype, a)
    inputs = [("a", a), ("b", b), *((node.name, node.data) for node in tree.nodes("load"))]
    others = [(node.name, node.data) for node in tree.nodes(*WRITERS)]
    for index, (name, tensor) in enumerate(others):
        check_output(name, tensor, inputs + others[:index])
    if out is None:
        out = a.new_empty(size, dtype=out_dtype or result_dtype(a.dtype))
        return out, _fitting(tree, out)

    check_companion("out", out, a, [size])
    if out_dtype not in (None, out.dtype):
        raise Unsupported(
            f"`out` is {out.dtype}, but `out_dtype` is {out_dtype}. Leave one of them out."
        )
    # The epilogue may load `out` itself: each element is read before it is overwritten.
    loads = [(name, x) for name, x in inputs[2:] if not (x.shape == size and same_view(out, x))]
    check_output("out", out, inputs[:2] + loads + others)
    return out, _fitting(tree, out)


def factor(name: str, value: Factor, a: Tensor, unless: float, *shapes: Sides) -> Node | None:
    """A tensor of one element or of these shapes, or a number other than `unless`."""
    if isinstance(value, Tensor):
        check_companion(name, value, a, [(), (1,), *shapes])
        return Node("load", data=value, name=name)
    number = as_number(name, value)
    return None if number == unless else Node("scalar", data=number, name=name)


def layer(
    x: Node, name: str, bias: Tensor | None, activation: str | None, a: Tensor, size: Sides
) -> Node:
    """activation(x + bias), for a result of this size."""
    check_activation(activation)
    if bias is not None:
        check_companion(name, bias, a, broadcasting(name, bias, size))
        x = x + Node("load", data=bias, name=name) if bias.numel() else x
    return compute(activation, x) if activation else x


def broadcasting(name: str, tensor: Tensor, size: Sides) -> list[Sides]:
    """The tensor's own shape if it broadcasts to `size`, and else the usual ones that would."""
    check_tensor(name, tensor)
    sides = zip(reversed(tensor.shape), reversed(size), strict=False)
    if tensor.dim() <= len(size) and all(own in (1, side) for own, side in sides):
        return [tensor.shape]
    return [size[-1:], (*size[-2:-1], 1), size] if len(size) > 1 else [size]


def _fitting(tree: Node, out: Tensor) -> Node:
    require(
        tree is PRODUCT or out.dtype != torch.int32,
        "An epilogue computes in fp32, so the result of one cannot be int32. "
        "Pass out_dtype=torch.float32, or use gl.scaled_matmul.",
    )
    return tree


def _checked_tree(epilogue: Node, a: Tensor, rows: Sides, cols: Sides) -> Node:
    tree, size = as_tree(epilogue), (*rows, *cols)
    check_depth(tree)
    require(
        PRODUCT in tree.nodes(),
        "`epilogue` never uses a @ b. Start it from gl.epilogue.product().",
    )
    for node in tree.nodes("load"):
        check_companion(node.name, node.data, a, broadcasting(node.name, node.data, size))
    for node in tree.nodes(*WRITERS):
        check_companion(node.name, node.data, a, [size if node.op == "store" else rows])
        require(all(cols) or node.op == "store", f"`{node.op}` needs rows that are not empty.")
    return tree
