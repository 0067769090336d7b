"""Vectorised arrays, double floats, roots and quadrature, independent of any statistical model."""
