from dataclasses import replace

from gemm_lessons.kernels.grouped import pointer_array
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import ANY_OUT
from gemm_lessons.kernels.tiling import matrix_argument
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.grouped_wgrad import GroupedWgrad
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.runtime.plan import Launch, Plan
from gemm_lessons.runtime.program import Program


def launches(
    config: pointer_array.Config, problem: GroupedWgrad, program: Program, gpu: Gpu
) -> Plan:
    _, n, k, groups = problem.shape
    matrices = map(matrix_argument, (problem.a, problem.b, problem.out))
    launch = Launch(
        program,
        grid=(groups * ceil_div(k, config.block_m) * ceil_div(n, config.block_n),),
        block=(config.threads,),
        arguments=(*matrices, problem.offsets, groups, ()),
        shared_bytes=config.shared_bytes(problem),
    )
    return (launch,)


KERNEL = replace(
    pointer_array.KERNEL,
    file=source_beside(__file__),
    parent=pointer_array.KERNEL,
    requirements=replace(ANY_OUT, transposed_b=False),
    launches=launches,
    operation=GroupedWgrad,
    writes=(),
)
