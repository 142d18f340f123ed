"""The table reader, atomic writes and input errors. Imports no TensorFlow."""
