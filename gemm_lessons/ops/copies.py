"""Makes any layout fit a kernel, by copying."""

from dataclasses import replace
from typing import Any

from gemm_lessons.kernels.align_rows import align_rows
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.models.card import Card
from gemm_lessons.problems.problem import Problem
from gemm_lessons.runtime.plan import Copy, Plan


def plan_with_copies(kernel: Kernel, problem: Problem, card: Card) -> Plan:
    if problem.out.numel() == 0:
        return ()
    before, after = [], []
    workspaces: dict[str, Any] = {}
    for name in (*problem.OPERANDS, "out"):
        matrix = getattr(problem, name)
        if rule := kernel.requirements.broken_rule(name, matrix):
            workspace = kernel.requirements.workspace_for(name, matrix)
            if name == "out":
                after.append(Copy(workspace, matrix, rule))
            else:
                before.append(Copy(matrix, workspace, rule, align_rows(matrix, workspace, card)))
            workspaces[name] = workspace
    return (*before, *kernel.plan(replace(problem, **workspaces), card), *after)
