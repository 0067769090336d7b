"""Read a directory of part files, as Spark writes them, as one table.

Line numbers continue from one part to the next. A subdirectory `site=a` adds the column `site`,
and the last column is `file`.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from bayesnorm.data.dataset import ExcludedRange, ProcessStatus
from bayesnorm.errors import LineError, NoDataError, Refusal, format_names, format_option
from bayesnorm.reading import arrow
from bayesnorm.reading.formats.detect import open_file
from bayesnorm.reading.formats.text_batches import TextTask
from bayesnorm.reading.names import find_matching_indices
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.table import (
    SAMPLE_ROW_COUNT,
    Column,
    Projection,
    ReadTask,
    RecordBatch,
    Schema,
    TableReader,
    TemporaryDiskError,
)
from bayesnorm.reading.text.blocks import BLOCK_LINE_COUNT, MAX_BLOCK_SIZE

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These table formats keep overwritten files, and list the current ones in their metadata.
_TABLE_FORMAT_MARKERS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*"}


@dataclass(frozen=True)
class _Part:
    """A file's path relative to the directory, and its partition values by key."""

    name: str
    partition: Mapping[str, str]


@dataclass(frozen=True)
class _Segment:
    """One task of a part.

    Attributes
    ----------
    line_offset
        The number of lines in earlier parts.
    column_indices
        The index in the part of each of the table's stored columns.
    excluded_ranges
        From the part's schema, in its first segment.
    """

    part: _Part
    task: ReadTask
    line_offset: int
    column_indices: Sequence[int]
    excluded_ranges: Sequence[ExcludedRange]


@dataclass(frozen=True)
class _DirectoryTask:
    """One segment, or several of text with one layout, which are parsed together."""

    segments: Sequence[_Segment]
    columns: Sequence[Column]

    @property
    def lines(self) -> range:
        first, last = self.segments[0], self.segments[-1]
        start = first.line_offset + first.task.lines.start
        return range(start, last.line_offset + last.task.lines.stop)

    def read_batch(self, projection: Projection) -> RecordBatch:
        indices = dict(enumerate(self.segments[0].column_indices))
        task, offset = self._merge_segments()
        stored = Projection(
            numeric={indices[i]: mark for i, mark in projection.numeric.items() if i in indices},
            text=[indices[i] for i in projection.text if i in indices],
            optional=[indices[i] for i in projection.optional if i in indices],
            filters=[(indices[i], test) for i, test in projection.filters if i in indices],
        )
        try:
            batch = task.read_batch(stored)
        except LineError as error:
            raise LineError(offset + error.line, error.problem) from None
        lines = batch.lines + offset
        cells = {i: batch.cells[indices[i]] for i in projection.indices if i in indices}
        for index in set(projection.indices) - indices.keys():
            key = str(self.columns[index].name)
            # The only added column that is not a partition key is that of the file names.
            parts = [segment.part for segment in self.segments]
            labels = arrow.from_strings([part.partition.get(key, part.name) for part in parts])
            offsets = [segment.line_offset for segment in self.segments]
            cells[index] = arrow.take_rows(labels, np.searchsorted(offsets, lines) - 1)
        excluded = _shift_ranges(batch.excluded_ranges, offset)
        for segment in self.segments:
            excluded += _shift_ranges(segment.excluded_ranges, segment.line_offset)
        parsed = frozenset(i for i in projection.numeric if indices.get(i) in batch.parsed)
        return RecordBatch(cells, lines, excluded, parsed)

    def _merge_segments(self) -> tuple[ReadTask, int]:
        """Return one task, and the offset of its line numbers."""
        first = self.segments[0]
        if not isinstance(first.task, TextTask):
            return first.task, first.line_offset
        blocks, excluded = [], []
        for segment in self.segments:
            assert isinstance(segment.task, TextTask)
            [block], offset = segment.task.blocks, segment.line_offset
            blocks.append(replace(block, first_line=block.first_line + offset))
            excluded += _shift_ranges(segment.task.excluded_ranges, offset)
        return replace(first.task, blocks=blocks, excluded_ranges=excluded), 0


