"""Agreement of units: between compared columns and files, spec limits, and groups."""

import re
from dataclasses import dataclass, replace

from bayesnorm.bounds import Bound
from bayesnorm.data.dataset import Groups
from bayesnorm.errors import Refusal, quote_text
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.inference.profiles import ColumnProfile
from bayesnorm.reading.inference.qualifiers import UNIT_HEADING, may_be_unit
from bayesnorm.reading.parsing.numbers import NumberFormat
from bayesnorm.units import (
    TEMPERATURE_SCALES,
    get_bracketed_text,
    get_conversion_factor,
    is_pint_unit,
    is_unit,
    may_be_unit_name,
    parse_unit_suffix,
)

# Pint takes many shorter words for units, such as at and pt.
_MIN_UNIT_NAME_LENGTH = 4
_LAST_WORD = re.compile(r"\w[\W_]+([^\W\d_]{2,})\W*$")
_BRACKETS_ADVICE = "State each unit in brackets in its heading, as in 'time (ms)'"


@dataclass(frozen=True)
class _NumericColumn:
    heading: str
    number_format: NumberFormat

    @property
    def unit(self) -> str:
        return self.number_format.unit

    @property
    def implied_unit(self) -> str:
        return self.unit or parse_unit_suffix(self.heading) or ""

    @property
    def unit_candidate(self) -> str:
        """The implied unit, or else the last of several words, which may be a unit in any case."""
        match = _LAST_WORD.search(self.heading[-60:].lower())
        word = match[1] if match else ""
        is_candidate = is_unit(word) or (
            len(word) >= _MIN_UNIT_NAME_LENGTH and may_be_unit_name(word)
        )
        return self.implied_unit or (word if is_candidate else "")


def align_units(plan: ReadPlan, first_plan: ReadPlan | None, is_only_source: bool) -> ReadPlan:
    """Return the plan with formats that convert each column to the unit that it is compared with.

    `first_plan` is that of the first source, or None if this is the first.
    """
    roles, options = plan.roles, plan.options
    formats = dict(plan.formats)
    aligned = replace(plan, formats=formats)
    terms = [term for limit in roles.limits.values() for _, term in limit]
    if options.needs_unit or any(isinstance(term, Bound) and term.unit for term in terms):
        for index in plan.measurement_columns:
            formats[index] = _resolve_rare_unit(_get_column(plan, index))
    if first_plan is not None:
        for index, first_index in zip(
            plan.measurement_columns, first_plan.measurement_columns, strict=False
        ):
            formats[index] = _convert_compared(
                _get_column(aligned, index), _get_column(first_plan, first_index)
            )
    leader, *others = plan.measurement_columns
    reference = _get_column(aligned, leader)
    if options.stats:
        formats[others[0]] = _convert_dependent(_get_column(aligned, others[0]), reference)
    elif roles.limits or (options.is_comparison and is_only_source):
        for index in others:
            formats[index] = _convert_compared(_get_column(aligned, index), reference)
    for index in roles.limit_columns:
        formats[index] = _convert_dependent(_get_column(aligned, index), reference)
    has_bare_limit = any(
        not (
            term.unit
            if isinstance(term, Bound)
            else formats[term].unit or not plan.columns[term].cells
        )
        for term in terms
    )
    if has_bare_limit:
        formats |= {
            index: replace(formats[index], allows_conversion=False) for index in roles.values
        }
    return aligned


def _get_column(plan: ReadPlan, index: int) -> _NumericColumn:
    column = plan.schema.columns[index]
    heading = " ".join(filter(None, [column.name, column.subheading]))
    return _NumericColumn(heading, plan.formats[index])


def _resolve_rare_unit(column: _NumericColumn) -> NumberFormat:
    """Return the format with the unit in the heading's brackets, if only Pint knows it."""
    text = get_bracketed_text(column.heading)
    if column.unit or len(text) < 2 or not is_pint_unit(text):
        return column.number_format
    return replace(column.number_format, unit=text, bare_unit=text)


def _get_implied_units(column: _NumericColumn, reference: _NumericColumn) -> tuple[str, str]:
    """Return both implied units. Pint is asked about last words that differ, as in len_inches."""
    units = column.implied_unit, reference.implied_unit
    unit, target = column.unit_candidate, reference.unit_candidate
    if all(units) or not unit or not target or unit == target:
        return units
    return (unit, target) if get_conversion_factor(unit, target) else units


