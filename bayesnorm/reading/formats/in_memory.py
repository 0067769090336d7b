"""Read a sequence, an array, a Series, a frame or an Arrow stream. Rows are numbered from 1."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import Any
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from bayesnorm.errors import NoDataError, Refusal
from bayesnorm.numerics.arrays import array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.formats.columnar import (
    BATCH_ROW_COUNT,
    TICKS_PER_SECOND,
    ArrowTask,
    create_column,
    needs_sample,
)
from bayesnorm.reading.formats.records import convert_value
from bayesnorm.reading.parsing.cells import CellKind, format_cell
from bayesnorm.reading.table import SAMPLE_ROW_COUNT, ReadTask, Schema, TableReader

# After a refusal, a second call would silently read only the rest of such a stream.
_OPENED_STREAMS = WeakSet[pa.RecordBatchReader]()


@array_dataclass
class _MemoryReader(TableReader):
    """Each of `parts` has the columns of consecutive rows. Only a stream has several."""

    schema: Schema
    parts: Iterable[Sequence[pa.ChunkedArray]]

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        first_line = 1
        for part in self.parts:
            lines = range(first_line, first_line + len(part[0]))
            for start in range(0, len(lines), BATCH_ROW_COUNT):
                stop = start + BATCH_ROW_COUNT
                arrays = {i: _copy_rows(part[i], start, stop) for i in {*required, *optional}}
                yield ArrowTask(arrays, self.schema.columns, lines[start:stop])
            first_line = lines.stop

    def format_location(self, line: int) -> str:
        return f"row {line}"


def open_in_memory(data: Any) -> TableReader:
    """Wrap the caller's data, or refuse a type that is not a table or a column."""
    # Frames and columns also export streams, but have their own conversions and stay in memory.
    is_resident = isinstance(data, pa.Table | pa.RecordBatch) or hasattr(type(data), "to_numpy")
    if is_resident or not hasattr(data, "__arrow_c_stream__"):
        return _open_columns(data)
    if isinstance(data, pa.RecordBatchReader):
        if data in _OPENED_STREAMS:
            raise Refusal("this stream was already read. Create it again, or give its query.")
        _OPENED_STREAMS.add(data)
    try:
        tables = _read_stream(pa.RecordBatchReader.from_stream(data))
    except pa.ArrowInvalid:  # a stream of bare values, not of records
        return _open_columns(pa.chunked_array(data))
    head = _open_columns(next(tables))
    parts = chain(head.parts, (table.columns for table in tables))
    # With `is_in_memory`, the scan would keep every batch for the figures.
    return _MemoryReader(replace(head.schema, is_in_memory=False), parts)


