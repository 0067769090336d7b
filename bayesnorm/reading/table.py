"""The boundary between the input formats and the rest of the reader.

A `TableReader` has an immutable `Schema`, and yields `ReadTask`s in file order. A task turns a
`Projection` into a `RecordBatch`, on any thread and any number of times.
"""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import pyarrow as pa

from bayesnorm.data.dataset import ExcludedRange, ProcessStatus
from bayesnorm.errors import LineError, Refusal
from bayesnorm.numerics.arrays import Floats, Ints, Mask, array_dataclass

if TYPE_CHECKING:
    from bayesnorm.reading.parsing.cells import Cell, CellKind

SAMPLE_ROW_COUNT = 200
# A format may give nulls for a projection's optional columns between these rows.
LEADING_ROW_COUNT = 100_000
TRAILING_ROW_COUNT = 1000
# The text of a workbook cell whose formula was never calculated.
UNSTORED_FORMULA = "=formula"

_MAX_EXCLUDED_RANGES = 1000


@dataclass(frozen=True)
class Column:
    """A column's name, and a sample of its cells for inference.

    Attributes
    ----------
    name
        None if the table has no header, and "" if the header's cell is empty.
    sample
        Its cells in up to `SAMPLE_ROW_COUNT` leading rows. In a very wide table it is shorter.
    unit
        The unit of its bare numbers, if the format or a row of units states one.
    stated_kind
        Its type, if the format stores types for whole columns.
    is_verbatim
        Whether its labels keep their padding.
    subheading
        Its text in brackets below the header, which may be a unit that only Pint knows.
    """

    name: str | None
    sample: Sequence["Cell"] = ()
    unit: str | None = None
    stated_kind: "CellKind | None" = None
    is_verbatim: bool = False
    subheading: str = ""


@dataclass(frozen=True)
class Schema:
    """What is known about a table before its rows are read.

    Attributes
    ----------
    format_name
        What a message calls the format.
    layout_options
        The names of the layout options (`skip`, `sheet`, ...) that apply to the format.
    excluded_ranges
        Lines that are not data. The record batches report more.
    may_hold_summary_rows
        False for a tool's output and for a bare array.
    is_in_memory
        Whether reading a batch costs too little to be worth a thread.
    default_column, default_keys
        In benchmark output, the indices of the wall time and of the columns that name a benchmark.
    file_column
        In a directory, the index of the last column, which holds the name of each row's file.
    notes
        What the user should know about how the file was read.
    guessed_encoding
        The text's encoding, if neither an option nor the bytes themselves establish it.
    has_summaries
        Whether the format holds n, mean and sd in place of values, as `stats` would state.
    is_one_process
        Whether the values are a benchmark tool's runs within a single process.
    zero_advice
        The advice for a value of 0 on the log scale.
    full_names
        For a benchmark's label, the label that it has in a file where its name is shared.
    """

    columns: Sequence[Column]
    format_name: str
    layout_options: frozenset[str] = frozenset()
    excluded_ranges: Sequence[ExcludedRange] = ()
    delimiter: str | None = None
    sheet: str | None = None
    may_hold_summary_rows: bool = True
    is_in_memory: bool = False
    default_column: int | None = None
    default_keys: tuple[int, ...] = ()
    file_column: int | None = None
    notes: Sequence[str] = ()
    guessed_encoding: str | None = None
    has_summaries: bool = False
    is_one_process: bool = False
    zero_advice: str = ""
    full_names: Mapping[str, str] = field(default_factory=dict)
    process_status: ProcessStatus = field(default_factory=ProcessStatus)


@array_dataclass
class Mixed:
    """A column in which each cell has its own type, as in a sheet or in JSON."""

    numbers: Floats  # NaN where the cell is not a number
    texts: pa.Array  # "" where the cell is a number
    units: pa.Array | None = None  # of the numbers; "" for none


Cells: TypeAlias = "pa.Array | Mixed"


class RowFilter(Protocol):
    """A `--where` condition, applied to cells as text."""

    def test_labels(self, labels: pa.Array) -> Mask:
        """Return whether each label satisfies the condition."""


