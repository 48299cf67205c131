"""Self-contained HTML reports on maps and models."""
