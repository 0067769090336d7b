"""The parsing stage: a record batch becomes filtered numbers with their group keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa

from bayesnorm.errors import Refusal, format_option, quote_text
from bayesnorm.numerics.arrays import Floats, Ints, Mask, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.inference.columns import ColumnCondition
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.labels import (
    EncodedLabels,
    Keys,
    encode_trimmed_cells,
    format_cells,
    parse_labels,
)
from bayesnorm.reading.parsing.numbers import (
    NumberFormat,
    Numbers,
    create_parse_error,
    parse_numbers,
)
from bayesnorm.reading.parsing.residuals import compute_float_residuals
from bayesnorm.reading.table import Mixed, RecordBatch, refuse_rows

_CENSORING_SIGNS = {-1: "^(?:<=?|≤)$", 1: "^(?:>=?|≥)$"}


@array_dataclass
class ValueBatch:
    """The rows that are counted. Row i has the key `keys[codes[i]]`.

    Attributes
    ----------
    numbers
        One entry for each value column.
    ids
        By column index, the labels that may pair the rows.
    standard_errors
        Of the values, if they are estimates.
    """

    numbers: Sequence[Numbers]
    keys: Keys
    codes: Ints
    lines: Ints
    ids: Mapping[int, pa.Array]
    standard_errors: Floats | None = None

    def stack_columns(self) -> "ValueBatch":
        """Concatenate the value columns, and put each column's position first in its keys."""
        count = len(self.numbers)
        if count == 1:
            return self
        has_residuals = any(column.residuals is not None for column in self.numbers)
        has_sides = any(column.sides is not None for column in self.numbers)
        numbers = Numbers(
            np.concatenate([column.values for column in self.numbers]),
            np.concatenate([column.get_residuals() for column in self.numbers])
            if has_residuals
            else None,
            np.concatenate([column.get_sides() for column in self.numbers]) if has_sides else None,
        )
        positions, key_indices = np.divmod(np.arange(count * self.keys.count), self.keys.count)
        columns = [*Keys.from_range(count)[positions].columns, *self.keys[key_indices].columns]
        return ValueBatch(
            numbers=[numbers],
            keys=Keys(columns, len(positions)),
            codes=(np.arange(count)[:, None] * self.keys.count + self.codes).ravel(),
            lines=np.tile(self.lines, count),
            ids={index: pa.concat_arrays([labels] * count) for index, labels in self.ids.items()},
        )


@array_dataclass
class ParsedBatch:
    """A record batch with its numbers.

    Attributes
    ----------
    numbers
        By column index, for all rows.
    kept
        The rows that pass the filters; a slice if there is no filter.
    """

    records: RecordBatch
    numbers: Mapping[int, Numbers]
    kept: Mask | slice
    values: ValueBatch


def parse_batch(records: RecordBatch, plan: ReadPlan, is_exact: bool) -> ParsedBatch:
    """Parse, filter and key a batch. With `is_exact`, the values have their residuals."""
    roles = plan.roles
    numbers = {
        index: parse_numbers(
            records.cells[index], plan.formats[index], is_exact and index in roles.values
        )
        for index in roles.numeric_columns
    }
    kept: Mask | slice = slice(None)
    if roles.filters:
        kept = np.logical_and.reduce(
            [_test_condition(records, numbers, plan, condition) for condition in roles.filters]
        )
    if "detection_limit" in roles.limits:
        numbers |= {
            index: _substitute_limits(records, numbers, plan, index, kept) for index in roles.values
        }
    _require_parsed_cells(records, numbers, kept, plan)
    values = [_apply_censoring(records, numbers, plan, index, kept) for index in roles.values]
    key_columns = [*roles.keys] if roles.batch is None else [*roles.keys, roles.batch]
    keys, codes = parse_keys(records, plan, key_columns, kept)
    ids = {
        index: arrow.take_rows(*parse_column_labels(records, plan, index, kept))
        for index in plan.id_columns
    }
    batch = ValueBatch(values, keys, codes, records.lines[kept], ids)
    if "se" in roles.limits:
        [(_, index)] = roles.limits["se"]
        errors = numbers[cast(int, index)][kept]
        is_valid = (errors.values > 0) & (errors.get_sides() == 0) | np.isnan(values[0].values)
        refuse_rows(
            ~is_valid, batch.lines, "the standard error must be a number above 0. Correct the row."
        )
        batch = replace(batch, standard_errors=errors.values)
    return ParsedBatch(records, numbers, kept, batch)


def parse_column_labels(
    records: RecordBatch, plan: ReadPlan, index: int, rows: Mask | slice = slice(None)
) -> EncodedLabels:
    """Parse some rows of the column at `index` as labels."""
    cells = records.cells[index]
    if not isinstance(rows, slice):
        cells = arrow.take_rows(format_cells(cells), rows)
    return parse_labels(cells, records.lines[rows], plan.schema.columns[index].is_verbatim)


def parse_keys(
    records: RecordBatch, plan: ReadPlan, indices: Sequence[int], rows: Mask | slice
) -> tuple[Keys, Ints]:
    """Return the distinct keys of some rows, and each row's index into them."""
    columns = [parse_column_labels(records, plan, index, rows) for index in indices]
    return Keys.from_labels(columns, len(records.lines[rows]))


