"""Part 6: the same kernels, written with other people's tools."""

ORDER = ("triton_tiled", "triton_persistent", "cute_ampere", "cutlass_hopper")
