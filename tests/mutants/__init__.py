"""Mutation testing: small edits of the kernels and the exercises, which `check` must catch."""
