"""The same kernels, written in Triton."""

ORDER = ("triton_tiled", "triton_persistent")
