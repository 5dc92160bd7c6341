"""The operations. Each has a problem, a choice of kernel and, where it can, a gradient."""

# These have no public function, by which the others come to be imported.
from gemm_lessons.ops import batched_matmul as batched_matmul
from gemm_lessons.ops import grouped_wgrad as grouped_wgrad
from gemm_lessons.ops import sparse as sparse
