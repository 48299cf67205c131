"""Synthesis of printed and scanned pages, with line labels, from marked-up books."""
