"""Feature extraction: convert page text to word counts and structural counts."""
