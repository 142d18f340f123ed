"""The bound on one node of branch and bound, as plain loops that Numba compiles."""
