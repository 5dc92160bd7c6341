"""What only the book needs: microbenchmarks, pitfalls, duels and the list of its recordings."""
