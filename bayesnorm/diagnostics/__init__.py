"""Tests of model fit: posterior predictive checks, outliers and warnings."""
