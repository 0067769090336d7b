"""Inference of the columns that qualify the values: their units, and censoring flags."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bayesnorm.reading.inference.profiles import ColumnProfile
from bayesnorm.reading.names import normalize_name
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, format_cell
from bayesnorm.units import get_bracketed_text, is_pint_unit, is_unit

_UNIT_HEADING = re.compile(r"(.*[\W_]|.*[a-z](?=[A-Z]))?(?i:units?|uom|einheit|unité|unidad)")
_FLAG_HEADING = re.compile(r"qual(ifier)?s?\b|flag", re.IGNORECASE)
# A column that is blank in the sample is read in full to detect later flags. At most this many are,
# nearest to the first value column.
_MAX_BLANK_FLAG_COLUMNS = 50
# This keeps the search for a flag's target column linear in the width of the table.
_MAX_TARGET_DISTANCE = 100


@dataclass(frozen=True)
class FlagColumn:
    """A column that may mark the values of column `value_index` as censored.

    Attributes
    ----------
    is_unambiguous
        Whether its flags can apply to no other column. Its `<` and `>` are then used.
    is_dedicated
        Whether its heading or sample shows that it holds flags. If not, it is blank in the
        sample, and is a flag column only in record batches where it holds nothing but qualifiers.
    """

    index: int
    value_index: int
    is_unambiguous: bool
    is_dedicated: bool


def find_unit_columns(
    columns: Sequence[ColumnProfile],
    value_indices: Sequence[int],
    limit_indices: Sequence[int],
    is_space_delimited: bool,
) -> dict[int, int]:
    """Map a column of values or limits to the column that may hold its units.

    Between two neighbors a unit belongs to the left one, unless that numbers the rows. Two kinds of
    owner share it with values that have no other: a limit, as in `y,lsl,usl,unit`, and integers
    whose unit would vary, as in `year,unit,value`.
    """
    targets = {*value_indices, *limit_indices}
    candidates = [
        column
        for column in columns
        if column.index not in targets
        and _has_units(column, is_space_delimited and column.index - 1 in value_indices)
    ]
    owned: dict[int, int] = {}
    shared: dict[int, int] = {}
    # Labels such as A and B resemble units too, so the best-ranked column is applied last.
    for column in sorted(candidates, key=_rank_unit_column):
        left = columns[column.index - 1]
        # Distinct integers are no ids here, since they may be depths or doses.
        neighbors = (
            {*targets, left.index} if left.has_ids and not left.counts_from_start else targets
        )
        owner, *others = find_owner_columns(columns, column, neighbors) or [column.index]
        owned[owner] = column.index
        if owner in limit_indices and find_target_by_name(columns, column) is None:
            shared |= {
                index: column.index
                for index in value_indices
                if not get_bracketed_text(columns[index].title)
            }
        elif columns[owner].integers and len(column.texts) > 1:
            shared |= dict.fromkeys(others, column.index)
    return {index: unit for index, unit in (shared | owned).items() if index in targets}


def _rank_unit_column(column: ColumnProfile) -> tuple[bool, bool]:
    return has_unit_heading(column), any(len(text) > 1 for text in column.texts)


def has_unit_heading(column: ColumnProfile) -> bool:
    """Return whether the heading says unit, which may also mean a ward or a part."""
    return bool(_UNIT_HEADING.fullmatch(column.name or ""))


def _has_units(column: ColumnProfile, may_be_split_from_values: bool) -> bool:
    if has_unit_heading(column) or (may_be_split_from_values and not column.name and column.texts):
        return not column.texts or may_be_units(column, *column.texts)
    return has_common_units(column)


def has_common_units(column: ColumnProfile) -> bool:
    """Return whether the sample has text, and all of it is common unit symbols."""
    texts = filter(None, (format_cell(cell).strip() for cell in column.sample))
    return all(map(is_unit, texts)) and not column.has_only_qualifiers and bool(column.texts)


def are_units(column: ColumnProfile, *labels: str) -> bool:
    """Return whether `labels` are evidently units. Single letters need a heading that says so."""
    if has_unit_heading(column):
        return any(
            is_unit(text.lower()) or is_unit(text) or text[0].islower()
            for text in (*labels, *column.texts)
        )
    return max(map(len, labels)) > 1 and all(
        is_unit(text) or (not column.name and text.islower() and is_pint_unit(text))
        for text in labels
    )


def may_be_units(column: ColumnProfile, *labels: str) -> bool:
    """Return whether `labels` may be units, known or not. Ids have digits, or do not repeat."""
    is_candidate = has_unit_heading(column) or (
        not column.name and 1 < len(column.texts) < len(column.cells)
    )
    has_digits = re.search(r"\d", "".join(labels))
    return (is_candidate and not has_digits) or are_units(column, *labels)


def find_flag_columns(
    columns: Sequence[ColumnProfile],
    value_indices: Sequence[int],
    used: Collection[int],
    tested: Collection[tuple[int, int]],
) -> list[FlagColumn]:
    """Return the columns that may hold a laboratory's qualifiers for `value_indices`.

    One that may also be another value's is left out if this value has flags of its own: those that
    a condition tests, or those under the same heading.

    Parameters
    ----------
    used
        The indices of the columns that have another role.
    tested
        For each censoring condition, the indices of its value column and of the column it tests.
    """
    unused = [column for column in columns if column.index not in used]
    dedicated = [column for column in unused if _holds_flags(column)]
    blank = [column for column in unused if column.has_only_qualifiers and not _holds_flags(column)]
    blank.sort(key=lambda column: abs(column.index - value_indices[0]))
    owners = {
        column.index: find_owner_columns(columns, column, value_indices)
        for column in dedicated + blank[:_MAX_BLANK_FLAG_COLUMNS]
    }
    unnamed = [index for index in owners if find_target_by_name(columns, columns[index]) is None]
    flags = []
    for value_index in value_indices:
        indices = [index for index in owners if value_index in owners[index]]
        # In `result,MDL,flag`, the flags are not those of their neighbor.
        if not any(_holds_flags(columns[index]) for index in indices):
            indices = sorted({*indices, *unnamed})
        for index in indices:
            is_unambiguous = owners[index] == [value_index]
            competing_columns = [
                other for other in indices if other != index and not is_unambiguous
            ]
            if not any(
                (value_index, other) in tested
                or (
                    owners[other] == [value_index]
                    and _is_repeated_heading(columns[index], columns[other])
                )
                for other in competing_columns
            ):
                flags.append(
                    FlagColumn(index, value_index, is_unambiguous, _holds_flags(columns[index]))
                )
    return flags


def _is_repeated_heading(*columns: ColumnProfile) -> bool:
    """Return whether one heading repeats the other, as in `flag,a,flag.1,b`."""
    shorter, longer = sorted(column.title for column in columns)
    return longer.startswith(shorter)


def _holds_flags(column: ColumnProfile) -> bool:
    if _FLAG_HEADING.search(column.name or "") and column.kind not in NUMERIC_KINDS:
        return True
    if column.has_only_qualifiers:
        return bool(column.cells)
    return not {"<", ">", "<=", ">="}.isdisjoint(column.sample)


def find_owner_columns(
    columns: Sequence[ColumnProfile], qualifier: ColumnProfile, value_indices: Collection[int]
) -> list[int]:
    """Return the indices of the numeric columns to which a column of units or flags may belong.

    That is the column whose heading it extends, or else its nearest neighbor that does not hold
    ids. Two neighbors at the same distance are both returned, the left one first.
    """
    if (named_target := find_target_by_name(columns, qualifier)) is not None:
        return [named_target]
    for distance in range(1, _MAX_TARGET_DISTANCE):
        neighbors = [
            index
            for index in (qualifier.index - distance, qualifier.index + distance)
            if index in value_indices
            or (0 <= index < len(columns) and _holds_measurements(columns[index]))
        ]
        if neighbors:
            return neighbors
    return []


def _holds_measurements(column: ColumnProfile) -> bool:
    return column.kind in NUMERIC_KINDS and not column.has_ids


def find_target_by_name(columns: Sequence[ColumnProfile], flags: ColumnProfile) -> int | None:
    """Return the numeric column whose name is part of that of `flags`, as pb of pb_flag."""
    nearby = columns[
        max(flags.index - _MAX_TARGET_DISTANCE, 0) : flags.index + _MAX_TARGET_DISTANCE
    ]
    targets = [
        column
        for column in nearby
        if _split_name(column)
        and _split_name(column) < _split_name(flags)
        and column.kind in NUMERIC_KINDS
    ]
    targets.sort(key=lambda column: (-len(_split_name(column)), abs(column.index - flags.index)))
    return targets[0].index if targets else None


def _split_name(column: ColumnProfile) -> set[str]:
    """Return the words of a column's name, also in camel case, without a unit in brackets."""
    name = re.sub(r"[(\[].*|(?<=[a-z])(?=[A-Z][a-z])", " ", column.name or "")
    return set(re.findall(r"[^\W_]+", normalize_name(name)))
