"""Read JSON Lines, and JSON lists of numbers or of records."""

import json
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from bayesnorm.errors import LineError, NoDataError
from bayesnorm.reading import arrow
from bayesnorm.reading.formats.columnar import infer_text_kind
from bayesnorm.reading.formats.records import RecordReader, RecordTask, convert_value, wrap_floats
from bayesnorm.reading.inference.columns import list_tested_columns
from bayesnorm.reading.inference.dialect import MAX_COLUMNS
from bayesnorm.reading.names import find_matching_indices
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import Cell
from bayesnorm.reading.table import (
    LEADING_ROW_COUNT,
    SAMPLE_ROW_COUNT,
    Cells,
    Column,
    Projection,
    ReadTask,
    RecordBatch,
    Schema,
    TableReader,
    guard_temporary_disk,
)
from bayesnorm.reading.text.blocks import LineBlock

Record = dict[str, Any]

_MAX_SPOOL_MEMORY = 16 << 20


def open_json_list(items: list[Any]) -> TableReader:
    """Read a list. If its first item is a list of strings, that is the header."""
    if len(items) > 1 and isinstance(items[0], list) and set(map(type, items[0])) == {str}:
        header, *rows = items
        items = [
            dict(zip(header, row, strict=False)) if isinstance(row, list) else row for row in rows
        ]
    records = list(map(_flatten_item, items))
    schema = _infer_schema(records)
    keys = [column.name or "" for column in schema.columns]
    return RecordReader(schema, records, keys, np.arange(1, len(records) + 1), "item")


def open_json_lines(blocks: Iterator[LineBlock], options: ReadOptions) -> TableReader:
    """Read JSON Lines. The columns are the fields that occur in the leading rows.

    The search continues until each field that `options` names is found, and under `all_columns`
    to the end. The searched blocks are spooled, since a pipe is read only once.
    """
    head = next(blocks)
    schema = _infer_schema(list(_parse_lines(head).values()))
    references = [*options.column_references, *list_tested_columns(options)]
    spool = _BlockSpool()
    block: LineBlock | None = head
    while block and (
        options.all_columns
        or block.next_line <= LEADING_ROW_COUNT
        or not _has_fields(schema, references)
    ):
        if block := next(blocks, None):
            spool.add(block)
            schema = _add_new_fields(schema, block)
    return _LinesReader(schema, chain([head], spool.iter_blocks(), blocks))


