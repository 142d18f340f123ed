"""A user's own `IBPModel`, of single texts or of pairs, as a model to verify."""
