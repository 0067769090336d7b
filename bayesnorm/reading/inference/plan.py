"""The plan for reading a table: its columns' roles and number formats."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from bayesnorm.errors import Refusal
from bayesnorm.numerics.arrays import Ints, Mask
from bayesnorm.reading import arrow
from bayesnorm.reading.inference.columns import (
    ColumnCondition,
    ColumnRoles,
    find_run_columns,
    infer_roles,
)
from bayesnorm.reading.inference.number_format import infer_number_format, needs_larger_sample
from bayesnorm.reading.inference.profiles import ColumnProfile
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, Cell, CellKind
from bayesnorm.reading.parsing.labels import format_cells, parse_labels
from bayesnorm.reading.parsing.numbers import NumberFormat
from bayesnorm.reading.table import (
    SAMPLE_ROW_COUNT,
    Cells,
    Mixed,
    Projection,
    ReadTask,
    Schema,
    TableReader,
)
from bayesnorm.units import parse_heading_units

# How far a sample is extended. The tasks that it covers stay in memory until they are read.
_MAX_LOOKAHEAD_ROWS = 250_000
_MAX_LOOKAHEAD_TASKS = 12


@dataclass(frozen=True)
class ReadPlan:
    """Everything that is inferred before the first row is counted.

    Attributes
    ----------
    formats
        By column index, for the columns that are parsed as numbers.
    """

    schema: Schema
    columns: Sequence[ColumnProfile]
    roles: ColumnRoles
    formats: dict[int, NumberFormat]
    options: ReadOptions

    @property
    def measurement_columns(self) -> Sequence[int]:
        """The value columns that have a unit: under `stats`, the mean and the sd."""
        return self.roles.values[1:] if self.options.stats else self.roles.values

    @property
    def is_stacked(self) -> bool:
        """Whether there are several value columns, each of which makes a group."""
        return len(self.roles.values) > 1 and not self.options.stats

    @property
    def checks_correlation(self) -> bool:
        """Whether its value columns are compared as independent, although no option says so."""
        return self.is_stacked and self.options.is_comparison and self.options.may_be_paired

    @property
    def samples_rows(self) -> bool:
        """Whether the leading and trailing rows are searched for rows that are not data."""
        if self.schema.is_in_memory and not any(
            isinstance(cell, str)
            for index in self.roles.labels
            for cell in self.columns[index].sample
        ):
            return False
        return self.schema.may_hold_summary_rows

    @property
    def id_columns(self) -> list[int]:
        """The columns that may identify the rows of a paired series."""
        if self.roles.pair_by is not None:
            return [self.roles.pair_by]
        labels = self.roles.labels if self.options.is_paired else ()
        return [index for index in labels if index not in self.roles.keys]

    @property
    def encoded_conditions(self) -> set[ColumnCondition]:
        """The conditions whose labels a wrongly guessed encoding would fail to match."""
        return {
            (index, condition)
            for index, condition in self.roles.conditions
            if self.schema.guessed_encoding and not condition.label.isascii()
        }

    def get_name(self, index: int) -> str | None:
        """Return a column's title, or None for the unnamed column of a one-column table."""
        column = self.columns[index]
        return column.title if self.columns[1 : self.schema.file_column] else column.name or None


def infer_plan(reader: TableReader, options: ReadOptions) -> tuple[ReadPlan, Iterator[ReadTask]]:
    """Return the plan, and all the reader's tasks, of which inference may have read the first."""
    schema = reader.schema
    if schema.has_summaries:
        if options.log or options.is_paired or options.column or options.all_columns:
            raise Refusal(
                "it holds only each benchmark's n, mean and sd, but the log scale, pairs and a "
                "choice of columns need the values. Run pytest with --benchmark-save-data."
            )
        options = replace(options, stats=True)
    columns = [
        ColumnProfile(
            index,
            column.name,
            column.sample,
            column.stated_kind,
            options.na,
            is_requested=options.all_columns,
        )
        for index, column in enumerate(schema.columns)
    ]
    tasks = None
    if not (options.column or options.stats) and any(column.is_unseen for column in columns):
        tasks = reader.iter_tasks(range(len(columns)), ())
        columns, tasks = _resample_columns(columns, tasks, lambda column: column.is_unseen, [])
    roles = infer_roles(schema, columns, options)
    if not (options.stats or options.se):
        roles = replace(roles, runs=find_run_columns(schema, columns, roles))
    if tasks is None:
        required = {*roles.numeric_columns, *roles.text_columns, *roles.unseen}
        required |= {flag.index for flag in roles.flags}
        required |= set(roles.labels if options.is_paired else ())
        optional = {*(roles.labels if schema.may_hold_summary_rows else ()), *roles.runs} - required
        tasks = reader.iter_tasks(sorted(required), sorted(optional))
    numeric = set(roles.numeric_columns) | {
        index
        for index, condition in roles.conditions
        if condition.number is not None and columns[index].kind in (*NUMERIC_KINDS, CellKind.EMPTY)
    }
    # Rows that a filter drops may be in another unit or format, and so are not evidence.
    has_text_filter = any(condition.number is None for _, condition in roles.filters)
    samples = [
        replace(column, sample=(), lines=())
        if has_text_filter and column.index in roles.values
        else column
        for column in columns
    ]
    samples, tasks = _resample_columns(
        samples,
        tasks,
        lambda column: column.index in numeric and needs_larger_sample(column, options),
        roles.equality_filters,
    )
    heading_units = parse_heading_units([column.name or "" for column in columns])
    neighbors = columns if schema.delimiter == ";" else []
    formats = {
        index: infer_number_format(
            samples[index],
            schema.columns[index].unit or heading_units[index] or "",
            neighbors,
            options,
        )
        for index in sorted(numeric)
    }
    return ReadPlan(schema, columns, roles, formats, options), tasks


