"""`two_gemms`: two products in a row, in one kernel if the first one's result is narrow."""

from functools import cache

from torch import Tensor

from gemm_lessons import backends
from gemm_lessons.kernels.fusion.whole_rows import too_wide
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.registry import kernel
from gemm_lessons.models.card import Card
from gemm_lessons.ops.copies import plan_with_copies
from gemm_lessons.ops.dispatch import plan_matmul
from gemm_lessons.problems.two_gemms import TwoGemms
from gemm_lessons.runtime.plan import Plan


def two_gemms(
    a: Tensor,
    b0: Tensor,
    b1: Tensor,
    *,
    bias0: Tensor | None = None,
    bias1: Tensor | None = None,
    activation: str | None = "relu",
) -> Tensor:
    """Compute activation(hidden @ b1 + bias1), where hidden = activation(a @ b0 + bias0).

    Each argument is as in `matmul`, and `hidden` is rounded to the inputs' dtype. Where the
    products cannot be fused, they run one after the other: `gl.explain` says which and why.
    """
    problem = TwoGemms.of(a, b0, b1, bias0=bias0, bias1=bias1, activation=activation)
    backends.run(plan_two_gemms(problem, backends.card_for(problem.shape, problem.device)), problem)
    return problem.out


@cache
def _fastest_first() -> tuple[Kernel, ...]:
    registers, smem = kernel("two_gemms_registers"), kernel("two_gemms_smem")
    # Half the rows leave room for a deeper ring, with two blocks still on each SM.
    deeper = registers.configure(block_m=64, warp_m=16, stages=4)
    return deeper, smem.configure(block_n=64, warp_n=32), smem


def choose_fused(problem: TwoGemms, card: Card) -> tuple[Kernel | None, list[str]]:
    """The fastest fused kernel that can run, if one can, and why each faster one cannot."""
    obstacles: dict[str, None] = {}
    for candidate in _fastest_first():
        obstacle = candidate.obstacle(problem.dtype, card)
        if rule := too_wide(candidate.config, problem.shape):
            obstacle = obstacle or f"for {candidate.label}, {rule}"
        if obstacle is None:
            return candidate, list(obstacles)
        obstacles[obstacle] = None
    return None, list(obstacles)


def plan_two_gemms(problem: TwoGemms, card: Card) -> Plan:
    if fused := choose_fused(problem, card)[0]:
        return plan_with_copies(fused, problem, card)
    return tuple(step for each in problem.unfused() for step in plan_matmul(each, card))
