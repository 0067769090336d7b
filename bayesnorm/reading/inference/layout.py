"""Infer a table's layout: its columns, the lines above it, and the notes below it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from bayesnorm.data.dataset import ExcludedRange
from bayesnorm.errors import LineError, format_count, format_option, quote_text
from bayesnorm.reading.inference.header import Candidate
from bayesnorm.reading.inference.rows import Row, Signature
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import (
    BLANK_KINDS,
    NUMERIC_KINDS,
    CellKind,
    parse_cell,
)
from bayesnorm.reading.table import Column, ErrorHint
from bayesnorm.reading.text.tokenizer import Dialect
from bayesnorm.units import get_bracketed_text, is_unit, parse_bracketed_unit

# A longer run of similar rows is a table, not a list of settings.
_MAX_SETTING_ROWS = 7
# A block of summary statistics is no longer than this.
_MAX_SUMMARY_LINES = 15
# An integer among fractions is already unusual, so a shorter distance (in sd) sets it apart.
_OUTLIER_THRESHOLD_AMONG_FRACTIONS = 3.5


@dataclass(frozen=True)
class Layout:
    """Where a table is, and which rows fit it.

    Attributes
    ----------
    first_line
        The first line of the body.
    named_count
        The number of leading columns that are named or usually filled. The rest hold remarks.
    min_width
        The fewest cells that a row may have.
    numeric_indices
        The columns whose sample is mostly numbers.
    allows_remarks
        Whether words may follow a row's last number.
    has_hash_labels
        Whether most labels in the first column start with #, so that such a line is no comment.
    header_rows
        The header, and the rows of units below it.
    sample
        The first rows of the body.
    """

    dialect: Dialect
    columns: Sequence[Column]
    signature: Signature
    first_line: int
    named_count: int
    min_width: int
    numeric_indices: Sequence[int]
    allows_remarks: bool
    has_hash_labels: bool
    header_rows: Sequence[Row]
    sample: Sequence[Row]
    excluded_ranges: Sequence[ExcludedRange]

    def has_valid_width(self, row: Row) -> bool:
        """Return whether a row has as many cells as the table."""
        return self.min_width <= row.width <= len(self.columns)

    def is_repeated_header(self, row: Row) -> bool:
        """Return whether a row repeats the header. A header of only numbers may equal data."""
        has_text = not set(row.kinds) <= {CellKind.NUMBER, *BLANK_KINDS}
        texts = list(filter(None, row.texts))
        return has_text and any(texts == [*filter(None, other.texts)] for other in self.header_rows)


def infer_layout(
    candidate: Candidate, options: ReadOptions, allows_remarks: bool = False
) -> Layout:
    """Build the layout of a located table, or refuse it if another reading is as plausible."""
    rows, top, start = candidate.rows, candidate.top_index, candidate.body_index
    _refuse_table_above(candidate)
    if candidate.header is None and options.header is None:
        _refuse_ambiguous_header(candidate)
    header_rows = [row for row in rows[top:start] if row.is_content]
    columns, named_count = _create_columns(candidate)
    kinds = candidate.signature.kinds[:named_count]
    numeric_indices = [index for index, kind in enumerate(kinds) if kind in NUMERIC_KINDS]
    # Rows may omit trailing text cells if several do; a single short row may be truncated.
    last_required = numeric_indices[-1] if numeric_indices else named_count - 1
    width_counts = Counter(row.width for row in candidate.body if row.has_number)
    widths = [candidate.signature.width, *(w for w, count in width_counts.items() if count > 1)]
    labels = columns[0].sample
    excluded_ranges = exclude_rows(rows[:top], "title or preamble")
    excluded_ranges += exclude_rows(rows[top + 1 : start], "units or formats")
    # In a single column, an empty row that is written as "" is a missing value.
    while start and rows[start - 1].role == "empty":
        start -= 1
    return Layout(
        dialect=candidate.dialect,
        columns=columns,
        signature=candidate.signature,
        first_line=rows[start].line if start < len(rows) else rows[-1].line + 1,
        named_count=named_count,
        min_width=min([named_count, *(width for width in widths if width > last_required)]),
        numeric_indices=numeric_indices,
        allows_remarks=allows_remarks and last_required == named_count - 1 > 0,
        has_hash_labels=2 * sum(str(cell).startswith("#") for cell in labels) > len(labels),
        header_rows=header_rows,
        sample=candidate.body,
        excluded_ranges=excluded_ranges,
    )


def _create_columns(candidate: Candidate) -> tuple[list[Column], int]:
    """Return the columns, and how many of them are named or usually filled."""
    signature = candidate.signature
    filled_widths = sorted(row.filled_indices[-1] + 1 for row in signature.rows)
    typical_width = filled_widths[len(filled_widths) // 2]
    named_count = filled_widths[-1]
    names = []
    if header := candidate.header:
        names = ["", *header.texts] if candidate.has_row_names(header) else header.texts
        last_name = max((number for number, name in enumerate(names, 1) if name), default=0)
        named_count = max(min(typical_width, len(names)), last_name)
    subheaders = candidate.rows[candidate.top_index + 1 : candidate.body_index]
    # Notes below the table would make its first column look like text.
    min_width = min(named_count, typical_width)
    body = [row for row in candidate.body if row.has_number and row.width >= min_width]
    body = body or candidate.body
    columns = []
    for index in range(named_count):
        texts = [row.texts[index] for row in subheaders if row.is_content and index < row.width]
        units = filter(None, [*filter(is_unit, texts), *map(parse_bracketed_unit, texts)])
        sample = [row.cells[index] for row in body if index < row.width]
        name = names[index] if names else None
        subheading = next(filter(get_bracketed_text, texts), "")
        columns.append(Column(name, sample, next(units, None), subheading=subheading))
    width = max(len(names), signature.width if typical_width <= named_count else 0)
    return columns + [Column(None)] * (width - named_count), named_count


def exclude_rows(rows: Sequence[Row], reason: str) -> list[ExcludedRange]:
    """Return an excluded range for each row that is content or a comment."""
    reasons = {"content": reason, "comment": "comments"}
    return [
        ExcludedRange(row.line, row.line, reasons[row.role]) for row in rows if row.role in reasons
    ]


def _refuse_table_above(candidate: Candidate) -> None:
    """Refuse a preamble with a run of rows that is more like a table than like settings."""

    def get_number_indices(row: Row) -> list[int]:
        indices = [index for index, kind in enumerate(row.kinds) if kind is CellKind.NUMBER]
        return [] if row.is_key_value else indices

    preamble = [row for row in candidate.rows[: candidate.top_index] if row.is_content]
    named_indices: list[int] = []
    for indices, run in groupby(preamble, get_number_indices):
        rows = list(run)
        if indices and len(rows) > 1:
            sizes = [abs(row.parsed[indices[-1]].value) for row in rows]
            has_keys = rows[0].kinds[0] is CellKind.WORD and indices[-1] not in named_indices
            has_keys &= not candidate.signature.has_serial_label(rows[0])
            is_uniform = max(sizes) <= 10 * min(sizes) and not has_keys
            if is_uniform or len(indices) > 1 or len(rows) > _MAX_SETTING_ROWS:
                line = candidate.rows[candidate.top_index].line
                raise LineError(
                    line,
                    f"a second table starts here, after the rows from line {rows[0].line}. Add "
                    f"{format_option('skip', line - 1)} to read it, or split the file.",
                )
        named_indices = rows[-1].filled_indices


def _refuse_ambiguous_header(candidate: Candidate) -> None:
    """Refuse a table without a header if its first row, or the line above, may be one."""
    first, signature = candidate.body[0], candidate.signature
    preamble = [row for row in candidate.rows[: candidate.top_index] if row.role != "comment"]
    values = [first.parsed[i].value for i in signature.numeric_indices if i < first.width]
    is_counter = len(values) > 2 and all(b > a and a % 1 == b % 1 == 0 for a, b in pairwise(values))
    if is_counter and len(signature.rows) == 2:
        raise LineError(
            first.line,
            f"this row may number the values below it. Add {format_option('skip', first.line)} "
            f"to read those, or {format_option('header', False)} if each column is a variable.",
        )
    if _may_be_names(first, signature):
        advice = f"{format_option('header', True)} or {format_option('header', False)}"
        if any(row.is_content for row in preamble):
            advice += f" (after {format_option('skip', first.line - 1)})"
        raise LineError(first.line, f"this row may be names or data. Say which, with {advice}.")
    if not preamble or not (above := preamble[-1]).is_content:
        return
    skip = format_option("skip", above.line)
    if len(above.filled_indices) > 1 and not above.has_number and not candidate.dialect.is_aligned:
        raise LineError(
            signature.rows[0].line,
            f"{format_count(signature.width, 'cell')}, but the header on line {above.line} has "
            f'{above.width}. Quote cells that hold the delimiter, such as "1,5"; give row '
            f"names a name in the header; or, if that line is a title, add {skip}.",
        )
    if re.search(r"(^|\s)[-+]?[\d.,]*\d$", above.text) and not above.is_key_value:
        problem = "this may be a title or a malformed row."
        raise LineError(above.line, f"{problem} Correct it, or add {skip}.")


def _may_be_names(first: Row, signature: Signature) -> bool:
    """Return whether a first row with numbers may be a header: of years, wavelengths or 0, 1, 2."""
    others = [row for row in signature.rows if row is not first]
    if first.width != signature.width or len(others) < 2:
        return False
    kinds = first.get_kinds(signature.numeric_indices) - BLANK_KINDS
    cells = [first.texts[index] for index in signature.numeric_indices]
    if kinds != {CellKind.NUMBER} or not all(map(str.isdecimal, cells)):
        return {CellKind.WORD, CellKind.NUMBER} <= kinds
    labels = signature.label_indices
    has_recurring_label = any(first.texts[i] == row.texts[i] for row in others for i in labels)
    if has_recurring_label or signature.has_serial_label(first):
        return False
    if not any(cell.value % 1 > 0 for row in others for cell in row.parsed):
        return signature.is_outlier(first)
    counters = ([str(start + index) for index in range(len(cells))] for start in (0, 1))
    is_counter = len(cells) > 1 and cells in counters
    return is_counter or signature.is_outlier(first, _OUTLIER_THRESHOLD_AMONG_FRACTIONS)


def find_notes(tail: Sequence[Row], layout: Layout, options: ReadOptions) -> Sequence[Row]:
    """Return the trailing rows that are notes: from a gap or from prose, with no value below."""
    end = len(tail)
    while end and not _may_hold_value(tail[end - 1], tail[max(end - 2, 0)], layout):
        end -= 1
    if not end:
        return []
    if options.skip_footer is None and _is_citation(last := tail[end - 1], layout):
        count = max(row.line for row in tail if row.filled_indices) + 1 - last.line
        raise LineError(
            last.line,
            f"{quote_text(last.text)} may be a note or a row. Add "
            f"{format_option('skip_footer', count)} to exclude it, or "
            f"{format_option('skip_footer', 0)} to read it.",
        )
    for index, row in enumerate(tail[end:], end):
        if row.role in ("empty", "rule") or (row.is_content and _is_prose(row, layout)):
            return tail[index:]
    return []


def _is_citation(row: Row, layout: Layout) -> bool:
    """Recognize a note that happens to fit the table, such as `Source: Smith, 2020`."""
    return bool(re.search(r"\w: \w", row.texts[0])) and layout.signature.is_outlier(row)


def _is_prose(row: Row, layout: Layout) -> bool:
    max_word_count = max(len(other.texts[0].split()) for other in layout.signature.rows)
    word_count = len((row.texts[0] if layout.has_valid_width(row) else row.text).split())
    is_footnote = bool(re.match(r"[(*†©].*\w{3}", row.text))
    return row.is_key_value or is_footnote or word_count > max_word_count + 1


def _may_hold_value(row: Row, previous: Row, layout: Layout) -> bool:
    """Return whether a row may belong to this table or to another, even if it is malformed."""
    if not row.is_content or not row.filled_indices:
        return row.is_content
    indices = layout.numeric_indices or range(layout.named_count)
    kinds = row.get_kinds(indices)
    if layout.has_valid_width(row):
        if _is_citation(row, layout) and 0 in layout.signature.find_mismatches(row):
            return False
        starts_with_digit = 0 in layout.numeric_indices and row.text[:1].isdigit()
        has_value = bool(kinds - {CellKind.EMPTY, CellKind.WORD, CellKind.DATE})
        has_value |= starts_with_digit and previous.role != "rule"
        return has_value or CellKind.NUMBER in row.kinds
    if row.is_key_value or previous.role == "rule":
        return False
    words = re.split(r"[;\s]+", row.text)  # The row may have the wrong delimiter.
    if parse_cell(words[-1]).kind in NUMERIC_KINDS and (len(words) <= 3 or row.width > 1):
        return True
    return CellKind.NUMBER in (kinds if layout.dialect.is_aligned else row.kinds)


def suggest_options(
    line: int, layout: Layout, tail: Sequence[Row], options: ReadOptions
) -> ErrorHint:
    """Suggest options that exclude a malformed line, but never rows like the table's.

    `tail` is empty if the end of the table has not been reached.
    """
    rows = {row.line: row for row in (*layout.sample, *tail) if row.is_content}
    is_first = line <= min(rows, default=0)
    if is_first and not any(column.name for column in layout.columns):
        return ErrorHint(f" If it is the header, add {format_option('header', True)}.")
    below = [row for row in rows.values() if row.line > line and row.has_number]
    count = max((row.line for row in tail if row.filled_indices), default=0) + 1 - line
    footer = format_option("skip_footer", count + (options.skip_footer or 0))
    footer_hint = ErrorHint(f" If the table ends above it, add {footer}.")
    if count > 0 and not below and not is_first:
        return footer_hint
    no_hint = ErrorHint(footer_text=footer_hint.text if count > 0 else "")
    if (row := rows.get(line)) is None:
        return no_hint
    signature = layout.signature
    follows_gap = line - 1 not in rows and not is_first
    is_like_data = signature.has_similar_labels(row) or row.width == signature.width == 1
    is_like_data &= row.texts[0] != layout.columns[0].name
    if below and not row.has_number and (follows_gap or is_first or not is_like_data):
        skip = format_option("skip", line - 1)
        alternative = f", or {footer} to read the one above" if count > 0 and not is_first else ""
        hint = f" If a table starts here, add {skip} to read it{alternative}."
        return ErrorHint(hint, is_likely=follows_gap)
    is_summary = len(below) < min(4, len(rows) / 2) and not any(
        map(signature.has_serial_label, below)
    )
    is_summary &= row.get_kinds(signature.numeric_indices) <= {CellKind.NUMBER}
    if not is_first and 0 < count <= _MAX_SUMMARY_LINES and (is_summary or follows_gap):
        return footer_hint
    return no_hint
