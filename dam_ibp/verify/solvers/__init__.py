"""The ways to decide one `Search`: by bounds, by listing, or by looking for a witness."""
