"""The reader: from files and in-memory data to a `Dataset`.

`pipeline` is the entry point. A `table.TableReader` from `formats` yields record batches, which
flow one way through `parsing`, `validation` and `aggregation`, as `inference` has planned.
"""
