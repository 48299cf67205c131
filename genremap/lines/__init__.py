"""Labelling each line of a page as running header, heading, prose, verse, drama or footnote."""
