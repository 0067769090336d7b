"""Conversion of a column of cells to numbers in one unit."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesnorm.errors import LineError, format_option, quote_text
from bayesnorm.numerics.arrays import Floats, Ints, Mask, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, CellKind, normalize_text, parse_cell
from bayesnorm.reading.parsing.labels import encode_labels
from bayesnorm.reading.parsing.residuals import compute_decimal_residuals, compute_float_residuals
from bayesnorm.reading.table import UNSTORED_FORMULA, Cells, MalformedRowError, Mixed
from bayesnorm.units import get_base_unit, get_conversion_factor, is_unit

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"ee")
_SHORT_CLOCK = r"^\d+:\d\d$"
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class NumberFormat:
    """How the numbers of a column are written.

    Attributes
    ----------
    is_mark_known
        False if no sampled cell had a mark. A thousands separator is then refused.
    is_mark_stated
        Whether the user gave `decimal_mark`.
    unit
        The unit to which the values are converted.
    bare_unit
        The unit of a number that is written without one; None if each needs its unit.
    allows_conversion
        False if a spec limit without a unit applies to the values.
    allows_short_clock
        False if the heading suggests that 7:30 is h:mm, and not m:ss.
    column_factor
        The factor from the unit that the column is written in to `unit`.
    """

    decimal_mark: str = "."
    is_mark_known: bool = True
    is_mark_stated: bool = False
    unit: str = ""
    bare_unit: str | None = ""
    na: tuple[str, ...] = ()
    allows_conversion: bool = True
    allows_short_clock: bool = True
    column_factor: float = 1


@array_dataclass
class Numbers:
    """A parsed column. An optional attribute is None if it would be zero in every row.

    Attributes
    ----------
    values
        NaN where the cell is missing, and infinite where it does not parse.
    residuals
        The exact decimal minus the float, if that was requested.
    sides
        -1 where the true value is below the given one, and 1 where it is above.
    is_grouped
        Where an ambiguous mark, as in 1,234, was taken for a thousands separator.
    is_converted
        Where the cell was in another unit than the column's.
    """

    values: Floats
    residuals: Floats | None = None
    sides: Ints | None = None
    is_grouped: Mask | None = None
    is_converted: Mask | None = None

    def __getitem__(self, rows: Mask | slice) -> "Numbers":
        return Numbers(
            **{name: array[rows] for name, array in vars(self).items() if array is not None}
        )

    def get_residuals(self) -> Floats:
        """Return `residuals`, with zeros for None."""
        return np.zeros(len(self.values)) if self.residuals is None else self.residuals

    def get_sides(self) -> Ints:
        """Return `sides`, with zeros for None."""
        return np.zeros(len(self.values), np.int8) if self.sides is None else self.sides


def parse_numbers(cells: Cells, number_format: NumberFormat, is_exact: bool = False) -> Numbers:
    """Parse a column. With `is_exact`, also compute the residuals."""
    if isinstance(cells, Mixed):
        return _parse_mixed(cells, number_format, is_exact)
    units = None
    if pa.types.is_string(cells.type):
        numbers, units = _parse_texts(cells, number_format, is_exact)
    elif pa.types.is_decimal(cells.type) or (is_exact and not pa.types.is_floating(cells.type)):
        # Arrow rounds a decimal correctly only by way of its digits.
        numbers = _cast_texts(cells.cast(pa.string()), is_exact)
    else:
        numbers = Numbers(arrow.to_floats(cells))
    float_type = np.float32 if cells.type == pa.float32() else np.float64
    return _convert_units(
        _mask_na_numbers(numbers, number_format, float_type), units, number_format
    )


def _parse_mixed(cells: Mixed, number_format: NumberFormat, is_exact: bool) -> Numbers:
    stored = Numbers(cells.numbers, compute_float_residuals(cells.numbers) if is_exact else None)
    stored = _mask_na_numbers(stored, number_format, np.float64)
    stored = _convert_units(stored, cells.units, number_format)
    if not arrow.get_lengths(cells.texts).any():
        return stored
    written = parse_numbers(cells.texts, number_format, is_exact)
    is_text = np.isnan(cells.numbers)
    conversions = [part.is_converted for part in (stored, written) if part.is_converted is not None]
    return replace(
        written,
        values=np.where(is_text, written.values, stored.values),
        residuals=np.where(is_text, written.get_residuals(), stored.get_residuals()),
        is_converted=np.logical_or.reduce(conversions) if conversions else None,
    )


def _parse_texts(
    cells: pa.Array, number_format: NumberFormat, is_exact: bool
) -> tuple[Numbers, pa.Array | None]:
    """Return the numbers, and the units that they were written with, if any.

    Arrow's cast is tried on the raw text and on the normalized text before the full grammar.
    """
    for is_raw in (True, False):
        texts = _nullify_missing(cells if is_raw else _normalize_texts(cells), number_format.na)
        if number_format.decimal_mark == ",":
            texts = arrow.translate_bytes(texts, _SWAP_MARKS)
        try:
            texts[:64].cast(pa.float64())  # Each failing cell is slow, so a few are tried first.
            return _cast_texts(texts, is_exact), None
        except pa.ArrowInvalid:
            continue
    return _parse_with_grammar(texts, number_format, is_exact)


def _cast_texts(texts: pa.Array, is_exact: bool) -> Numbers:
    values = arrow.to_floats(texts)
    return Numbers(values, compute_decimal_residuals(texts, values) if is_exact else None)


def _parse_with_grammar(
    texts: pa.Array, number_format: NumberFormat, is_exact: bool
) -> tuple[Numbers, pa.Array]:
    groups = _extract_groups(texts, grammar.VALUE)
    digits = groups["digits"]
    is_number = arrow.get_lengths(digits) > 0
    is_grouped = arrow.match_regex(digits, r"^\d{1,3},\d{3}$")
    for separator in ", '":
        if separator.encode() in arrow.get_bytes(digits):
            digits = pc.replace_substring(digits, separator, "")
    digits = arrow.set_nulls(arrow.translate_bytes(digits, _FORTRAN_EXPONENT), ~is_number)
    values = arrow.to_floats(digits) * np.where(arrow.match_regex(groups["sign"], "-"), -1, 1)
    sides = arrow.match_regex(groups["side"], ">").astype(np.int8)
    sides -= arrow.match_regex(groups["side"], "<")
    units = arrow.join_strings(groups["currency"], groups["unit"])
    is_unparsed = arrow.is_valid(texts) & ~is_number
    is_minutes = None
    if get_base_unit(number_format.unit) == "s":
        is_minutes = arrow.match_regex(groups["unit"], "^m$")  # Among durations, 2m is 2 minutes.
        is_unparsed |= is_minutes
        values[is_unparsed] = _parse_durations(arrow.take_rows(texts, is_unparsed))
        units = arrow.replace_rows(units, is_unparsed, "s")
        if not number_format.allows_short_clock:
            values[arrow.match_regex(texts, _SHORT_CLOCK)] = np.inf
    else:
        values[is_unparsed] = np.inf
    residuals = None
    if is_exact:
        residuals = compute_decimal_residuals(digits, np.where(is_unparsed, 0, values))
    return Numbers(values, residuals, sides if sides.any() else None, is_grouped, is_minutes), units


def _normalize_texts(texts: pa.Array) -> pa.Array:
    data = arrow.get_bytes(texts)
    if not data.isascii():
        for homoglyph, replacement in grammar.HOMOGLYPHS.items():
            if homoglyph.encode() in data:
                texts = pc.replace_substring(texts, homoglyph, replacement)
    if (b"^" in data or not data.isascii()) and arrow.match_regex(
        texts, grammar.POWER_OF_TEN
    ).any():
        return arrow.from_strings(list(map(normalize_text, arrow.to_strings(texts))))
    return pc.ascii_trim(texts, grammar.PADDING)


def _nullify_missing(texts: pa.Array, na: tuple[str, ...]) -> pa.Array:
    codes = [normalize_text(code).lower() for code in na]
    # Few missing-value codes end in a digit: the user's, and LibreOffice's Err:502.
    if any(code[-1:].isdigit() for code in codes) or b":" in arrow.get_bytes(texts):
        rows: Ints = np.arange(len(texts))
    else:
        rows = arrow.find_nondigit_endings(texts)
    if len(rows) == 0:
        return texts
    candidates = arrow.take_rows(texts, rows)
    is_missing = np.zeros(len(texts), dtype=bool)
    is_missing[rows] = arrow.match_regex(candidates, f"^(?:{grammar.MISSING})$")
    if codes:
        is_code = pc.is_in(pc.utf8_lower(candidates), arrow.from_strings(codes))
        is_missing[rows] |= arrow.to_mask(is_code)
    return arrow.set_nulls(texts, is_missing)


def _mask_na_numbers(numbers: Numbers, number_format: NumberFormat, float_type: type) -> Numbers:
    """Match numeric `na` codes by value, so that -999 also matches -999.0."""
    table = grammar.SWAP_MARKS if number_format.decimal_mark == "," else {}
    spellings = {*number_format.na, *(code.translate(table) for code in number_format.na)}
    cells = [parse_cell(code) for code in spellings if not re.search("[<>≤≥]", code)]
    codes = [float(float_type(cell.value)) for cell in cells if cell.kind is CellKind.NUMBER]
    if not codes:
        return numbers
    return replace(numbers, values=np.where(np.isin(numbers.values, codes), np.nan, numbers.values))


def _extract_groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return each named group of `pattern`, with "" where a string does not match."""
    matches = pc.extract_regex(texts, f"^(?:{pattern})$")
    return {field.name: matches.field(index) for index, field in enumerate(matches.type)}


