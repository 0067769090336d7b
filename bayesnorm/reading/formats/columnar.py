"""Read Arrow's typed columns, for Parquet and for data in memory."""

import uuid
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from bayesnorm.errors import Refusal, quote_text
from bayesnorm.numerics.arrays import array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.parsing.cells import (
    BLANK_KINDS,
    Cell,
    CellKind,
    infer_column_kind,
    parse_cell,
)
from bayesnorm.reading.table import Column, Projection, RecordBatch

BATCH_ROW_COUNT = 1 << 17
TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "ps": 1e12, "fs": 1e15, "as": 1e18}

# Inference needs no sample of a float column, so a very wide table omits most of them.
_MAX_SAMPLED_FLOAT_COLUMNS = 256


@array_dataclass
class ArrowTask:
    """Rows of typed columns. A column that is absent from `arrays` is null."""

    arrays: Mapping[int, pa.Array]
    columns: Sequence[Column]
    lines: range

    def read_batch(self, projection: Projection) -> RecordBatch:
        cells = {}
        for index in projection.indices:
            array = self.arrays.get(index)
            if array is not None and not (index in projection.keys and _is_encoded_text(array)):
                array = _convert_array(array)
            if array is None and (index in projection.numeric or index in projection.text):
                name = quote_text(self.columns[index].name or str(index + 1))
                raise Refusal(
                    f"the column {name} holds neither numbers nor labels. Choose another."
                )
            cells[index] = pa.nulls(len(self.lines), pa.string()) if array is None else array
        return RecordBatch(cells, np.arange(self.lines.start, self.lines.stop))


def needs_sample(index: int, data_type: pa.DataType) -> bool:
    """Return whether inference uses the first values of a column."""
    data_type = _get_value_type(data_type)
    if pa.types.is_floating(data_type):
        return index < _MAX_SAMPLED_FLOAT_COLUMNS
    return _is_numeric(data_type) or _is_text(data_type) or pa.types.is_boolean(data_type)


def create_column(name: str | None, data_type: pa.DataType, head: pa.Array | None) -> Column:
    """Describe a typed column, given its first values if `needs_sample`."""
    data_type = _get_value_type(data_type)
    array = None if head is None else _convert_array(head)
    sample: list[Cell] = []
    if _is_numeric(data_type):
        if array is not None:
            sample = [value if value == value else "" for value in arrow.to_floats(array).tolist()]
        unit = "s" if pa.types.is_duration(data_type) else None
        return Column(name, sample, unit, CellKind.NUMBER)
    if array is not None:
        sample = [text or "" for text in array.to_pylist()]
        return Column(name, sample, stated_kind=infer_text_kind(sample))
    return Column(
        name, stated_kind=CellKind.DATE if pa.types.is_temporal(data_type) else CellKind.WORD
    )


def infer_text_kind(sample: Sequence[Cell]) -> CellKind:
    """Infer the kind of a string column in a typed format.

    Digits that are stored as text are usually codes, so they are read as values only on request.
    """
    cells = [cell for cell in map(parse_cell, sample) if cell.kind not in BLANK_KINDS]
    kind = infer_column_kind(cells)
    return CellKind.MALFORMED if kind is CellKind.NUMBER else kind


def _get_value_type(data_type: pa.DataType) -> pa.DataType:
    return data_type.value_type if pa.types.is_dictionary(data_type) else data_type


def _is_numeric(data_type: pa.DataType) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration
    return any(test(data_type) for test in tests)


def _is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def _is_encoded_text(array: pa.Array) -> bool:
    is_encoded = pa.types.is_dictionary(array.type) and not array.null_count
    return is_encoded and _is_text(array.type.value_type)


def _convert_array(array: pa.Array) -> pa.Array | None:
    """Return numbers as stored, durations as seconds and other scalars as text, or else None."""
    if pa.types.is_dictionary(array.type):
        dictionary = _convert_array(array.dictionary)
        return None if dictionary is None else dictionary.take(array.indices)
    if pa.types.is_duration(array.type):
        ticks = arrow.to_floats(array.cast(pa.int64()))
        return arrow.from_floats(ticks / TICKS_PER_SECOND[array.type.unit])
    if _is_numeric(array.type):
        return array
    if isinstance(array.type, pa.UuidType) or array.type == pa.binary(16):
        encoded = getattr(array, "storage", array).dictionary_encode()
        labels = [str(uuid.UUID(bytes=value)) for value in encoded.dictionary.to_pylist()]
        return arrow.from_strings(labels).take(encoded.indices)
    try:
        return array.cast(pa.string())
    except pa.ArrowException:
        return None
