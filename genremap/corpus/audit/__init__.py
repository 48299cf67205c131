"""Sampling a corpus's pages, and measuring its precision from the checked sample."""
