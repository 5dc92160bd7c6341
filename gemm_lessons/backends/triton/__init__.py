"""Runs and compiles kernels that are written in Triton. Nothing imports Triton until then."""
