from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from gemm_lessons.kernels.hopper import multicast
from gemm_lessons.kernels.kernel import source_beside
from gemm_lessons.kernels.requirements import TENSOR_CORES


@dataclass(frozen=True)
class Config(multicast.Config):
    ITEMSIZE: ClassVar = 1

    block_k: int = 128


KERNEL = replace(
    multicast.KERNEL,
    file=source_beside(__file__),
    parent=multicast.KERNEL,
    requirements=replace(TENSOR_CORES, dtypes=(torch.int8,)),
    config=Config(),
)
