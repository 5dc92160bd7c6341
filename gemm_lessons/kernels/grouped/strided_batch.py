"""Batches for every dtype and GPU that `batched` leaves out, from the kernels for one GEMM."""

from dataclasses import replace
from typing import Any, cast

from gemm_lessons.kernels.cuda_cores import prefetched
from gemm_lessons.kernels.grouped.batches import batch_header, first_result_argument
from gemm_lessons.kernels.kernel import Kernel
from gemm_lessons.kernels.quantized import int8
from gemm_lessons.kernels.tensor_cores import swizzled, wmma
from gemm_lessons.models.gpu import Gpu
from gemm_lessons.problems.batched import Batched
from gemm_lessons.problems.layout import ceil_div
from gemm_lessons.runtime import plan
from gemm_lessons.runtime.limits import MAX_GRID
from gemm_lessons.runtime.program import File, Program

ENTRY = 'extern "C" __global__'
PARAMETERS = "Matrix<Out> out, Epilogue epilogue) {\n"
WITH_A_BATCH = """Matrix<Out> out, Epilogue epilogue, Batch batch) {
  if (!batch.select(a, b, out, epilogue)) {
    return;
  }
"""


def _for_batches(single: Kernel) -> Kernel:
    def launches(config: Any, problem: Batched, program: Program, gpu: Gpu) -> plan.Plan:
        (launch,) = plan.launches(single.launches(config, problem.first, program, gpu))
        a, b, _, epilogue = cast(Any, launch.arguments)
        a, b = (problem.a, *a[1:]), (problem.b, *b[1:])  # the same addresses, of the whole batch
        batch = *(x.stride(0) * (len(x) > 1) for x in problem.matrices), problem.size
        depth = ceil_div(problem.size, MAX_GRID[1])
        grid = *launch.grid, ceil_div(problem.size, depth), depth
        arguments = a, b, first_result_argument(problem), epilogue, batch
        return (replace(launch, grid=grid, arguments=arguments),)

    included = single.edit(ENTRY, f'#include "scheduler/strided_batch.cuh"\n\n{ENTRY}')
    renamed = included.edit(f"{single.name}_kernel(", f"batched_{single.name}_kernel(")
    file = File(f"batched_{single.file.name}", renamed.edit(PARAMETERS, WITH_A_BATCH).source)
    return replace(
        single,
        file=file,
        parent=single,
        launches=launches,
        operation=Batched,
        writes=(batch_header,),
    )


KERNELS = {
    each.name: each
    for each in map(_for_batches, (swizzled.KERNEL, wmma.KERNEL, prefetched.KERNEL, int8.KERNEL))
}
