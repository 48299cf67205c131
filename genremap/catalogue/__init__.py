"""Catalogue records and lists of ids."""
