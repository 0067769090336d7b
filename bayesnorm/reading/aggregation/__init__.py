"""Reduction of parsed batches to mergeable statistics, groups and pairs."""
