"""Inference of plain, immutable descriptions of a table from a sample of its rows."""