def _parse_durations(texts: pa.Array) -> Floats:
    """Return seconds, or infinity where a string is not a duration."""
    seconds = np.full(len(texts), np.inf)
    for pattern in (grammar.CLOCK, grammar.DURATION):
        groups = _extract_groups(texts, pattern).values()
        amounts = np.array(
            [
                arrow.to_floats(arrow.set_nulls(group, arrow.get_lengths(group) == 0))
                for group in groups
            ]
        )
        totals = round_significant(np.nansum(amounts.T * grammar.SECONDS_PER_GROUP, axis=1))
        seconds = np.where(np.isnan(amounts).all(axis=0), seconds, totals)
    return seconds


def _convert_units(
    numbers: Numbers, units: pa.Array | None, number_format: NumberFormat
) -> Numbers:
    """Convert to the column's unit. A value that does not convert becomes infinite, unless 0."""
    if units is None and number_format.bare_unit == number_format.unit:
        return numbers
    names, codes = (arrow.from_strings([""]), 0) if units is None else encode_labels(units)
    factors = np.array([_get_cell_factor(name, number_format) for name in names.to_pylist()])
    if (factors == 1).all():
        return numbers
    factor = factors[codes]
    is_unchanged = (factor == 1) | (numbers.values == 0)
    values = np.where(is_unchanged, numbers.values, round_significant(numbers.values * factor))
    is_converted = np.isfinite(factor) & (factor != 1) & ~np.isnan(values)
    if numbers.is_converted is not None:
        is_converted |= numbers.is_converted
    residuals = numbers.residuals
    if residuals is not None:
        residuals = np.where(is_unchanged, residuals, compute_float_residuals(values))
    return replace(numbers, values=values, residuals=residuals, is_converted=is_converted)


