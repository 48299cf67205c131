"""Execution of one task over many volumes."""
