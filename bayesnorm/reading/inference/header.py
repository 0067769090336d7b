"""Locate a table's header and first data row among the sample rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bayesnorm.errors import NoDataError, quote_text
from bayesnorm.reading.inference.rows import Row, Signature
from bayesnorm.reading.names import normalize_name
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.text.tokenizer import Dialect
from bayesnorm.units import is_unit

_UNIT_PLACEHOLDER = re.compile(r"|[-1]|[(\[<](?!\W*[\d.,]+\W*$).*[)\]>]|(?i:units?)")
# Data loggers write up to this many rows of units and formats below the header.
_MAX_SUBHEADER_ROWS = 6


@dataclass(frozen=True)
class HeaderHints:
    """What the options say about the header.

    Attributes
    ----------
    has_header
        The `header` option.
    names
        The normalized column names that the options use.
    """

    has_header: bool | None
    names: frozenset[str]

    @classmethod
    def from_options(cls, options: ReadOptions, max_width: int) -> "HeaderHints":
        """Collect the names. A number up to `max_width` is a column's position, not its name."""
        names = map(normalize_name, options.column_references)
        return cls(
            options.header,
            frozenset(name for name in names if not name.isdecimal() or int(name[:9]) > max_width),
        )

    def has_names(self, row: Row) -> bool:
        """Return whether a row holds all the names."""
        return self.names <= set(map(normalize_name, row.texts))


@dataclass(frozen=True)
class Candidate:
    """The sample rows under one dialect, interpreted as one table. Indices refer to `rows`."""

    rows: Sequence[Row]
    signature: Signature
    dialect: Dialect
    header_index: int | None = None
    body_index: int = 0
    has_requested_names: bool = False

    @property
    def header(self) -> Row | None:
        return None if self.header_index is None else self.rows[self.header_index]

    @property
    def top_index(self) -> int:
        return self.body_index if self.header_index is None else self.header_index

    @property
    def body(self) -> list[Row]:
        return [row for row in self.rows[self.body_index :] if row.is_content]

    def has_row_names(self, header: Row) -> bool:
        """Return whether the first column holds R's row names, which the header does not name."""
        rows = self.signature.rows
        if header.width != self.signature.width - 1 or rows[0].cells[-1] == "":
            return False
        names = [row.texts[0] for row in rows]
        counters = ([str(start + index) for index in range(len(rows))] for start in (0, 1))
        is_plausible = names in counters or 0 in self.signature.label_indices
        # Unquoted decimal commas also give each row one cell more than the header.
        is_plausible &= self.dialect.delimiter != "," or any("." in row.text for row in rows)
        is_plausible |= header.is_quoted and all(row.is_quoted for row in rows)
        widths = {row.width for row in self.rows if row.line > header.line and row.has_number}
        return is_plausible and len(set(names)) == len(names) and header.width not in widths

    def may_be_header(self, row: Row) -> bool:
        """Return whether a row has the width and the cell kinds of a header."""
        if self.has_row_names(row):
            return CellKind.WORD in row.kinds and CellKind.NUMBER not in row.kinds
        if row.width <= self.signature.numeric_indices[-1] or not self.signature.is_textual(row):
            return False
        # In aligned text, any title splits into several cells.
        widths = (other.width for other in self.rows if other.has_number)
        return not self.dialect.is_aligned or row.width in widths


def locate_table(
    rows: Sequence[Row], dialect: Dialect, hints: HeaderHints, min_width: int = 1
) -> Candidate | None:
    """Locate the header and the body. Return None if no row of `min_width` cells has a number."""
    named_index = _find_named_header(rows, hints)
    below = rows if named_index is None else rows[named_index + 1 :]
    if (signature := Signature.from_rows(below, min_width)) is None:
        return None
    candidate = Candidate(rows, signature, dialect, has_requested_names=named_index is not None)
    if named_index is not None:
        return _set_header(candidate, named_index)
    if hints.has_header is None:
        return _infer_header(candidate, hints)
    first = next(index for index, row in enumerate(rows) if row.is_content)
    if hints.has_header:
        return _set_header(candidate, first)
    return replace(candidate, body_index=first)


