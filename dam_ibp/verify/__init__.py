"""Proofs and counterexamples: bounds, search, and branch and bound."""
