"""Inferring the structure of text that has no usable page breaks, and laying it out as pages."""
