"""Proofs that deleting words cannot make a text classifier more confident."""
