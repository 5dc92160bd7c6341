"""Convolutions, as implicit GEMMs."""

ORDER = ("implicit_conv_mma", "implicit_conv")