@dataclass(frozen=True)
class _DirectoryReader(TableReader):
    schema: Schema
    directory: str
    parts: Sequence[_Part]
    first_part: TableReader
    options: ReadOptions

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        pending: list[_Segment] = []
        layout, load = None, 0.0
        for segment in self._iter_segments(required, optional):
            task = segment.task
            # The fraction of a block that the segment fills. Only text segments are merged.
            task_layout, task_load = None, 1.0
            if isinstance(task, TextTask):
                task_layout = task.layout
                size_load = len(task.blocks[0].data) / MAX_BLOCK_SIZE
                task_load = max(size_load, len(task.lines) / BLOCK_LINE_COUNT)
            if pending and (load + task_load > 1 or task_layout is not layout):
                yield _DirectoryTask(pending, self.schema.columns)
                pending, load = [], 0.0
            pending.append(segment)
            layout = task_layout
            load += task_load
        if pending:
            yield _DirectoryTask(pending, self.schema.columns)

    def _iter_segments(
        self, required: Sequence[int], optional: Sequence[int]
    ) -> Iterator[_Segment]:
        offset = 0
        for part in self.parts:
            with _open_part(self.directory, part, self.options, self.first_part) as reader:
                if reader is None:
                    continue
                indices = _match_columns(self.first_part.schema, reader.schema)
                stored = [
                    [indices[index] for index in group if index < len(indices)]
                    for group in (required, optional)
                ]
                excluded = reader.schema.excluded_ranges
                last_line = max((item.last_line for item in excluded), default=0)
                for task in reader.iter_tasks(*stored):
                    yield _Segment(part, task, offset, indices, excluded)
                    excluded = ()
                    notes = task.excluded_ranges if isinstance(task, TextTask) else ()
                    last_line = max(last_line, task.lines.stop - 1, *(n.last_line for n in notes))
                offset += last_line

    def format_location(self, line: int) -> str:
        """Find the part by reading the directory again, which only an error message needs."""
        for segment in self._iter_segments([0], ()):
            if line < segment.line_offset + segment.task.lines.stop:
                return f"{segment.part.name}, line {line - segment.line_offset}"
        return f"line {line}"


def open_directory(directory: str, options: ReadOptions) -> TableReader:
    """Infer the schema from the first part that has rows."""
    _refuse_table_formats(Path(directory).resolve())
    parts = _list_parts(directory)
    for index, part in enumerate(parts):
        with _open_part(directory, part, options) as first_part:
            if first_part is None or next(first_part.iter_tasks([0], ()), None) is None:
                continue
        schema = _create_schema(first_part.schema, parts[index:])
        if schema.default_column is not None:
            schema = replace(schema, process_status=_merge_statuses(directory, parts, options))
        return _DirectoryReader(schema, directory, parts[index:], first_part, options)
    raise NoDataError("the directory holds no part file with rows.")


def _create_schema(schema: Schema, parts: Sequence[_Part]) -> Schema:
    """Add the partition keys as columns, unless the files store them too, as polars does.

    Then add the file names, as `file` or, if a column has that name, as `_file`.
    """
    columns = list(schema.columns)
    stored_names = {column.name for column in columns}
    for key in (key for key in parts[0].partition if key not in stored_names):
        values = list(dict.fromkeys(part.partition.get(key, "") for part in parts))
        columns.append(Column(key, values[:SAMPLE_ROW_COUNT], stated_kind=CellKind.WORD))
    for part in parts:
        if part.partition.keys() != parts[0].partition.keys():
            raise Refusal(f"{part.name} has other partition keys than {parts[0].name}. Remove one.")
    name = "_file" if find_matching_indices([column.name for column in columns], "file") else "file"
    file_column = Column(name, [parts[0].name], stated_kind=CellKind.WORD)
    return replace(
        schema,
        columns=[*columns, file_column],
        file_column=len(columns),
        excluded_ranges=(),
        is_one_process=False,
    )