def _resample_columns(
    columns: Sequence[ColumnProfile],
    tasks: Iterator[ReadTask],
    needs_sample: Callable[[ColumnProfile], bool],
    filters: Sequence[ColumnCondition],
) -> tuple[list[ColumnProfile], Iterator[ReadTask]]:
    """Sample columns from the first tasks until `needs_sample` is false. Return all tasks too."""
    columns = list(columns)
    pending = [column.index for column in columns if needs_sample(column)]
    text_filters = [(index, condition) for index, condition in filters if condition.number is None]
    consumed: list[ReadTask] = []
    row_count = 0
    while pending and row_count < _MAX_LOOKAHEAD_ROWS and len(consumed) < _MAX_LOOKAHEAD_TASKS:
        if (task := next(tasks, None)) is None:
            break
        consumed.append(task)
        batch = task.read_batch(
            Projection(text=[*pending, *(index for index, _ in text_filters)], filters=filters)
        )
        row_count += len(batch.lines)
        is_kept = np.ones(len(batch.lines), dtype=bool)
        for index, condition in text_filters:
            labels, codes = parse_labels(batch.cells[index], batch.lines)
            is_kept &= condition.test_labels(labels)[codes]
        for index in pending:
            rows, cells = _select_examples(batch.cells[index], is_kept)
            column = columns[index]
            columns[index] = replace(
                column,
                sample=[*(column.sample if column.lines else ()), *cells],
                lines=[*column.lines, *batch.lines[rows].tolist()],
            )
        pending = [index for index in pending if needs_sample(columns[index])]
    return columns, chain(consumed, tasks)


def _select_examples(cells: Cells, is_kept: Mask) -> tuple[Ints, list[Cell]]:
    """Return the first non-blank cells, and the first that are evidence of a decimal mark."""
    texts = format_cells(cells)
    data = arrow.get_bytes(texts)
    classes = [arrow.get_lengths(texts) > 0]
    if not data.isdigit():
        classes = [~arrow.match_regex(texts, rf"^\s*(?:{grammar.MISSING})\s*$")]
    if any(mark in data for mark in b".,\xef"):  # 0xEF starts the full-width marks.
        is_ambiguous = arrow.match_regex(texts, f"^(?:{grammar.AMBIGUOUS_MARK})$")
        classes += [
            is_ambiguous,
            arrow.match_regex(texts, r"\d[.,．，]|[.,]\d") & ~is_ambiguous,
            arrow.match_regex(texts, r"^\D*\d{3,}\D*$"),
        ]
    rows = np.unique(
        np.concatenate([np.flatnonzero(mask & is_kept)[:SAMPLE_ROW_COUNT] for mask in classes])
    )
    examples: list[Cell] = list(arrow.to_strings(arrow.take_rows(texts, rows)))
    if isinstance(cells, Mixed) or not pa.types.is_string(cells.type):
        # A stored number is no evidence of a decimal mark, even where it has a unit.
        numbers = cells.numbers if isinstance(cells, Mixed) else arrow.to_floats(cells)
        units = cells.units if isinstance(cells, Mixed) else None
        for position in np.flatnonzero(np.isfinite(numbers[rows])):
            number = float(numbers[rows[position]])
            unit = units[rows[position]].as_py() if units else ""
            examples[position] = f"{number:.0f} {unit}" if unit else number
    return rows, examples
