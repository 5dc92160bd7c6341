"""Listings of source, and of what the compiler makes of it."""
