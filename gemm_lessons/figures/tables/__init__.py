"""Tables that are worked out from the kernels and the models."""
