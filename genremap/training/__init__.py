"""Training and evaluating the page and line models."""
