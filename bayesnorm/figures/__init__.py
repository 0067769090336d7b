"""Figures: `catalog` builds a result's `Chart`, which holds only numbers, and `render` draws it."""
