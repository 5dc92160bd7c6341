from dataclasses import dataclass, replace

from gemm_lessons.kernels.hopper import wgmma_tma
from gemm_lessons.kernels.hopper.stages import MBARRIER_BYTES, WARPGROUP_SIZE
from gemm_lessons.kernels.kernel import source_beside


@dataclass(frozen=True)
class Config(wgmma_tma.Config):
    @property
    def threads(self) -> int:
        return super().threads + WARPGROUP_SIZE  # the producer

    @property
    def shared_bytes(self) -> int:
        return super().shared_bytes + self.stages * MBARRIER_BYTES  # `empty`


KERNEL = replace(
    wgmma_tma.KERNEL, file=source_beside(__file__), parent=wgmma_tma.KERNEL, config=Config()
)
