"""A `TableReader` for each input format."""