def _merge_statuses(directory: str, parts: Sequence[_Part], options: ReadOptions) -> ProcessStatus:
    statuses = []
    for part in parts:
        with _open_part(directory, part, options) as reader:
            statuses.append(reader.schema.process_status if reader else ProcessStatus())
    return ProcessStatus(
        failed=tuple(name for status in statuses for name in status.failed),
        exit_codes=frozenset(code for status in statuses for code in status.exit_codes),
        unfinished=tuple(name for status in statuses for name in status.unfinished),
        has_closing_line=any(status.has_closing_line for status in statuses),
        skipped=frozenset(name for status in statuses for name in status.skipped),
    )


@contextmanager
def _open_part(
    directory: str, part: _Part, options: ReadOptions, first_part: TableReader | None = None
) -> Iterator[TableReader | None]:
    """Open a part, and prefix its name to any error. Give None for a part without data."""
    path = os.path.join(directory, part.name)
    try:
        with ExitStack() as stack:
            reader = None
            with suppress(NoDataError):
                reader = stack.enter_context(open_file(path, options, True, first_part))
            yield reader
    except TemporaryDiskError:
        raise
    except Refusal as error:
        raise Refusal(f"{part.name}: {error}") from None


def _refuse_table_formats(directory: Path) -> None:
    """Refuse a Delta or Iceberg table, and its data or partition subdirectories."""
    stats = format_option("stats", True)
    for root in (directory, *directory.parents):
        for name, pattern in _TABLE_FORMAT_MARKERS.items():
            if any(root.glob(pattern)):
                raise Refusal(
                    f"this {name} table may hold overwritten files, which would be counted. Query "
                    f"it with SQL, and give the exported rows or, with {stats}, their n, mean "
                    "and sd."
                )
        if "=" not in root.name and root.name != "data":
            break


def _list_parts(directory: str) -> list[_Part]:
    """List the files in order. Names that start with _ or . are markers and checksums."""

    def raise_error(error: OSError) -> None:
        raise Refusal(f"cannot be read: {error.strerror}.")

    parts = []
    for path, subdirectories, files in os.walk(directory, onerror=raise_error):
        subdirectories[:] = sorted(name for name in subdirectories if name[0] not in "_.")
        if others := [name for name in subdirectories if "=" not in name]:
            problem = f"it holds subdirectories that are not partitions ({format_names(others)})."
            raise Refusal(f"{problem} Name a directory of parts, or a file.")
        levels = Path(path).relative_to(directory).parts
        pairs = (map(unquote, level.split("=", 1)) for level in levels)
        partition = {key: "" if value == _NULL_PARTITION else value for key, value in pairs}
        names = [name for name in sorted(files) if name[0] not in "_."]
        parts += [_Part("/".join([*levels, name]), partition) for name in names]
    suffixes = [os.path.splitext(part.name.removesuffix(".gz"))[1] for part in parts]
    if len(counts := Counter(suffixes)) > 1:
        rarest = counts.most_common()[-1][0]
        odd = (part.name for part, suffix in zip(parts, suffixes, strict=True) if suffix == rarest)
        raise Refusal(f"its files are not all of one type. Move {format_names(odd)} out.")
    return parts


def _match_columns(first: Schema, schema: Schema) -> Sequence[int]:
    """Return the index in a part of each of the first part's columns."""
    expected, names = ([column.name for column in item.columns] for item in (first, schema))
    indices: Sequence[int] = range(len(names))
    if names != expected:
        if None in names or len(set(names)) < len(names) or Counter(names) != Counter(expected):
            actual_list, expected_list = (
                format_names(filter(None, item)) or f"{len(item)} without names"
                for item in (names, expected)
            )
            raise Refusal(
                f"it has the columns {actual_list}, but the first part has "
                f"{expected_list}. Remove one."
            )
        indices = list(map(names.index, expected))
    if [schema.columns[i].unit for i in indices] != [column.unit for column in first.columns]:
        raise Refusal("it states other units than the first part. Convert one of them.")
    return indices


def _shift_ranges(ranges: Sequence[ExcludedRange], offset: int) -> list[ExcludedRange]:
    return [
        ExcludedRange(item.first_line + offset, item.last_line + offset, item.reason)
        for item in ranges
    ]
