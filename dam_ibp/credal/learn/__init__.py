"""Learns a network from a table, as a scikit-learn classifier."""