def _convert_compared(column: _NumericColumn, reference: _NumericColumn) -> NumberFormat:
    """Return the format that reads `column` in the unit of the column that it is compared with."""
    if converted := _convert_stated(column, reference):
        return converted
    unit, target = _get_implied_units(column, reference)
    # Single letters, as in method_A and method_B, are more often names than units.
    if (
        unit
        and target
        and get_conversion_factor(unit, target) != 1
        and (len(unit + target) > 2 or _is_same_dimension(unit, target))
    ):
        raise _create_implied_unit_error(column, reference)
    return column.number_format


def _convert_dependent(column: _NumericColumn, reference: _NumericColumn) -> NumberFormat:
    """Return the format that reads a limit or an sd in the unit of its values."""
    if converted := _convert_stated(column, reference):
        return converted
    unit, target = _get_implied_units(column, reference)
    if unit == target or (unit and target and get_conversion_factor(unit, target) == 1):
        return column.number_format
    # The suffix of bore_min beside bore_mm is not a unit, since it has another dimension.
    if column.unit or (unit and target and _is_same_dimension(unit, target)):
        raise _create_implied_unit_error(column, reference)
    return column.number_format


def _convert_stated(column: _NumericColumn, reference: _NumericColumn) -> NumberFormat | None:
    """Return the converting format if both columns state a unit, be it one that only Pint knows."""
    unit, target = (side.unit or get_bracketed_text(side.heading) for side in (column, reference))
    if not unit or not target or unit == target:
        return None
    for side, text in ((column, unit), (reference, target)):
        if not side.unit and (len(text) == 1 or not is_pint_unit(text)):
            return None
    if (factor := get_conversion_factor(unit, target)) is None:
        raise Refusal(
            f"the unit {quote_text(unit)} does not convert by a factor to {quote_text(target)}, the"
            " unit of the values that it is compared with. Convert one to the other, or correct the"
            " headings."
        )
    bare_unit = column.number_format.bare_unit if column.unit else unit
    return replace(
        column.number_format, unit=target, bare_unit=bare_unit, column_factor=float(factor)
    )


def _is_same_dimension(unit: str, target: str) -> bool:
    return {unit, target} <= {*TEMPERATURE_SCALES.values()} or bool(
        get_conversion_factor(unit, target)
    )


def _create_implied_unit_error(column: _NumericColumn, reference: _NumericColumn) -> Refusal:
    first, second = (
        _describe_unit(side.heading or "the column", unit)
        for side, unit in zip(
            (reference, column), _get_implied_units(reference, column), strict=True
        )
    )
    return Refusal(
        f"{first} and {second}, but only a stated unit is converted. {_BRACKETS_ADVICE}."
    )


def _describe_unit(name: str, unit: str | None) -> str:
    return (
        f"{quote_text(name)} is in {quote_text(unit)}"
        if unit
        else f"{quote_text(name)} has no unit"
    )


def are_unit_labels(column: ColumnProfile, *labels: str) -> bool:
    """Return whether labels are units. Single letters need a heading that says so."""
    if UNIT_HEADING.fullmatch(column.name or ""):
        return any(map(may_be_unit, (*labels, *column.texts)))
    return all(map(is_unit, labels)) and max(map(len, labels)) > 1


def require_common_unit(groups: Groups) -> None:
    """Refuse compared groups that are in different units, or of which only some have a unit."""
    baselines: dict[str | None, int] = {}
    for index, within in enumerate(groups.within):
        pair = [baselines.setdefault(within, index), index]
        if groups.unit[pair[0]] == groups.unit[index]:
            continue
        headings = [heading or "" for heading in groups.column[pair]]
        units = [
            unit or get_bracketed_text(heading) or parse_unit_suffix(heading) or ""
            for unit, heading in zip(groups.unit[pair], headings, strict=True)
        ]
        if get_conversion_factor(*units) != 1:
            first, second = map(_describe_unit, groups.label[pair], groups.unit[pair])
            raise Refusal(
                f"{first} and {second}. {_BRACKETS_ADVICE}, or write each value with its unit."
            )
