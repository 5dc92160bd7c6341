"""The same kernels, written with CuTe and CUTLASS."""

ORDER = ("cute_ampere", "cutlass_hopper")
