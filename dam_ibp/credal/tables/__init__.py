"""Reads a user's table, and turns its columns into a network's variables."""
