"""Checks for input that parses but must not be counted as it stands."""
