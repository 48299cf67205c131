"""Data only: the trained models that ship with genremap."""
