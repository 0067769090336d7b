"""Open a source of any kind as a `TableReader`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.table import TableReader


@contextmanager
def open_table(source: Any, options: ReadOptions) -> Iterator[TableReader]:
    """Open a file, a directory, `-` for standard input, or data in memory.

    Each kind's modules are imported on demand, to keep start-up short.
    """
    if not isinstance(source, str):
        from bayesnorm.reading.formats.in_memory import open_in_memory

        yield open_in_memory(source)
    elif source != "-" and os.path.isdir(source):
        from bayesnorm.reading.formats.directory import open_directory

        yield open_directory(source, options)
    else:
        from bayesnorm.reading.formats.detect import open_file

        with open_file(source, options) as reader:
            yield reader
