"""Kernels that do more with their accumulators before these leave the SM."""
