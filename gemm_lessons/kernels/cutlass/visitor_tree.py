"""Writes an epilogue's tree as one of CUTLASS's epilogue visitor trees."""

import torch

from gemm_lessons.errors import require
from gemm_lessons.kernels.config_header import C_TYPES
from gemm_lessons.kernels.epilogue import PRECISE, form_of, numbered
from gemm_lessons.problems.layout import same_view
from gemm_lessons.problems.tree import FUNCTIONS, WRITERS, Node
from gemm_lessons.runtime.program import File

REMEDY = "Use gl.matmul, which takes any tree."


def visitor_header(tree: Node, out_dtype: torch.dtype) -> File:
    """Its arguments come from the struct of tree.cuh, which our own kernels are given."""
    require(not tree.nodes("outputs", *WRITERS), f"The epilogue must have one result. {REMEDY}")
    steps = form_of(tree)
    types: list[str] = []
    arguments: list[str] = []
    sources: list[tuple[torch.Tensor, str, str]] = []
    for node, number in numbered(tree).items():
        step = steps[number]
        field = f"data.{step.name}_{number}"
        if step.op in FUNCTIONS:
            function = PRECISE.get(step.op, step.op) if out_dtype.itemsize == 4 else step.op
            children = "".join(f", V{child}" for child in step.children)
            kind = f"Compute<nodes::{function}{children}>"
            given = "".join(f"v{child}, " for child in step.children) + "{}"
        elif step.op == "scalar":
            kind, given = "Number", f"{{{field}.value}}"
        elif step.op == "load":
            leaf, element = _leaf(node, step.type), C_TYPES[node.data.dtype]
            kind, given = f"{leaf}<{element}>", f"elements({field}.data)" * (leaf != "WholeMatrix")
            sources += [(node.data, element, field)] * (leaf == "WholeMatrix")
        else:
            kind, given = "Product", ""
        types.append(f"using V{number} = {kind};")
        arguments.append(f"  const V{number}::Arguments v{number} = {{{given}}};")

    require(
        all(same_view(each[0], sources[0][0]) for each in sources),
        f"The epilogue must load one whole matrix at most. {REMEDY}",
    )
    source, matrix = "void", "{}"
    for _, element, field in sources[:1]:
        source, matrix = (
            f"Element<{element}>",
            f"{{elements({field}.data), {field}.row_stride}}",
        )
    root = len(steps) - 1
    lines = [
        "#pragma once",
        '#include "epilogue/visitors.cuh"',
        "",
        *types,
        f"using Tree = Rounded<V{root}>;",
        "",
        "inline Tree::Arguments tree_arguments(const nodes::Tree& data) {",
        *arguments,
        f"  return {{v{root}, {{}}}};",
        "}",
        "",
        f"using Source = {source};",
        f"inline Rows<Source> source(const nodes::Tree& data) {{ return {matrix}; }}",
    ]
    return File("visitor_tree.cuh", "\n".join(lines) + "\n")


def _leaf(node: Node, strided: str) -> str:
    """`strided` is the type that tree.cuh gives it, which ends in its two strides."""
    if strided.endswith(", 1>"):
        return "OneRow" if strided.endswith(", 0, 1>") else "WholeMatrix"
    require(node.data.numel() != 1, f"`{node.name}` must be a float, not a tensor of one. {REMEDY}")
    column = torch.atleast_2d(node.data)
    require(
        strided.endswith(", ANY, 0>") and column.stride(0) == 1,
        f"`{node.name}` must be one contiguous column, or have contiguous rows that each start on "
        f"a multiple of 8 elements. {REMEDY}",
    )
    return "OneColumn"
