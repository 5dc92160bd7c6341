"""Kernels for 8-bit and 4-bit numbers, and for 2:4 sparse matrices."""

ORDER = ("int8", "int8_hopper", "fp8", "mixed_input", "sparse")
