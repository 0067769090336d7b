"""Inference of the decimal mark and the unit of a numeric column."""

import re
from collections import Counter
from collections.abc import Sequence

from bayesnorm.errors import LineError, format_option, quote_text
from bayesnorm.reading.inference.profiles import ColumnProfile
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import (
    NUMERIC_KINDS,
    CellKind,
    ParsedCell,
    parse_cell,
)
from bayesnorm.reading.parsing.numbers import NumberFormat
from bayesnorm.units import get_base_unit

# 10.15 may be a time and 01.02 a date, in a country that writes decimal commas.
_TIME_OR_DATE = re.compile(r"[0-3]?\d\.[0-5]\d|\d\d?\.(19|20)\d\d")
_MAX_EVIDENCE_COLUMNS = 50
# 987 beside 1.105 is evidence of a thousands separator if it is this many times as large.
_MIN_BARE_RATIO = 30


def needs_larger_sample(column: ColumnProfile, options: ReadOptions) -> bool:
    """Return whether the sample leaves the column's decimal mark or unit open."""
    if column.stated_kind is CellKind.NUMBER:
        return False
    if not any(cell.kind in NUMERIC_KINDS for cell in column.cells):
        return True
    has_written_numbers = any(
        isinstance(cell, str) and re.search(r"\d", cell) for cell in column.sample
    )
    return has_written_numbers and not (options.decimal or _find_evident_mark(column.cells))


def infer_number_format(
    column: ColumnProfile,
    stated_unit: str,
    neighbors: Sequence[ColumnProfile],
    options: ReadOptions,
) -> NumberFormat:
    """Infer how a column's numbers are written.

    Parameters
    ----------
    stated_unit
        The unit that its heading or its format states, or "".
    neighbors
        The columns that may decide an ambiguous mark: all in a file delimited by semicolons, and
        otherwise none.
    """
    if column.stated_kind is CellKind.NUMBER and not any(
        isinstance(cell, str) and cell for cell in column.sample
    ):
        return NumberFormat(unit=stated_unit, bare_unit=stated_unit, na=options.na)
    cells = [cell for cell in column.cells if cell.kind in NUMERIC_KINDS]
    mark = (
        options.decimal or _find_evident_mark(cells) or _resolve_ambiguous_mark(column, neighbors)
    )
    cell_unit = _infer_cell_unit(cells)
    bare_unit: str | None = stated_unit
    if cell_unit and not stated_unit:
        # Beside 1:01.5, the number 59.5 is in seconds.
        bare_unit = "s" if any(cell.kind is CellKind.CLOCK for cell in cells) else None
    return NumberFormat(
        decimal_mark=mark or ".",
        is_mark_known=bool(mark),
        is_mark_stated=bool(options.decimal),
        unit=cell_unit or stated_unit,
        bare_unit=bare_unit,
        na=options.na,
    )


def _find_evident_mark(cells: Sequence[ParsedCell]) -> str | None:
    """Return the most common mark of the cells that parse with only one."""
    votes = Counter(cell.marks for cell in cells if len(cell.marks) == 1)
    return max(votes, key=votes.__getitem__, default=None)


def _resolve_ambiguous_mark(
    column: ColumnProfile, neighbors: Sequence[ColumnProfile]
) -> str | None:
    """Return the decimal mark if all marks are like that of 1,234; None if there is no mark."""
    texts = {
        position: cell
        for position, cell in enumerate(column.sample)
        if isinstance(cell, str) and parse_cell(cell).kind in NUMERIC_KINDS
    }
    marked = [position for position, text in texts.items() if re.search("[.,]", text)]
    if not marked:
        return None
    marks = {"," if "," in texts[position] else "." for position in marked}
    has_hundreds = _has_bare_hundreds(list(texts.values()))
    evidence = {
        _find_evident_mark(neighbor.cells)
        for neighbor in neighbors[:_MAX_EVIDENCE_COLUMNS]
        if _may_show_mark(neighbor)
    } - {None}
    if evidence == {","} and (marks == {"."} or (marks == {","} and not has_hundreds)):
        return ","
    if "," not in evidence and marks == {"."} and not has_hundreds:
        return "."
    if not neighbors and marks == {","} and has_hundreds:
        return "."
    raise LineError(
        column.lines[marked[0]],
        f"the mark in {quote_text(texts[marked[0]].strip())} may separate thousands or decimals, "
        f"and no value tells which. Name the decimal mark: {format_option('decimal', '.')} or "
        f"{format_option('decimal', ',')}",
    )


def _may_show_mark(column: ColumnProfile) -> bool:
    """Return whether a column holds decimals, and not times, dates or section numbers."""
    if column.kind not in (CellKind.NUMBER, CellKind.QUANTITY):
        return False
    is_numbering = column.is_increasing and all(
        re.fullmatch(r"[1-9]\d*\.[1-9]", text) for text in column.texts
    )
    return not is_numbering and not all(map(_TIME_OR_DATE.fullmatch, column.texts))


def _has_bare_hundreds(texts: Sequence[str]) -> bool:
    """Return whether numbers such as 472 stand among numbers such as 19,582."""
    magnitudes: dict[bool, list[float]] = {True: [], False: []}
    for text in texts:
        with_point = text.replace(",", ".")
        magnitudes["." in with_point].append(abs(parse_cell(with_point).value))
    largest_bare = max(magnitudes[False], default=0)
    return 100 <= largest_bare < 1000 and largest_bare > _MIN_BARE_RATIO * min(magnitudes[True])


def _infer_cell_unit(cells: Sequence[ParsedCell]) -> str:
    """Return the first unit that has the most common base unit; "" if most numbers are bare."""
    units = [cell.unit for cell in cells if cell.unit or cell.value]
    bases = Counter(map(get_base_unit, units))
    base = max(bases, key=bases.__getitem__, default="")
    return next((unit for unit in units if get_base_unit(unit) == base), "")
