"""From any classifier to verdicts. Nothing here knows a model, or needs TensorFlow."""
