"""How fast a kernel is: bench, profile and timeline. Every result is plain data."""
