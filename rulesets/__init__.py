"""Data only: the word lists behind the extractor. README.md gives their origins."""
