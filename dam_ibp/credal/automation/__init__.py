"""Which predictions may be acted on without a person, and what is promised about them."""
