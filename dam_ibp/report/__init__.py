"""Tables, figures and HTML pages, made from plain records. Imports no TensorFlow."""
