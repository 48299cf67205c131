"""PyTorch training code for the `context` recipe."""
