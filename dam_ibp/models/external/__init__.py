"""Other people's models, which can only be asked about texts."""