def _get_cell_factor(cell_unit: str, number_format: NumberFormat) -> float:
    """Return the factor from a cell's unit to the column's, or infinity if there is none."""
    unit = cell_unit or number_format.bare_unit
    if unit == number_format.unit:
        return 1
    # A rare symbol is more likely a typo or a qualifier than the unit that Pint takes it for.
    if unit is None or not (is_unit(unit) or unit == number_format.bare_unit):
        return math.inf
    factor = get_conversion_factor(unit, number_format.unit)
    return (
        float(factor) if factor == 1 or (factor and number_format.allows_conversion) else math.inf
    )


def round_significant(values: Floats, digit_count: int = 15) -> Floats:
    """Round to `digit_count` significant digits, so that 1.02 s and 1020 ms are the same float."""
    power = 10.0 ** np.clip(digit_count - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
    return np.where((power > 1) & (power < 1e22), np.rint(values * power) / power, values)


def create_parse_error(cell: str, line: int, number_format: NumberFormat) -> LineError:
    """Return the error for a cell that does not parse.

    `na` is never the advice for a value beyond a limit, since dropping those biases the result.
    """
    text = normalize_text(cell)
    quoted = quote_text(cell.strip())
    parsed = parse_cell(cell)
    if text == UNSTORED_FORMULA:
        problem = "a formula has no stored value. Open the workbook in a spreadsheet, and save it."
    elif not text.strip("#"):
        problem = f"{quoted} hides a number. Widen its column, and export it again."
    elif re.fullmatch(grammar.INFINITY, text) or math.isinf(parsed.value):
        problem = f"{quoted} is infinite or too large. Correct it, or write a limit, as in >100."
    elif re.match(_SHORT_CLOCK, text) and not number_format.allows_short_clock:
        problem = (
            f"{quoted} may be hours and minutes in the heading's unit. Write it as {text}:00 or, "
            "if it is minutes and seconds, end the heading with (m:ss)."
        )
    elif parsed.kind in NUMERIC_KINDS and number_format.decimal_mark not in parsed.marks:
        problem = (
            f"{quoted} and the rest of its column have different decimal marks. Correct it: the "
            f"column is read with a decimal {_MARK_NAMES[number_format.decimal_mark]}, unless "
            f"{format_option('decimal')} names the other."
        )
    elif parsed.kind is not CellKind.NUMBER and re.fullmatch(
        f"{grammar.NON_DETECT}|{grammar.LEFT_CENSORED_FLAG}", text
    ):
        problem = (
            f"{quoted} is a censored value. Write it as its limit, as in <0.5 or >100, or give a "
            f"non-detect's {format_option('detection_limit')}."
        )
    elif parsed.unit and not number_format.allows_conversion and number_format.unit:
        problem = (
            f"{quoted} is not in {number_format.unit} as the first value is, and the spec limits "
            "have no unit. Write each limit with its unit."
        )
    elif parsed.kind in NUMERIC_KINDS and number_format.unit:
        state = (
            f"is in {parsed.unit}, which does not convert to"
            if parsed.unit
            else "has no unit, unlike"
        )
        return MalformedRowError(
            line, f"{quoted} {state} the column's {number_format.unit}. Write it in that unit."
        )
    else:
        advice = (
            "Correct it. If it stands for a value beyond a limit, write that limit, as in <0.5; if "
            "it marks a missing value, add "
            f"{format_option('na', cell.strip()[:60])}."
        )
        return MalformedRowError(line, f"{quoted} is not a number.", advice)
    return LineError(line, problem)
