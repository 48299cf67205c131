"""Extracting a corpus's pages from their sources, and writing its text and term matrix."""
