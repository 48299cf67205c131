"""Parsing, storage, discovery and merging of genre labels."""
