"""Another model, with its confidence capped by a small network that is monotone under deletion."""
