"""Sample rows from the head or tail of a table, and the column types that they show."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnorm.reading import arrow
from bayesnorm.reading.parsing.cells import (
    BLANK_KINDS,
    NUMERIC_KINDS,
    Cell,
    CellKind,
    ParsedCell,
    format_cell,
    get_label_pattern,
    infer_column_kind,
    parse_cell,
)
from bayesnorm.reading.text.blocks import LineBlock, find_byte
from bayesnorm.reading.text.tokenizer import Dialect, LineRole

MAX_PREAMBLE_LINES = 30_000
# Each costs a scan of the sample; past this many, all quotes are taken as literal.
_MAX_STRAY_QUOTES = 3


@dataclass(frozen=True)
class Row:
    """One row of text or of a sheet.

    Attributes
    ----------
    cells
        Trimmed. Those of a comment lack its #, since a comment may be the header.
    na
        The user's codes for missing values.
    is_quoted
        Whether the first cell is quoted.
    """

    line: int
    cells: Sequence[Cell]
    role: LineRole = "content"
    na: tuple[str, ...] = ()
    is_quoted: bool = False

    @classmethod
    def from_record(cls, record: str, line: int, dialect: Dialect, na: tuple[str, ...]) -> "Row":
        """Split and classify one normalized record."""
        cells = dialect.split_cells(record)
        role = dialect.classify_line(record)
        if role == "comment":
            cells[0] = cells[0].lstrip("# ")
            if dialect.is_aligned and not cells[0]:
                del cells[0]
        return cls(line, cells, role, na, record.startswith('"'))

    @cached_property
    def parsed(self) -> list[ParsedCell]:
        return [parse_cell(cell, self.na) for cell in self.cells]

    @cached_property
    def kinds(self) -> list[CellKind]:
        return [cell.kind for cell in self.parsed]

    @cached_property
    def texts(self) -> list[str]:
        return list(map(format_cell, self.cells))

    @cached_property
    def text(self) -> str:
        return " ".join(filter(None, self.texts))[:500]

    @cached_property
    def filled_indices(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell != ""]

    @property
    def width(self) -> int:
        return len(self.cells)

    @property
    def is_content(self) -> bool:
        return self.role == "content"

    @cached_property
    def has_number(self) -> bool:
        kinds = (parse_cell(cell, self.na).kind for cell in self.cells)
        return self.is_content and not NUMERIC_KINDS.isdisjoint(kinds)

    @property
    def is_key_value(self) -> bool:
        """Whether it reads like `Gain: 2` or `n = 3`."""
        return bool(re.match(r"[^\W\d][^:=]*[:=]( |$)", self.text))

    def get_kinds(self, indices: Iterable[int]) -> set[CellKind]:
        """Return the kinds of its cells in some columns."""
        return {self.kinds[index] for index in indices if index < self.width}


def split_rows(block: LineBlock, dialect: Dialect, na: tuple[str, ...]) -> list[Row]:
    """Split a sample into rows.

    A stray quote is taken as literal here, so that it cannot hide the layout. If it is inside the
    table, it is refused when its row is read.
    """
    data = dialect.normalize_bytes(block.data)
    for _ in range(_MAX_STRAY_QUOTES):
        if (offset := dialect.find_stray_quote(data)) is not None:
            data = data[:offset] + b"'" + data[offset + 1 :]
    if dialect.find_stray_quote(data) is not None:
        data = data.replace(b'"', b"'")
    newlines = find_byte(data, "\n")
    ends_record = ~dialect.is_quoted(data, newlines)
    records = arrow.split_bytes(data, newlines[ends_record] + 1).view("binary").to_pylist()
    lines = block.first_line + np.flatnonzero(np.roll(ends_record, 1))
    return [
        Row.from_record(record.decode(errors="replace"), line, dialect, na)
        for record, line in zip(records, lines.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class Signature:
    """The typical rows of a table, which have one width, and the kind of each column."""

    rows: Sequence[Row]

    @classmethod
    def from_rows(cls, rows: Sequence[Row], min_width: int = 1) -> "Signature | None":
        """Select the rows with numbers, of the width that accounts for the most filled cells."""
        candidates = [row for row in rows if row.width >= min_width and row.has_number]
        if not candidates:
            return None
        cell_counts = Counter(row.width for row in candidates for _ in row.filled_indices)
        [(width, _)] = cell_counts.most_common(1)
        candidates = [row for row in candidates if row.width == width]
        # In a sheet, the rows of a preamble are as wide as the table, but mostly empty.
        counts = np.array([len(row.filled_indices) for row in candidates])
        typical_count = np.median(np.repeat(counts, counts))
        return cls([row for row in candidates if 2 * len(row.filled_indices) >= typical_count])

    @property
    def width(self) -> int:
        return self.rows[0].width

    @cached_property
    def kinds(self) -> list[CellKind]:
        return [
            infer_column_kind([cell for cell in column if cell.kind not in BLANK_KINDS])
            for column in zip(*(row.parsed for row in self.rows), strict=True)
        ]

    @cached_property
    def numeric_indices(self) -> list[int]:
        """The numeric columns or, if there are none, those where the first row has a number."""
        kinds = self.rows[0].kinds if NUMERIC_KINDS.isdisjoint(self.kinds) else self.kinds
        return [index for index, kind in enumerate(kinds) if kind in NUMERIC_KINDS]

    @cached_property
    def label_indices(self) -> list[int]:
        label_kinds = (CellKind.WORD, CellKind.MALFORMED)
        return [index for index, kind in enumerate(self.kinds) if kind in label_kinds]

    def find_mismatches(self, row: Row) -> list[int]:
        """Return the numeric and date columns in which a row has a cell of another kind."""
        return [
            index
            for index, (kind, expected) in enumerate(zip(row.kinds, self.kinds, strict=False))
            if kind not in BLANK_KINDS and kind is not expected
            if expected in (CellKind.NUMBER, CellKind.DATE)
            or (expected in NUMERIC_KINDS and kind not in NUMERIC_KINDS)
        ]

    def is_textual(self, row: Row) -> bool:
        """Return whether a row has words where the table has numbers, and not just a typo."""
        kinds = row.get_kinds(self.numeric_indices)
        if CellKind.NUMBER in kinds or CellKind.NUMBER in row.kinds[self.width :]:
            return False
        has_words = CellKind.WORD in kinds or len(self.find_mismatches(row)) > 1
        return has_words and not self.has_serial_label(row)

    def has_similar_labels(self, row: Row) -> bool:
        """Return whether each label of a row has the pattern of some other row's label."""
        indices = {*self.label_indices} & {*row.filled_indices} - {*self.numeric_indices}
        others = [other for other in self.rows if other.line > row.line] or self.rows
        return bool(indices) and all(
            get_label_pattern(row.texts[index])
            in (get_label_pattern(other.texts[index]) for other in others)
            for index in indices
        )

    def has_serial_label(self, row: Row) -> bool:
        """Return whether a row is labelled as S1 is among S2 and S3."""
        labels = "".join(row.texts[index] for index in self.label_indices if index < row.width)
        return any(map(str.isdigit, labels)) and self.has_similar_labels(row)

    def is_outlier(self, row: Row, threshold: float = 5) -> bool:
        """Return whether each of a row's numbers is far from the n other values in its column.

        The limit is `threshold`·(1 + 12/n²) sd, which grows for small n as a t quantile does.
        """
        is_outlier = False
        for index in self.numeric_indices:
            cells = (other.parsed[index] for other in self.rows if other.line != row.line)
            values = [cell.value for cell in cells if cell.kind in NUMERIC_KINDS]
            if row.get_kinds([index]) == {CellKind.NUMBER} and len(values) > 1:
                limit = threshold * (1 + 12 / len(values) ** 2) * np.std(values, ddof=1)
                if not abs(row.parsed[index].value - np.mean(values)) > limit > 0:
                    return False
                is_outlier = True
        return is_outlier