class _BlockSpool:
    """A queue of blocks, which moves to a temporary file above `_MAX_SPOOL_MEMORY` bytes."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY)  # noqa: SIM115
        self._entries: list[tuple[int, LineBlock]] = []
        weakref.finalize(self, self._file.close)

    def add(self, block: LineBlock) -> None:
        with guard_temporary_disk():
            self._file.write(block.data)
        self._entries.append((len(block.data), replace(block, data=b"")))

    def iter_blocks(self) -> Iterator[LineBlock]:
        with self._file as file:
            file.seek(0)
            for size, block in self._entries:
                yield replace(block, data=file.read(size))


def _has_fields(schema: Schema, references: Sequence[str]) -> bool:
    names = [column.name for column in schema.columns]
    return all(name.isdecimal() or find_matching_indices(names, name) for name in references)


def _add_new_fields(schema: Schema, block: LineBlock) -> Schema:
    """Append the fields that first occur in `block`. Arrow rules them out faster than Python."""
    known = {column.name for column in schema.columns}
    table = _read_with_arrow(block)
    while table is not None and any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    if table is not None and known.issuperset(table.column_names):
        return schema
    columns = _infer_schema(list(_parse_lines(block).values())).columns
    columns = [*schema.columns, *(column for column in columns if column.name not in known)]
    _require_field_count(len(columns))
    return replace(schema, columns=columns)


def _read_with_arrow(block: LineBlock, fields: pa.Schema | None = None) -> pa.Table | None:
    """Read `fields`, or else all fields. Return None if a field's type varies."""
    from pyarrow import json as arrow_json

    try:
        return arrow_json.read_json(
            pa.BufferReader(block.data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            arrow_json.ParseOptions(
                fields, unexpected_field_behavior="infer" if fields is None else "ignore"
            ),
        )
    except pa.ArrowException:
        return None


@dataclass(frozen=True)
class _LinesReader(TableReader):
    schema: Schema
    blocks: Iterator[LineBlock]

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        return (_LinesTask(block, self.schema.columns) for block in self.blocks)


@dataclass(frozen=True)
class _LinesTask:
    block: LineBlock
    columns: Sequence[Column]

    @property
    def lines(self) -> range:
        return range(self.block.first_line, self.block.next_line)

    def read_batch(self, projection: Projection) -> RecordBatch:
        if batch := self._read_clean(projection.indices):
            return batch
        records = _parse_lines(self.block)
        keys = [column.name or "" for column in self.columns]
        task = RecordTask(
            list(records.values()), keys, np.array(list(records), dtype=np.int64), errors={}
        )
        return task.read_batch(projection)

    def _read_clean(self, indices: Sequence[int]) -> RecordBatch | None:
        """Read with Arrow, if each line is a flat record with the types of the sample."""
        columns = [self.columns[index] for index in indices]
        if any(not column.name or "." in column.name for column in columns):
            return None
        types = {
            column.name: pa.string() if column.stated_kind else pa.float64() for column in columns
        }
        table = _read_with_arrow(self.block, pa.schema(types))
        if table is None or table.num_rows != self.block.line_count:
            return None
        cells: dict[int, Cells] = {}
        for index, column in zip(indices, table.columns, strict=True):
            cells[index] = array = column.chunk(0)
            if array.type == pa.float64():
                values = arrow.to_floats(array)
                if (np.abs(values) >= 2**53).any():
                    return None
                cells[index] = wrap_floats(values)
        return RecordBatch(cells, np.arange(self.block.first_line, self.block.next_line))


def _parse_lines(block: LineBlock) -> dict[int, Record]:
    records = {}
    for line, text in enumerate(block.data.split(b"\n"), block.first_line):
        if text.strip():
            try:
                records[line] = _flatten_item(json.loads(text))
            except (ValueError, RecursionError):
                problem = "this is not one complete JSON record. Correct or remove it."
                raise LineError(line, problem) from None
    return records


def _flatten_item(item: Any, prefix: str = "") -> Record:
    """Name nested fields `outer.inner`, and the items of a top-level list by their positions."""
    if isinstance(item, list):
        item = {str(position): value for position, value in enumerate(item, 1)}
    if not isinstance(item, dict):
        return {"": item}
    if not prefix and dict not in map(type, item.values()):
        return item
    record: Record = {}
    for name, value in item.items():
        if isinstance(value, dict):
            record |= _flatten_item(value, f"{prefix}{name}.")
        else:
            record[prefix + name] = value
    return record


def _infer_schema(records: Sequence[Record]) -> Schema:
    """Sample the first values of each field that are not null."""
    samples: dict[str, list[Cell]] = {name: [] for name in chain.from_iterable(records)}
    _require_field_count(len(samples))
    for record in records:
        for name, value in record.items():
            if value is not None and len(samples[name]) < SAMPLE_ROW_COUNT:
                samples[name].append(convert_value(value))
    columns = []
    for name, sample in samples.items():
        # Integers from 2⁵³ are text in the sample, but they are not stored as text.
        values = (record[name] for record in records if record.get(name) is not None)
        is_text = sample and float not in map(type, sample) and type(next(values)) is not int
        columns.append(
            Column(name or None, sample, None, infer_text_kind(sample) if is_text else None)
        )
    return Schema(columns, "JSON", frozenset({"encoding"}))


def _require_field_count(count: int) -> None:
    if not 0 < count <= MAX_COLUMNS:
        raise NoDataError(f"the JSON must hold numbers, or records of 1 to {MAX_COLUMNS:,} fields.")
