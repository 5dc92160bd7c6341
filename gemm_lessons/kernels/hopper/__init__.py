"""Kernels built on TMA and WGMMA."""

ORDER = ("wgmma_tma", "warp_specialized", "persistent", "multicast", "skinny", "flexible")
