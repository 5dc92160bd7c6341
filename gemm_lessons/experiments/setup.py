"""What an experiment declares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from gemm_lessons.models.gpu import AMPERE_ON, Architectures, Gpu
from gemm_lessons.runtime.plan import Launch

Table: TypeAlias = dict[str, dict[str, list[float]]]  # every sample, by row and then by column


@dataclass(frozen=True)
class Setup:
    heading: str  # of the rows
    method: str
    launches: Callable[[Gpu], Iterable[Launch]]  # whose code it measures; their tensors are empty
    take: Callable[[Gpu], Table]
    architectures: Architectures = AMPERE_ON
