"""Classifying and counting volumes: a few in memory, or many in a run."""
