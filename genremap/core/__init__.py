"""Shared types, errors and generic helpers that depend on no other genremap package."""
