"""Credal sum-product networks: their nodes, exact bounds on their values, and decisions."""
