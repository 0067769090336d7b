"""Conversion of cells to numbers, labels and filter masks."""