def _test_condition(
    records: RecordBatch,
    numbers: Mapping[int, Numbers],
    plan: ReadPlan,
    column_condition: ColumnCondition,
) -> Mask:
    """Return where a condition holds. An ordering keeps unparsed cells, to be refused later."""
    index, condition = column_condition
    if condition.number is None:
        labels, codes = parse_column_labels(records, plan, index)
        return condition.test_labels(labels)[codes]
    cells = records.cells[index]
    number_format = plan.formats.get(index, NumberFormat())
    if not isinstance(cells, Mixed) and cells.type == pa.float32():
        values = arrow.to_floats(cells.cast(pa.string()))  # so that 0.1 equals 0.1
    elif index in numbers:
        if condition.number and np.any(numbers[index].is_converted):
            raise Refusal(
                f"{quote_text(condition.text)} is ambiguous, because that column's values are in "
                "several units. Convert them to one unit."
            )
        values = numbers[index].values
    elif isinstance(cells, Mixed) or not pa.types.is_string(cells.type):
        values = parse_numbers(cells, number_format).values
    else:
        labels, codes = encode_trimmed_cells(cells)
        values = parse_numbers(labels, number_format).values[codes]
    return condition.test_numbers(values) | (np.isinf(values) & condition.is_ordering)


def _require_parsed_cells(
    records: RecordBatch, numbers: Mapping[int, Numbers], kept: Mask | slice, plan: ReadPlan
) -> None:
    """Refuse the first kept row that has a cell which does not parse."""
    failures = []
    for index, column in numbers.items():
        is_unparsed = np.isinf(column.values)
        if not isinstance(kept, slice):
            is_unparsed &= kept
        if is_unparsed.any():
            failures.append((int(np.argmax(is_unparsed)), index))
    if failures:
        row, index = min(failures)
        [cell] = arrow.to_strings(format_cells(records.cells[index])[row : row + 1])
        raise create_parse_error(cell, records.lines[row], plan.formats[index])


def _substitute_limits(
    records: RecordBatch,
    numbers: Mapping[int, Numbers],
    plan: ReadPlan,
    index: int,
    kept: Mask | slice,
) -> Numbers:
    """Return a column in which ND cells and left-censored rows have the detection limit."""
    column = numbers[index]
    is_unparsed = np.isinf(column.values)
    is_censored = is_unparsed.copy()
    if is_unparsed.any():
        texts = arrow.take_rows(format_cells(records.cells[index]), is_unparsed)
        is_censored[is_unparsed] = arrow.match_regex(texts, rf"^\s*(?:{grammar.BELOW_LIMIT})\s*$")
    for value_index, side, condition in plan.roles.censoring:
        if (value_index, side) == (index, -1):
            # An ordering also holds for a cell that does not parse, which must still be refused.
            is_valid = ~(is_unparsed & condition[1].is_ordering)
            is_censored |= _test_condition(records, numbers, plan, condition) & is_valid
    [(_, term)] = plan.roles.limits["detection_limit"]
    unit = plan.formats[index].unit
    limits = numbers[term].values if isinstance(term, int) else float(term.convert_to(unit))
    values = np.where(is_censored, limits, column.values)
    refuse_rows(
        (is_censored & np.isnan(values))[kept],
        records.lines[kept],
        "the value is censored, but its detection limit is missing. Enter it.",
    )
    residuals = column.residuals
    if residuals is not None:
        residuals = np.where(is_censored, compute_float_residuals(values), residuals)
    sides = np.where(is_censored, -1, column.get_sides()).astype(np.int8)
    return replace(column, values=values, residuals=residuals, sides=sides if sides.any() else None)


def _apply_censoring(
    records: RecordBatch,
    numbers: Mapping[int, Numbers],
    plan: ReadPlan,
    index: int,
    kept: Mask | slice,
) -> Numbers:
    """Return a column's kept rows, with the sides that conditions and columns of signs give."""
    marks = [
        (side, _test_condition(records, numbers, plan, condition))
        for value_index, side, condition in plan.roles.censoring
        if value_index == index
    ]
    for flag in plan.roles.flags:
        if flag.value_index == index and flag.is_unambiguous:
            labels, codes = encode_trimmed_cells(records.cells[flag.index])
            for side, pattern in _CENSORING_SIGNS.items():
                if (is_sign := arrow.match_regex(labels, pattern)).any():
                    marks.append((side, is_sign[codes]))
    column = numbers[index][kept]
    lines = records.lines[kept]
    for side, is_marked in marks:
        is_censored = is_marked[kept]
        sides = column.get_sides()
        refuse_rows(
            is_censored & np.isnan(column.values),
            lines,
            "the value is marked as censored, but is missing. Write its limit as the value, or "
            f"give {format_option('detection_limit')}.",
        )
        refuse_rows(
            is_censored & (sides == -side),
            lines,
            "the value is marked as both left- and right-censored. Correct the row or the "
            "conditions.",
        )
        if is_censored.any():
            column = replace(column, sides=np.where(is_censored, side, sides).astype(np.int8))
    return column