@dataclass(frozen=True)
class Projection:
    """The columns to read, by index from 0.

    Attributes
    ----------
    numeric
        Columns with their decimal marks. A text format may parse them; see `RecordBatch.parsed`.
    text
        Columns that a text format must not parse. A typed format gives them as they are stored.
    optional
        Like `text`, but a column that cannot be read gives nulls and raises no error.
    filters
        Conditions with = or != by column index. A malformed row that fails one is excluded, not
        refused. Well-formed rows are not filtered.
    keys
        Those of `text` that serve only as labels, and may stay dictionary-encoded.
    """

    numeric: Mapping[int, str] = field(default_factory=dict)
    text: Collection[int] = ()
    optional: Collection[int] = ()
    filters: Sequence[tuple[int, RowFilter]] = ()
    keys: Collection[int] = ()

    @property
    def indices(self) -> list[int]:
        return sorted({*self.numeric, *self.text, *self.optional})


@array_dataclass
class RecordBatch:
    """Consecutive rows of the projected columns.

    Attributes
    ----------
    cells
        By column index.
    lines
        Each row's line number. A format without lines numbers its rows from 1.
    parsed
        The columns that were parsed from text to float64. To get their text for the same rows,
        read the task again with them in `Projection.text`, and with the same filters.
    """

    cells: Mapping[int, Cells]
    lines: Ints
    excluded_ranges: Sequence[ExcludedRange] = ()
    parsed: frozenset[int] = frozenset()


class ErrorHint(NamedTuple):
    """A sentence that names the options which exclude a malformed line.

    If `is_likely`, it replaces the advice to correct the line. `footer_text` excludes the line and
    all below it, and is for a caller that knows those not to be data.
    """

    text: str = ""
    is_likely: bool = False
    footer_text: str = ""


class ReadTask(Protocol):
    """The work that produces one record batch."""

    @property
    def lines(self) -> range:
        """The line numbers that the batch covers."""

    def read_batch(self, projection: Projection) -> RecordBatch:
        """Read the projected columns. This is thread-safe and repeatable."""


class TableReader(Protocol):
    """A table in any format."""

    schema: Schema

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        """Yield the tasks in file order. Call this once, since a pipe is read only once.

        Projections may use only these column indices. Outside the leading and trailing rows,
        an `optional` column may be null.
        """

    def format_location(self, line: int) -> str:
        """Format a line number for a message."""
        return f"line {line}"

    def get_hint(self, line: int, last_task: ReadTask | None) -> ErrorHint:
        """Return the hint for a `MalformedRowError`, given the last task that was yielded."""
        return ErrorHint()


def refuse_rows(is_invalid: Mask, lines: Ints, problem: str) -> None:
    """Raise `LineError` with `problem` at the first of `lines` for which `is_invalid` holds."""
    if is_invalid.any():
        raise LineError(lines[is_invalid.argmax()], problem)


class MalformedRowError(LineError):
    """A line that does not fit the table, and so may not belong to it."""

    def __init__(self, line: int, description: str, advice: str = "") -> None:
        super().__init__(line, f"{description} {advice}".strip())
        self.description = description


class TemporaryDiskError(Refusal):
    """A failure of the temporary directory, which must not be attributed to the input."""


@contextmanager
def guard_temporary_disk() -> Iterator[None]:
    """Convert an OSError from a temporary file to `TemporaryDiskError`."""
    try:
        yield
    except OSError as error:
        raise TemporaryDiskError(
            f"cannot write a temporary file in {tempfile.tempdir or 'the temporary directory'}: "
            f"{error.strerror or error}. Free some space, or set TMPDIR to another directory."
        ) from None


def merge_ranges(ranges: Iterable[ExcludedRange]) -> list[ExcludedRange]:
    """Sort excluded ranges, and merge adjacent ones that have the same reason.

    Past `_MAX_EXCLUDED_RANGES`, the last range covers all the rest.
    """
    merged: list[ExcludedRange] = []
    for current in sorted(ranges, key=lambda excluded: excluded.first_line):
        last = merged[-1] if merged else None
        if last and last.reason == current.reason and current.first_line <= last.last_line + 1:
            merged[-1] = replace(last, last_line=max(last.last_line, current.last_line))
        elif last and len(merged) == _MAX_EXCLUDED_RANGES:
            reason = "more comments or notes in here"
            merged[-1] = ExcludedRange(last.first_line, current.last_line, reason)
        else:
            merged.append(current)
    return merged
