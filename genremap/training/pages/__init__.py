"""Training page models from labelled volumes."""
