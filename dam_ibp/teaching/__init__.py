"""Another model labels more examples, and our network learns from them too."""
