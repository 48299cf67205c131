"""Fetching volumes by id. No other part of genremap contacts a library's servers."""
