"""Splitting of text into blocks, records and cells, for `inference` and `formats`."""
