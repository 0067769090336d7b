"""Read rows of Python values, for formats whose libraries return one value at a time."""

import datetime
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from bayesnorm.errors import LineError
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.parsing.cells import Cell
from bayesnorm.reading.table import Mixed, Projection, ReadTask, RecordBatch, Schema, TableReader

_BATCH_ROW_COUNT = 1 << 16


class FormattedNumber(float):
    """A sheet's number, with the `literal` text that its format adds: 7.1 and "%" for 0.071."""

    literal: str
    unit: str  # the literal if it is a unit, and otherwise ""


def convert_value(value: object) -> Cell:
    """Convert a Python value to a cell. Decimals and integers from 2⁵³ become exact text."""
    if isinstance(value, np.timedelta64):  # It is also an Integral, which would lose the unit.
        return "" if np.isnat(value) else f"{value / np.timedelta64(1, 's'):.15e} s"
    if isinstance(value, datetime.time):
        moment = datetime.datetime.combine(datetime.date.min, value.replace(tzinfo=None))
        return moment - datetime.datetime.min
    if isinstance(value, str | datetime.timedelta):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    is_long_integer = isinstance(value, numbers.Integral) and abs(int(value)) >= 2**53
    if isinstance(value, numbers.Real) and not is_long_integer:
        return "" if math.isnan(value) else float(value)
    return "" if value is None else str(value)


def wrap_floats(values: Floats) -> Mixed:
    """Wrap a column that holds only numbers."""
    return Mixed(values, arrow.split_bytes(b"", np.zeros(len(values), dtype=int)))


def convert_values(values: Sequence[object]) -> Mixed:
    """Convert a column of Python values. Durations become seconds."""
    if set(map(type, values)) == {float}:
        return wrap_floats(np.array(values))
    floats = np.full(len(values), np.nan)
    texts, units = [""] * len(values), [""] * len(values)
    for index, value in enumerate(values):
        cell = value if type(value) in (str, float) else convert_value(value)
        if isinstance(cell, str):
            texts[index] = cell
        elif isinstance(cell, datetime.timedelta):
            floats[index], units[index] = cell.total_seconds(), "s"
        else:
            floats[index] = cell
            if isinstance(value, FormattedNumber):
                units[index] = value.unit
    return Mixed(
        floats, arrow.from_strings(texts), arrow.from_strings(units) if any(units) else None
    )


@array_dataclass
class RecordTask:
    """Rows in memory. Each is a list or a dict, and `keys` has each column's index or key.

    `errors` has, by index, why a column cannot be read as numbers. It can still hold labels.
    """

    rows: Sequence[Any]
    keys: Sequence[int | str]
    row_lines: Ints
    errors: Mapping[int, LineError]

    @property
    def lines(self) -> range:
        return range(self.row_lines[0], self.row_lines[-1] + 1)

    def read_batch(self, projection: Projection) -> RecordBatch:
        if indices := self.errors.keys() & projection.numeric.keys():
            raise self.errors[min(indices)]
        cells = {}
        for index in projection.indices:
            key = self.keys[index]
            values = [row.get(key) if isinstance(key, str) else row[key] for row in self.rows]
            cells[index] = convert_values(values)
        return RecordBatch(cells, self.row_lines)


@array_dataclass
class RecordReader(TableReader):
    """A table that is entirely in memory. `row_noun` is what a message calls a row."""

    schema: Schema
    rows: Sequence[Any]
    keys: Sequence[int | str]
    row_lines: Ints
    row_noun: str = "line"
    errors: Mapping[int, LineError] = field(default_factory=dict)  # as in `RecordTask`

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        for start in range(0, len(self.rows), _BATCH_ROW_COUNT):
            rows = slice(start, start + _BATCH_ROW_COUNT)
            yield RecordTask(self.rows[rows], self.keys, self.row_lines[rows], self.errors)

    def format_location(self, line: int) -> str:
        return f"{self.row_noun} {line}"
