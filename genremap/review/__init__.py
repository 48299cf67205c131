"""The browser interface for correcting maps and auditing corpora."""
