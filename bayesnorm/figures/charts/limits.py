"""Spec limits and the thresholds of statements, drawn as vertical lines."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.escaping import truncate_label
from bayesnorm.figures.charts.axis import Axis, extend_span, pad_span
from bayesnorm.figures.charts.chart import (
    MAX_LABEL_LENGTH,
    Annotation,
    PlotElement,
    Role,
    make_mark,
)
from bayesnorm.numerics.arrays import Floats, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat

if TYPE_CHECKING:
    from bayesnorm.analysis.result import Result

# A limit is shown up to this many axis lengths beyond the values, which is a Ppk near 10.
_MAX_AXIS_LENGTHS = 4.5
HALF_PAGE_CHARACTERS = 60  # of annotation text, across a panel half a page wide
# Above a density whose peak is 1: the y of the first line of names, and the line spacing.
_NAME_Y, _NAME_SPACING = 1.1, 0.085
# The same, within a row.
_ROW_NAME_Y, _ROW_NAME_SPACING = 0.25, -0.45


@array_dataclass
class Limit:
    """A value on the scale of the model, with the `name` beside it and its legend `label`."""

    role: Role
    value: DoubleFloat
    name: str
    label: str


def to_model_scale(value: DoubleFloat | Floats | float | Decimal, log: bool) -> DoubleFloat:
    """Convert from the data's units. With `log`, a value that is not positive becomes −∞."""
    exact = DoubleFloat.from_value(value)
    return exact.log().where(exact.high > 0, -np.inf) if log else exact


def list_thresholds(result: Result, axis: str, unit: str | None) -> list[Limit]:
    """Return the bounds of the statements on the quantities of `axis`, converted to `unit`."""
    limits = {}
    for statement in result.settings.statements:
        for sign, bound in ((">", statement.lower), ("<", statement.upper)):
            if bound is not None and statement.traits.axis == axis:
                log = result.fitted.log and not statement.traits.is_on_model_scale
                value = to_model_scale(bound.convert_to(unit), log)
                name = truncate_label(f"{statement.quantity} {sign} {bound}", MAX_LABEL_LENGTH)
                label = truncate_label(statement.text, MAX_LABEL_LENGTH)
                limits[name] = Limit("threshold", value, name, label)
    return list(limits.values())


def extend_axis_to_limits(axis: Axis, limits: Sequence[Limit]) -> Axis:
    """Extend the range to the limits that are near it, and pad it."""
    positions = [axis.to_position(limit.value)[0] for limit in limits]
    span = extend_span((axis.low, axis.high), positions, _MAX_AXIS_LENGTHS)
    return axis.replace_range(pad_span(span))


def build_limit_lines(limits: Sequence[Limit], axis: Axis, y: Floats) -> list[PlotElement]:
    """Show a line, from `y[0]` to `y[1]`, for each limit within the range."""
    return [
        make_mark(limit.role, axis.to_position(limit.value), y, limit.label)
        for limit in limits
        if _is_visible(limit, axis)
    ]


def build_named_limits(
    limits: Sequence[Limit], axis: Axis, bottom: float, axis_characters: int
) -> tuple[list[PlotElement], float]:
    """Show lines from `bottom` up to their names, above a density whose peak is 1.

    Return the elements and the top of the y range that they need. `axis_characters` is the length
    of the axis in characters.
    """
    names = _arrange_names(limits, axis, _NAME_Y, _NAME_SPACING, axis_characters)
    lines = [
        make_mark(limit.role, axis.to_position(limit.value), np.array([bottom, name.y - 0.04]))
        for limit, name in zip(limits, names, strict=True)
        if _is_visible(limit, axis)
    ]
    return [*lines, *names], max((name.y for name in names), default=1.03) + 0.05


def build_row_limits(limits: Sequence[Limit], axis: Axis) -> list[PlotElement]:
    """Show the limits across one row. Only those outside the range are named."""
    outside = [limit for limit in limits if not _is_visible(limit, axis)]
    names = _arrange_names(outside, axis, _ROW_NAME_Y, _ROW_NAME_SPACING, HALF_PAGE_CHARACTERS)
    return [*build_limit_lines(limits, axis, np.array([-0.5, 0.5])), *names]


def _is_visible(limit: Limit, axis: Axis) -> bool:
    return bool(axis.contains_positions(axis.to_position(limit.value))[0])


def _arrange_names(
    limits: Sequence[Limit], axis: Axis, first_y: float, spacing: float, axis_characters: int
) -> list[Annotation]:
    """Put each name on the first line where it overlaps no other, with an arrow if out of range."""
    names = []
    occupied: list[tuple[float, float, float]] = []  # y, left and right
    for limit in limits:
        fraction = float(axis.to_fraction(axis.to_position(limit.value))[0])
        text = limit.name
        if fraction < 0:
            text = f"◀ {text}"
        elif fraction > 1:
            text = f"{text} ▶"
        half_width = (len(text) + 2) / axis_characters / 2
        center = min(max(fraction, half_width), 1 - half_width)
        left, right = center - half_width, center + half_width
        blocked = {y for y, start, end in occupied if start < right and left < end}
        y = first_y
        while y in blocked:
            y += spacing
        occupied.append((y, left, right))
        names.append(Annotation(axis.low + center * axis.length, y, text))
    return names