def locate_text_table(rows: Sequence[Row], dialect: Dialect, hints: HeaderHints) -> Candidate:
    """Locate a table whose sample has no numbers: its first values are missing or malformed."""
    indices = [index for index, row in enumerate(rows) if row.is_content and row.filled_indices]
    if not indices:
        raise NoDataError("it is empty.")
    first = _find_named_header(rows, hints) or indices[0]
    candidate = Candidate(rows, Signature([rows[first]]), dialect, body_index=first)
    if CellKind.WORD not in rows[first].kinds or hints.has_header is False:
        return candidate
    if first == indices[-1]:
        raise NoDataError(f"there are no numbers, only {quote_text(rows[first].text)}.")
    return replace(candidate, header_index=first, body_index=first + 1)


def _find_named_header(rows: Sequence[Row], hints: HeaderHints) -> int | None:
    """Of the rows with the requested names, return the one with the most numeric rows below it.

    A preamble may mention the names too. A repeated header counts as its first occurrence.
    """
    if not hints.names or hints.has_header is not None:
        return None
    indices = [index for index, row in enumerate(rows) if row.is_content and hints.has_names(row)]
    # A data row's label may equal a column's name.
    indices[1:] = [index for index in indices[1:] if not rows[index].has_number]
    first_indices: dict[str, int] = {}
    row_counts = Counter[int]()
    for index, end in pairwise([*indices, len(rows)]):
        first_index = first_indices.setdefault(rows[index].text, index)
        row_counts[first_index] += sum(row.has_number for row in rows[index + 1 : end])
    return max(row_counts, key=row_counts.__getitem__, default=None)


def _infer_header(candidate: Candidate, hints: HeaderHints) -> Candidate:
    rows, signature = candidate.rows, candidate.signature
    first = _find_first_data_row(candidate)
    above = [index for index in range(first) if rows[index].is_content]
    if header_indices := [index for index in above if candidate.may_be_header(rows[index])]:
        return _set_header(candidate, _choose_header(candidate, header_indices))
    # A row above is data if only its value is missing or mistyped.
    for index in reversed(above):
        row = rows[index]
        if row.width != signature.width or signature.is_textual(row):
            break
        has_no_value = row.get_kinds(signature.numeric_indices) == {CellKind.EMPTY}
        if has_no_value and not signature.has_similar_labels(row):
            break
        first = index
    pandas_header = ["", *map(str, range(signature.width - 1))]
    if signature.width > 1 and rows[first].texts == pandas_header:
        return _set_header(candidate, first)
    header_index = _find_comment_header(candidate, first, hints)
    return replace(candidate, header_index=header_index, body_index=first)


def _find_first_data_row(candidate: Candidate) -> int:
    """Return the first typical row, skipping any settings that stand above a header."""
    rows, signature = candidate.rows, candidate.signature
    lines = {row.line for row in signature.rows if not signature.is_textual(row)}
    lines = lines or {signature.rows[0].line}
    indices = [index for index, row in enumerate(rows) if row.line in lines]
    first = indices[0]
    for index in range(first, indices[-1]):
        row = rows[index]
        if row.is_content and candidate.may_be_header(row):
            above = [rows[other] for other in indices if other < index]
            table = Signature([rows[other] for other in indices[len(above) :]])
            is_repeated = any(row.cells == other.cells for other in rows[:index])
            is_separated = not rows[index - 1].is_content
            if is_repeated or not all(_is_setting(other, table, is_separated) for other in above):
                break
            first = indices[len(above)]
    return first


def _is_setting(row: Row, table: Signature, is_separated: bool) -> bool:
    """Return whether a row is a key and its value, which could not be a row of the table."""
    if row.is_key_value or row.kinds[0] is not CellKind.WORD:
        return row.is_key_value
    if 0 in table.numeric_indices:
        return True
    return is_separated and (table.is_outlier(row) or not table.has_similar_labels(row))