def _read_stream(stream: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Yield tables of at least `BATCH_ROW_COUNT` rows, and then one of the remaining rows."""
    try:
        batches, row_count = [], 0
        for batch in stream:
            batches.append(batch)
            row_count += len(batch)
            if row_count >= BATCH_ROW_COUNT:
                yield pa.Table.from_batches(batches)
                batches, row_count = [], 0
        yield pa.Table.from_batches(batches, stream.schema)
    except (pa.ArrowException, OSError) as error:
        raise Refusal(f"the stream cannot be read: {error}") from error


def _open_columns(data: Any) -> _MemoryReader:
    is_data_array = hasattr(data, "dims") and hasattr(data, "to_series") and data.ndim > 0
    try:
        named_values = _split_data_array(data) if is_data_array else _split_columns(data)
        converted = [_convert_column(values) for _, values in named_values]
    except Refusal:
        raise
    except (TypeError, ValueError, LookupError, NotImplementedError) as error:
        raise _create_type_error(data) from error
    if not converted:
        raise NoDataError("there are no columns.")
    if len({len(array) for array, _ in converted}) > 1:
        raise Refusal("the columns differ in length. Fill the short ones with None.")
    columns = []
    for index, ((name, _), (array, unit)) in enumerate(zip(named_values, converted, strict=True)):
        head = _copy_rows(array, 0, SAMPLE_ROW_COUNT) if needs_sample(index, array.type) else None
        column = create_column(None if name is None else str(name), array.type, head)
        if is_data_array and index > 0:
            column = replace(column, stated_kind=CellKind.WORD)  # Coordinates are labels.
        elif is_data_array:
            unit = unit or str(data.attrs.get("units", ""))
        columns.append(replace(column, unit=unit) if unit else column)
    may_hold_summary_rows = len(columns) > 1 and not is_data_array
    schema = Schema(
        columns, "data in memory", may_hold_summary_rows=may_hold_summary_rows, is_in_memory=True
    )
    return _MemoryReader(schema, [[array for array, _ in converted]])


def _copy_rows(array: pa.ChunkedArray, start: int, stop: int) -> pa.Array:
    """Copy some rows, so that no result shares memory that the caller may change."""
    chunks = array[start:stop].chunks
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0, array.type)


def _create_type_error(data: object) -> Refusal:
    return Refusal(
        f"{type(data).__name__} is not a column of values. Give a sequence, a one-dimensional "
        "array, a Series, a data frame or a path."
    )


def _split_data_array(data: Any) -> list[tuple[Any, Any]]:
    """Flatten an xarray DataArray to its values and its coordinates."""
    coordinates = [
        (name, coordinate.broadcast_like(data).transpose(*data.dims).values.ravel())
        for name, coordinate in data.coords.items()
    ]
    return [(data.name, data.values.ravel()), *coordinates]


def _split_columns(data: Any) -> list[tuple[Any, Any]]:
    """Return each column's name and values."""
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # a polars LazyFrame
        data = data.collect()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(zip(data.column_names, data.columns, strict=True))
    if isinstance(data, Mapping):
        return list(data.items())
    if hasattr(data, "columns") and hasattr(data, "items"):  # pandas
        levels = [name for name in data.index.names if name and name not in data.columns]
        return [*data.items(), *((name, data.index.get_level_values(name)) for name in levels)]
    names = data.dtype.names if isinstance(data, np.ndarray) else getattr(data, "columns", None)
    if names is not None:
        return [(name, data[name]) for name in names]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [(None, column) for column in data.T]
    data = list(data) if isinstance(data, Iterator) else data
    first = next(iter(data), None) if _is_column(data) else None
    if isinstance(first, list | tuple | dict) or getattr(first, "ndim", 0) > 0:
        raise Refusal(
            f"this {type(data).__name__} holds sets of values, not values. Give one set, a dict "
            "of columns or a data frame."
        )
    return [(getattr(data, "name", None) or None, data)]


def _is_column(values: object) -> bool:
    is_iterable = isinstance(values, Iterable) and not isinstance(values, str | bytes | bytearray)
    return is_iterable and getattr(values, "ndim", 1) == 1


def _convert_column(values: Any) -> tuple[pa.ChunkedArray, str | None]:
    """Convert values to Arrow, and return their unit if the conversion implies one."""
    if not _is_column(values):
        raise _create_type_error(values)
    if isinstance(values, pa.Array):
        return pa.chunked_array([values]), None
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = [str(period) if period == period else None for period in values]
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind == "f":
        values = values.to_numpy() if hasattr(values, "to_numpy") else values  # pandas; no copy
    is_arrow = hasattr(values, "__arrow_c_stream__")
    if not is_arrow and not hasattr(values, "dtype"):
        values = _pack_timedeltas(list(values))
    if type(values) is np.ndarray and values.dtype == float:
        return pa.chunked_array([arrow.from_floats(values)]), None
    if isinstance(values, np.ndarray) and values.dtype.kind == "m":
        return pa.chunked_array([arrow.from_floats(_convert_to_seconds(values))]), "s"
    try:
        return pa.chunked_array(values if is_arrow else [pa.array(values, from_pandas=True)]), None
    except (pa.ArrowException, OverflowError):  # Values of several types are read as text.
        return pa.chunked_array([arrow.from_strings(list(map(_format_value, values)))]), None


def _pack_timedeltas(values: list[Any]) -> Any:
    """Pack numpy or pandas timedeltas in an array, since Arrow would truncate or reject them."""
    first = next((value for value in values if value is not None), None)
    if not isinstance(first, np.timedelta64) and not hasattr(first, "to_timedelta64"):
        return values
    items = [value.to_numpy() if hasattr(value, "to_numpy") else value for value in values]
    if all(isinstance(item, np.timedelta64 | timedelta | None) for item in items):
        return np.array(items, dtype="m8")
    return values


def _convert_to_seconds(values: Any) -> Any:
    """Convert timedelta64 values. Years and months have their mean Gregorian lengths."""
    unit, multiple = np.datetime_data(values.dtype)
    if unit == "generic":
        raise Refusal("timedelta64 without a unit cannot be read as seconds. Give it a unit.")
    ticks = np.ma.filled(values.astype(np.int64) * float(multiple), np.nan)
    ticks[np.isnat(values)] = np.nan
    if unit in TICKS_PER_SECOND:
        return ticks / TICKS_PER_SECOND[unit]
    return ticks * np.ones(1, f"m8[{unit}]").astype("m8[s]").astype(np.int64)


def _format_value(value: object) -> str:
    """Give a float an exponent, so that its point is never taken to separate thousands."""
    if isinstance(value, complex):
        return f"complex({value})"  # 2j alone would be read as 2 in the unit j.
    text = format_cell(cell := convert_value(value))
    return f"{text}e0" if isinstance(cell, float) and "." in text and "e" not in text else text
