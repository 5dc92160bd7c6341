"""Programs that use CUTLASS from Python. The last chapter of part 6 lists them."""
