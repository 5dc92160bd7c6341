"""Whether a kernel is right, and what it asks of memory: check, compare and trace."""
