"""The kernel head, and its solvers."""
