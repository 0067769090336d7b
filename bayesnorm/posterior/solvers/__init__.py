"""Numerical methods that turn a model's likelihood into marginal posteriors."""
