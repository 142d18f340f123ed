"""What can be asked of a prediction. Each question is a function, named in `decide.py`."""
