"""Compiles an epilogue's tree: its form becomes tree.cuh, and its data a kernel's argument."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import C_TYPES
from gemm_lessons.problems.dtypes import FLOATS
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.problems.tree import FUNCTIONS, PRODUCT, REDUCTIONS, WRITERS, Node
from gemm_lessons.runtime.plan import Field
from gemm_lessons.runtime.program import File

WIDEST = 8  # the most neighbours that a kernel hands to its epilogue at once
COMBINE = {"row_sum": "add", "row_max": "maximum"}
PRECISE = {"gelu_tanh": "precise_gelu_tanh"}  # for a tree that writes anything in fp32
STRUCTS = ("HiddenTree", "Tree")  # of the last two GEMMs


class Step(NamedTuple):
    """A node without its data, so that other tensors and numbers need no new compilation."""

    op: str
    children: tuple[int, ...]
    name: str
    type: str  # of the field that holds its data


def tree_header(trees: Sequence[Node]) -> File:
    return _header(tuple(map(form_of, trees)))


def epilogue_argument(tree: Node, columns: int = 0, warp_n: int = 1) -> tuple[Field, ...]:
    """The fields of its struct, in order. Only a row reduction needs the sizes."""
    fields: list[Field] = []
    for node in tree.nodes():
        if node.op == "scalar":
            fields.append(node.data)
        elif node.op in REDUCTIONS:
            rows = len(node.data)
            parts = node.data.new_empty((ceil_div(columns, warp_n), rows), dtype=torch.float32)
            fields += node.data, node.data.stride(0), parts, np.int32(rows), np.int32(columns)
        elif node.op in ("load", "store"):
            matrix = torch.atleast_2d(node.data)
            fields += matrix, *matrix.stride(), *map(np.int32, matrix.shape)
    return tuple(fields)


def numbered(tree: Node) -> dict[Node, int]:
    """The product is 0, and every node comes after its children."""
    return {node: n for n, node in enumerate(dict.fromkeys((PRODUCT, *tree.nodes())))}


def form_of(tree: Node) -> tuple[Step, ...]:
    numbers = numbered(tree)
    return tuple(
        Step(node.op, tuple(numbers[child] for child in node.children), node.name, _type(node))
        for node in numbers
    )


def result_of(form: tuple[Step, ...]) -> int:
    """The number of the node whose value goes to `out`."""
    return form[-1].children[0] if form[-1].op == "outputs" else len(form) - 1


def _type(node: Node) -> str:
    if not isinstance(node.data, Tensor):
        return "Scalar" * (node.op == "scalar")
    require(node.data.dtype in FLOATS, f"`{node.name}` must be fp32, fp16 or bf16. Convert it.")
    element = C_TYPES[node.data.dtype]
    if node.op in REDUCTIONS:
        return f"RowReduction<{element}, {COMBINE[node.op]}>"
    matrix = torch.atleast_2d(node.data)
    one_row, one_col = (
        node.op == "load" and (size == 1 or stride == 0)
        for size, stride in zip(matrix.shape, matrix.stride(), strict=True)
    )
    starts = matrix.data_ptr() // matrix.itemsize, 0 if one_row else matrix.stride(0)
    packed = matrix.stride(1) == 1 and not any(n % WIDEST for n in (*starts, matrix.shape[1]))
    strides = "0" if one_row else "ANY", "0" if one_col else "1" if packed else "ANY"
    return f"Strided<{element}, {', '.join(strides)}>"


@cache
def _header(forms: tuple[tuple[Step, ...], ...]) -> File:
    reduces = any(step.op in REDUCTIONS for form in forms for step in form)
    lines = [
        "#pragma once",
        f'#include "epilogue/{"row_reduction" if reduces else "nodes"}.cuh"',
        "namespace nodes {",
        *map(_struct, STRUCTS[-len(forms) :], forms),
        "}",
    ]
    return File("tree.cuh", "\n".join(lines) + "\n")


def _struct(name: str, form: tuple[Step, ...]) -> str:
    fields, visit, finish, prefetch = [], [], "", ""
    wide = any(step.op in WRITERS and "<float" in step.type for step in form)
    for number, step in enumerate(form):
        field, children = f"{step.name}_{number}", ", ".join(f"v{n}" for n in step.children)
        fields += [f"  {step.type} {field};"] * bool(step.type)
        if step.op in FUNCTIONS:
            function = PRECISE.get(step.op, step.op) if wide else step.op
            visit.append(f"const auto v{number} = each<{function}>({children});")
        elif step.op == "scalar":
            visit.append(f"const auto v{number} = {field}.broadcast<WIDTH>();")
        elif step.op == "load":
            visit.append(f"const auto v{number} = {field}.load<WIDTH>(row, col);")
            prefetch += f" {field}.prefetch(col); " * (", 0, " in step.type)
        elif step.op == "store":
            visit.append(f"{field}.store({children}, row, col);")
        elif step.op in REDUCTIONS:
            visit.append(f"{field}.reduce({children}, row, col);")
            finish += f" {field}.finish(row); "
    return "\n".join(
        [
            f"struct {name} {{",
            *fields,
            *[""] * bool(fields),
            "  template <int WIDTH>",
            "  __device__ Values<WIDTH> visit(Values<WIDTH> v0, int row, int col) const {",
            *(f"    {line}" for line in [*visit, f"return v{result_of(form)};"]),
            "  }",
            "",
            f"  static constexpr bool REDUCES = {str(bool(finish)).lower()};",
            f"  __device__ void finish(int row) const {{{finish}}}",
            f"  __device__ void prefetch(int col) const {{{prefetch}}}",
            "};",
        ]
    )