def _choose_header(candidate: Candidate, indices: list[int]) -> int:
    """Choose among adjacent textual rows: the upper may be a title, the lower units or data."""
    rows, signature = candidate.rows, candidate.signature
    best = indices[-1]
    for index in reversed(indices[:-1]):
        upper, lower = rows[index], rows[best]
        has_gap = any(row.role == "empty" for row in rows[index:best])
        if has_gap or len(upper.filled_indices) < len(lower.filled_indices):
            break
        # A header may leave its first cell empty.
        is_incomplete = len({0, *lower.filled_indices}) < len(upper.filled_indices)
        is_incomplete |= CellKind.WORD not in lower.get_kinds(signature.numeric_indices)
        is_boxed = index > 0 and rows[index - 1].role == rows[best + 1].role == "rule"
        # In a single column, a word below a word is a bad first value; a title has several words.
        is_data = (
            signature.has_similar_labels(lower) if signature.width > 1 else " " not in upper.text
        )
        if is_incomplete or is_boxed or is_data or _is_units_row(lower, signature):
            best = index
    return best


def _is_units_row(row: Row, signature: Signature) -> bool:
    """Recognize units, as in `,(g)` or `-,s,1`, and unlabelled conditions, as in `,24.8 °C`."""
    if _is_tagged_units_row(row, signature):
        return True
    if not signature.find_mismatches(row) or signature.has_similar_labels(row):
        return False
    is_unlabelled = row.get_kinds(signature.label_indices) == {CellKind.EMPTY}
    return all(
        _UNIT_PLACEHOLDER.fullmatch(text) or is_unit(text) or (is_unlabelled and is_unit(cell.unit))
        for text, cell in zip(row.texts, row.parsed, strict=True)
    )


def _is_tagged_units_row(row: Row, signature: Signature) -> bool:
    """Recognize `DATAU,ppm` above rows that all start with another tag, such as `DATA`."""
    tags = {other.texts[0] for other in signature.rows if other.line > row.line}
    if len(tags) != 1 or row.texts[0] in tags or not signature.is_textual(row):
        return False
    return row.texts[0].startswith(tags.pop()) or any(map(is_unit, row.texts[1:]))


def _is_formats_row(row: Row, signature: Signature) -> bool:
    """Recognize a textual row with two cells of kinds that their columns have nowhere else."""
    if not signature.is_textual(row) or signature.has_similar_labels(row):
        return False
    # A row with a date or a non-detect is data, however many of its values are not numbers.
    if CellKind.DATE in row.kinds or any(
        re.fullmatch(grammar.UNMEASURED, text) for text in row.texts
    ):
        return False
    below = [other for other in signature.rows if not signature.is_textual(other)]
    unique_mismatches = [
        index
        for index in signature.find_mismatches(row)
        if all(other.kinds[index] is not row.kinds[index] for other in below)
    ]
    return len(unique_mismatches) > 1


def _set_header(candidate: Candidate, header_index: int) -> Candidate:
    """Start the body below the header's rule, and below any rows of units or formats."""
    rows, signature = candidate.rows, candidate.signature
    start = header_index + 1
    for index, row in enumerate(rows[start : start + _MAX_SUBHEADER_ROWS], start):
        if row.role == "rule":
            if not any(other.has_number for other in rows[header_index + 1 : index]):
                start = index + 1
        elif row.is_content and not any(other.is_content for other in rows[start:index]):
            if _is_units_row(row, signature) or _is_formats_row(row, signature):
                start = index + 1
    return replace(candidate, header_index=header_index, body_index=start)


def _find_comment_header(candidate: Candidate, first: int, hints: HeaderHints) -> int | None:
    """Return the nearest comment above the body that may be a header, preferring the names."""
    indices = []
    for index in reversed(range(first)):
        row = candidate.rows[index]
        if row.role != "comment" or row.width != candidate.signature.width:
            break
        if candidate.may_be_header(row) and (row.width > 1 or " " not in row.text or hints.names):
            indices.append(index)
    return max(indices, key=lambda index: hints.has_names(candidate.rows[index]), default=None)
