"""Univariate distributions, vectorised over groups."""
