"""Selecting the volumes of a corpus, and estimating its precision."""
