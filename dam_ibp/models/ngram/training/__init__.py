"""Training the n-gram model on the worst edits of its texts."""
