"""Build a corpus of one genre from maps."""
