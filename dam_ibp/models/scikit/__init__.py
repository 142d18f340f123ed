"""Fitted pipelines of scikit-learn. Nothing here imports the library until it is given one."""
