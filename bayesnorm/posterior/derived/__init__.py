"""Quantities that are computed from one posterior or from two."""
