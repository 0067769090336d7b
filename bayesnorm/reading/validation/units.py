"""Conversion of compared columns and of spec limits to the unit of their reference."""

from dataclasses import replace

from bayesnorm.bounds import Bound
from bayesnorm.data.unit_agreement import Heading, resolve_unit_factor
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.inference.qualifiers import has_common_units
from bayesnorm.reading.parsing.numbers import NumberFormat
from bayesnorm.units import (
    get_base_unit,
    get_bracketed_text,
    get_conversion_factor,
    split_heading_words,
)


def align_units(plan: ReadPlan, first_plan: ReadPlan | None, is_only_source: bool) -> ReadPlan:
    """Return the plan with formats that convert each column to the unit that it is compared with.

    `first_plan` is that of the first source, or None if this is the first.
    """
    roles, options = plan.roles, plan.options
    formats = dict(plan.formats)
    aligned = replace(plan, formats=formats)
    terms = [term for limit in roles.limits.values() for _, term in limit]
    needs_unit = options.needs_unit or any(
        term.unit if isinstance(term, Bound) else term in roles.units for term in terms
    )
    for index in [*plan.measurement_columns, *roles.limit_columns]:
        converts_bounds = needs_unit and index in roles.values and index not in roles.units
        formats[index] = _apply_heading(plan, index, converts_bounds)
    leader, *others = plan.measurement_columns
    if first_plan:
        for index, first_index in zip(
            plan.measurement_columns, first_plan.measurement_columns, strict=False
        ):
            formats[index] = _convert_column(aligned, index, _get_heading(first_plan, first_index))
        if not formats[leader].unit and leader not in roles.units:
            resolve_unit_factor(_list_units(plan), _list_units(first_plan), options.same_unit)
    reference = _get_heading(aligned, leader)
    if not options.stats and (roles.limits or (options.is_comparison and is_only_source)):
        for index in others:
            formats[index] = _convert_column(aligned, index, reference)
    for index in [*(others if options.stats else ()), *roles.limit_columns]:
        # A limit or an sd has its own magnitude, which cannot show that it has the values' unit.
        is_unverified = bool(_get_heading(aligned, index).stated_unit) and leader not in roles.units
        formats[index] = _convert_column(aligned, index, reference, is_unverified)
    limits_have_units = all(
        term.unit if isinstance(term, Bound) else formats[term].unit or not plan.columns[term].cells
        for term in terms
    )
    if not limits_have_units:
        formats |= {
            index: replace(formats[index], allows_conversion=False) for index in roles.values
        }
    return aligned


def _get_heading(plan: ReadPlan, index: int) -> Heading:
    return Heading(plan.columns[index].name or "", plan.formats[index].unit)


def _list_units(plan: ReadPlan) -> Heading:
    """Return the units in all columns of units. In `y,sd,unit`, they may apply to y too."""
    units = {text for column in filter(has_common_units, plan.columns) for text in column.texts}
    return Heading(" ".join(sorted(units)), "")


def _apply_heading(plan: ReadPlan, index: int, converts_bounds: bool) -> NumberFormat:
    """Return the format of column `index`, with what its heading says beyond a common unit.

    Any text in brackets is a unit if `converts_bounds`, or in a row of units, except for (n = 10).
    """
    column, number_format = plan.schema.columns[index], plan.formats[index]
    name = f"{column.name} {column.subheading or column.unit or ''}".strip()
    number_format = replace(number_format, allows_short_clock=_are_clocks_in_minutes(name))
    unit = get_bracketed_text(name if converts_bounds else column.subheading)
    if number_format.unit or not unit or "=" in unit:
        return number_format
    return replace(number_format, unit=unit, bare_unit=unit)


def _convert_column(
    plan: ReadPlan, index: int, reference: Heading, is_magnitude_different: bool = False
) -> NumberFormat:
    """Return the format that reads column `index` in the unit of `reference`."""
    heading, number_format = _get_heading(plan, index), plan.formats[index]
    factor = resolve_unit_factor(heading, reference, plan.options.same_unit, is_magnitude_different)
    if factor is None:
        return number_format
    return replace(
        number_format,
        unit=reference.stated_unit,
        bare_unit=number_format.bare_unit if heading.unit else heading.stated_unit,
        column_factor=factor,
    )


def _are_clocks_in_minutes(name: str) -> bool:
    """Return whether 7:30 is m:ss. Under hours, or unknown text in brackets, it may be h:mm."""
    text = get_bracketed_text(name)
    sizes = [
        get_conversion_factor(word, "s") or 0
        for word in split_heading_words(name)
        if get_base_unit(word) == "s"
    ]
    return ":s" in text.lower() or (max(sizes) <= 60 if sizes else not text)
