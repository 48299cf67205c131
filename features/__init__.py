"""Data only: the words that are counted and the features that Underwood's method selects."""
