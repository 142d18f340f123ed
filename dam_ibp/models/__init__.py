"""The kinds of model, one folder each."""
