"""Training: the objectives, the step that minimises them, and resumable runs and sweeps."""
