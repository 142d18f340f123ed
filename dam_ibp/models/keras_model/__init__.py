"""A user's own `IBPModel` of single texts, as a model to verify."""
