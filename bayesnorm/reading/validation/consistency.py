"""Checks that apply to every row, and the columns that must be constant within a group."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesnorm.bounds import Bound
from bayesnorm.errors import LineError, Refusal, format_option, quote_text
from bayesnorm.numerics.arrays import Ints
from bayesnorm.reading import arrow
from bayesnorm.reading.batch import ParsedBatch, ValueBatch, parse_column_labels
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.inference.qualifiers import are_units, has_unit_heading, may_be_units
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.labels import Key, encode_trimmed_cells
from bayesnorm.reading.parsing.numbers import NumberFormat, Numbers, parse_numbers
from bayesnorm.reading.table import TableReader
from bayesnorm.reading.validation.flags import check_known_flags
from bayesnorm.units import get_conversion_factor

# How far above all other values a thousands separator may put a value. One other value says less
# about the column than several do.
_MAX_GROUPED_RATIO = 60
_MAX_GROUPED_RATIO_TO_SINGLE_VALUE = 250


def validate_batch(batch: ParsedBatch, plan: ReadPlan) -> None:
    """Refuse the rows of a batch that parse, but would be misread."""
    for index in [*plan.roles.values, *plan.roles.limit_columns]:
        if batch.numbers[index].is_grouped is not None:
            _check_thousands(
                batch.numbers[index][batch.kept], batch.values.lines, plan.formats[index]
            )
    for flag in plan.roles.flags:
        check_known_flags(batch, plan, flag)
    for index in plan.roles.unseen:
        _check_unseen_column(batch, plan, index)
    if plan.options.log:
        _check_positive(batch.values, plan)


def _check_thousands(numbers: Numbers, lines: Ints, number_format: NumberFormat) -> None:
    """Refuse a thousands separator that has no evidence, or that puts values far above the rest."""
    assert numbers.is_grouped is not None
    magnitudes = np.abs(numbers.values)
    is_grouped = numbers.is_grouped & (magnitudes > 0)
    is_plain = ~numbers.is_grouped & (magnitudes > 0)
    if number_format.is_mark_stated or not is_grouped.any():
        return
    max_ratio = _MAX_GROUPED_RATIO if is_plain.sum() > 1 else _MAX_GROUPED_RATIO_TO_SINGLE_VALUE
    is_far = (
        is_plain.any() and magnitudes[is_grouped].min() > max_ratio * magnitudes[is_plain].max()
    )
    if is_far or not number_format.is_mark_known:
        row = np.argmax(is_plain if 0 < is_plain.sum() < is_grouped.sum() else is_grouped)
        raise LineError(
            lines[row],
            f"this value would be {numbers.values[row]:.15g}, unlike the rest, if the marks in its "
            "column separate thousands as well as decimals. Write them all one way, or name the "
            f"decimal mark with {format_option('decimal', number_format.decimal_mark)}",
        )


def _check_unseen_column(batch: ParsedBatch, plan: ReadPlan, index: int) -> None:
    """Refuse numbers in a column that was blank when the value columns were chosen."""
    labels, codes = encode_trimmed_cells(batch.records.cells[index])
    is_number = arrow.match_regex(labels, r"^[-+<>]? ?[.,]?\d[\d.,eE+-]* ?\pL{0,4}$")
    is_filled = ~arrow.match_regex(labels, f"^(?:{grammar.MISSING})$")
    if 2 * is_number.sum() > is_filled.sum():
        raise LineError(
            batch.records.lines[np.argmax(is_number[codes])],
            f"numbers start here in the column {quote_text(plan.columns[index].title)}, which is "
            f"blank above. Name each column of values with {format_option('column')}.",
        )


def _check_positive(batch: ValueBatch, plan: ReadPlan) -> None:
    """Refuse a value without a logarithm. A comparison accepts a measured 0, but no limit of 0."""
    for numbers in batch.numbers:
        is_invalid = numbers.values <= 0
        if plan.options.is_comparison and is_invalid.any():
            is_invalid &= (numbers.values < 0) | (numbers.get_sides() != 0)
        if is_invalid.any():
            row = np.argmax(is_invalid)
            flag = format_option("log", True)
            advice = (
                numbers.values[row] == 0 and plan.schema.zero_advice
            ) or f"Correct it, or leave out {flag}."
            raise LineError(
                batch.lines[row],
                f"{numbers.values[row]:g} has no logarithm; {flag} needs values above 0. {advice}",
            )


class Occurrence(NamedTuple):
    """The first line of a batch on which a column has `text` for `key`."""

    column_index: int
    key: Key | float  # a group's key, or the number in an equality condition
    text: str
    line: int


def find_occurrences(batch: ParsedBatch, plan: ReadPlan) -> Iterator[Occurrence]:
    """Yield the distinct limits and units of each group, and the spellings of compared numbers."""
    for index in plan.roles.limit_columns:
        if index in plan.roles.row_limit_columns:
            continue
        values = batch.numbers[index].values[batch.kept]
        distinct, value_codes = np.unique(values, return_inverse=True)
        texts = ["" if np.isnan(value) else repr(value) for value in distinct.tolist()]
        yield from _find_group_occurrences(batch, plan, index, texts, value_codes)
    for value_index, index in plan.roles.units.items():
        labels, codes = parse_column_labels(batch.records, plan, index, batch.kept)
        is_missing = np.isnan(batch.numbers[value_index].values[batch.kept])
        yield from _find_group_occurrences(
            batch, plan, index, [*labels.to_pylist(), ""], np.where(is_missing, len(labels), codes)
        )
    for index, condition in plan.roles.conditions:
        if condition.number and condition.number % 1 and not condition.is_ordering:
            labels, codes = encode_trimmed_cells(batch.records.cells[index])
            values = parse_numbers(labels, plan.formats.get(index, NumberFormat())).values
            for code in np.flatnonzero(values == condition.number):
                line = batch.records.lines[np.argmax(codes == code)]
                yield Occurrence(index, condition.number, labels[code].as_py(), int(line))


def _find_group_occurrences(
    batch: ParsedBatch, plan: ReadPlan, index: int, texts: list[str], codes: Ints
) -> Iterator[Occurrence]:
    values = batch.values
    keys = values.keys.to_tuples()
    _, first_rows = np.unique(values.codes.astype(np.int64) * len(texts) + codes, return_index=True)
    for row in np.sort(first_rows):
        if text := texts[codes[row]]:
            key = keys[values.codes[row]][: len(plan.roles.keys)]
            yield Occurrence(index, key, text, int(values.lines[row]))


@dataclass
class GroupConstants:
    """The spec limits and units of each group, which must not vary within it."""

    plan: ReadPlan
    _first: dict[tuple[int, Key | float], Occurrence] = field(default_factory=dict)

    def add(self, occurrence: Occurrence, reader: TableReader) -> None:
        """Record an occurrence, and refuse it if it contradicts an earlier one."""
        first = self._first.setdefault((occurrence.column_index, occurrence.key), occurrence)
        if first.text != occurrence.text:
            problem = self._describe_conflict(
                occurrence, first.text, reader.format_location(first.line)
            )
            if problem:
                raise LineError(occurrence.line, problem)

    def _describe_conflict(self, occurrence: Occurrence, earlier: str, location: str) -> str | None:
        index, key, text, _ = occurrence
        column = self.plan.columns[index]
        alternative = f"or keep them apart with {format_option('by')}"
        if isinstance(key, float):
            if text.rstrip("0") != earlier.rstrip("0"):
                return None
            return (
                f"{text} here and {earlier} on {location} are one number, but may be two labels. "
                f'To match the label, quote it: {column.title} = "{text}". To match both, use '
                ">= and <=."
            )
        if index in self.plan.roles.limit_columns:
            return (
                f"the spec limit is {text}, but {earlier} on {location}, in the same group. "
                f"Correct it, {alternative}."
            )
        roles = self.plan.roles
        is_unit_column = are_units if index in (roles.batch, roles.pair_by) else may_be_units
        # Without a factor, KG is kg; but MW is not mW.
        is_assumed_equal = text.lower() == earlier.lower() or self.plan.options.same_unit
        if (
            not is_unit_column(column, text, earlier)
            or (get_conversion_factor(text, earlier) or is_assumed_equal) == 1
        ):
            return None
        problem = (
            f"this value is in {quote_text(text)}, but that on {location} is in "
            f"{quote_text(earlier)}. Convert them to one unit, {alternative}."
        )
        if are_units(column, text, earlier):
            return problem
        return f"{problem} If these labels are not units, add {format_option('same_unit', True)}."

    def get_unit(self, index: int, key: Key | float) -> str | None:
        """Return the unit of a column of values or limits in one group."""
        if unit := self.plan.formats[index].unit:
            return unit
        first = self._first.get((self.plan.roles.units.get(index, -1), key))
        if first is None:
            return None
        column = self.plan.columns[first.column_index]
        # An unknown label is a unit after its value, but a ward or a part before it or as a key.
        is_suffix = (
            has_unit_heading(column)
            and column.index > index
            and column.index not in (*self.plan.roles.keys, self.plan.roles.batch)
        )
        return (
            first.text if (may_be_units if is_suffix else are_units)(column, first.text) else None
        )

    def check_detection_limit_units(self) -> None:
        """Refuse detection limits or standard errors that a column puts in another unit."""
        roles = self.plan.roles
        for limit_index, (_, key), index in product(
            roles.row_limit_columns, self._first, roles.values
        ):
            unit, value_unit = self.get_unit(limit_index, key), self.get_unit(index, key)
            if unit and value_unit and get_conversion_factor(unit, value_unit) != 1:
                raise Refusal(
                    f"{quote_text(self.plan.columns[limit_index].title)} is in {quote_text(unit)}, "
                    f"and the values in {quote_text(value_unit)}. Convert them to one unit."
                )

    def compute_limit(self, name: str, value_index: int, key: Key) -> float:
        """Return the limit "lsl" or "usl" of one group, or NaN if it or a term is absent."""
        unit = self.get_unit(value_index, key)
        if name not in self.plan.roles.limits:
            bound = getattr(self.plan.options, name)
            return np.nan if bound is None else float(bound.convert_to(unit, is_spec_limit=True))
        terms = self.plan.roles.limits[name]
        total = Decimal(0)
        for sign, term in terms:
            bound = term if isinstance(term, Bound) else self._get_limit_term(term, key, unit)
            if bound is None:
                return np.nan
            total += sign * bound.convert_to(unit, is_spec_limit=len(terms) == 1)
        return float(total)

    def _get_limit_term(self, index: int, key: Key, value_unit: str | None) -> Bound | None:
        """Return a group's value in limit column `index`, or None if it is blank."""
        if (first := self._first.get((index, key))) is None:
            return None
        unit = self.get_unit(index, key) if value_unit or index in self.plan.roles.units else None
        other_units = {self.get_unit(other, key) for other in self.plan.roles.limit_columns}
        if value_unit and not unit and other_units - {None, value_unit}:
            raise Refusal(
                f"{quote_text(self.plan.columns[index].title)} has no unit, and the values and "
                "another limit have different ones. State its unit in brackets in its heading."
            )
        return Bound(Decimal(first.text), unit or "")
