"""A group's values, drawn as dots if they are few and as a histogram otherwise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.data.sketch import Sketch
from bayesnorm.errors import format_count
from bayesnorm.figures.charts.axis import CURVE_POINT_COUNT, Axis, Span, extend_span
from bayesnorm.figures.charts.chart import (
    Annotation,
    AreaRole,
    Mark,
    PlotElement,
    Role,
    make_area,
    make_bars,
    make_mark,
    transform_y,
)
from bayesnorm.figures.charts.intervals import INTERVAL, MEDIAN, compute_quantiles
from bayesnorm.number_formatting import format_percent
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.protocol import Distribution

if TYPE_CHECKING:
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.analysis.result import Result

OFF_AXIS_LABEL = "values off the axis"
_QUARTILE_DISTANCES = 4.6  # from the median: about three sds of a normal distribution
# An outlier is off the axis beyond this many lengths of the central two thirds of the values.
_MAX_OUTLIER_LENGTHS = 8
_MAX_BIN_COUNT = 120
_MAX_EFFECTIVE_COUNT = 4000  # a sketch cannot resolve the narrower bins of a larger sample
_MAX_STEPS_PER_BIN = 20  # with more rounding steps in a bin, aliasing is invisible
_DOTS_PER_AXIS = 80
_MAX_ANNOTATED_LIMITS = 4
_CENSORING: dict[int, tuple[Role, str]] = {
    -1: ("left_censored", "below"),
    1: ("right_censored", "above"),
}


@array_dataclass
class GroupView:
    """One group's values and posterior. Positions are measured from `location`.

    Attributes
    ----------
    sketch, values
        The stored values in increasing order, and their positions. Both are empty for a summary.
    positions, sides, weights
        The stored values and then the distinct censoring limits. The side is 0 for a value, −1 for
        values below a limit and 1 for those above. The weight is the number of values.
    mu_quantiles, y_new_quantiles
        From `compute_quantiles` at `level`. Those of y_new are NaN if only μ is known.
    """

    location: DoubleFloat
    sketch: Sketch
    values: Floats
    positions: Floats
    sides: Floats
    weights: Floats
    level: float
    mu_quantiles: Floats
    y_new: Distribution
    y_new_quantiles: Floats

    @property
    def is_zero(self) -> bool:
        """Whether all values are 0, which a log axis cannot show."""
        return bool(np.isneginf(self.mu_quantiles[MEDIAN]))

    @property
    def has_prediction(self) -> bool:
        return not np.isnan(self.y_new_quantiles[MEDIAN])

    @property
    def count(self) -> float:
        """The number of values that the sketch and the censoring limits represent."""
        return float(self.weights.sum())

    @property
    def predicted_span(self) -> Span:
        """The bulk of y_new. It is based on the quartiles, so heavy tails do not widen it."""
        _, lower, median, upper, _ = self.y_new_quantiles
        return (
            median - _QUARTILE_DISTANCES * (median - lower),
            median + _QUARTILE_DISTANCES * (upper - median),
        )

    @property
    def observed_span(self) -> Span:
        """The range of the values, without extreme outliers."""
        if not self.count:
            return self.predicted_span if self.has_prediction else (0.0, 0.0)
        order = np.argsort(self.positions)
        trimmed_count = max(self.count // 6, 1) if self.count > 3 else 0
        ranks = [trimmed_count + 0.5, self.count - trimmed_count - 0.5]
        low, high = self.positions[order][np.searchsorted(np.cumsum(self.weights[order]), ranks)]
        return extend_span((low, high), self.positions, _MAX_OUTLIER_LENGTHS)


@dataclass(frozen=True)
class ValueStyle:
    """How values are drawn. `dot_height` is a fraction of the available height."""

    dot_height: float
    dot_role: Role = "values"
    bar_role: AreaRole = "bars"
    label: str = "data"
    max_dots: int = 60  # more values are drawn as a histogram
    has_predictive_curve: bool = False


def list_group_views(result: Result, rows: Ints) -> list[GroupView]:
    """Return a view of each of `rows`, which are indices in `result.fitted`."""
    fitted, level = result.fitted, result.settings.level
    posterior = fitted.posterior[rows]
    quantities = posterior.shift_to_origin().get_quantities()
    mu_quantiles = compute_quantiles(quantities["mu"], level)
    y_new_quantiles = compute_quantiles(quantities["y_new"], level)
    views = []
    for row, group_index in enumerate(fitted.group_indices[rows]):
        location = posterior.location[[row]]
        if np.isneginf(location.high[0]):
            location = DoubleFloat.from_value(0.0)
            mu_quantiles[row] = -np.inf
        sketch = (fitted.data.sketch or _EMPTY_SKETCH).select_group(group_index)
        limits, sides, counts = _count_censored_values(fitted, group_index, location)
        values = (sketch.value - location).high
        view = GroupView(
            location=location,
            sketch=sketch,
            values=values,
            positions=np.r_[values, limits],
            sides=np.r_[np.zeros(len(values)), sides],
            weights=np.r_[sketch.weight, counts],
            level=level,
            mu_quantiles=mu_quantiles[row],
            y_new=quantities["y_new"][[row]],
            y_new_quantiles=y_new_quantiles[row],
        )
        views.append(view)
    return views


def align_zero_groups(groups: Sequence[GroupView]) -> list[GroupView]:
    """Give all-zero groups another group's location, so that they do not stretch a shared axis."""
    location = next((group for group in groups if not group.is_zero), groups[0]).location
    return [replace(group, location=location) if group.is_zero else group for group in groups]


def build_value_elements(
    group: GroupView, axis: Axis, style: ValueStyle
) -> tuple[list[PlotElement], float]:
    """Show the values between y = 0 and 1, and return the elements and the density at y = 1.

    If the values are unknown, the central interval of the predictive density is shaded instead.
    """
    marker_y = style.dot_height / 2
    if group.is_zero:
        return [make_mark("off_left", axis.low, marker_y, "values of 0")], 1.0
    if not group.count and not group.has_prediction:
        return [], 1.0
    shift = axis.to_position(group.location)[0]
    densities = []
    if group.count > style.max_dots:
        densities.append(_build_histogram(group, axis, shift, style))
        markers = _build_censoring_elements(group, axis, shift, marker_y)
    else:
        markers = _build_dot_marks(group, axis, shift, style)
    if not group.count:
        low, high = np.clip(group.y_new_quantiles[INTERVAL] + shift, axis.low, axis.high)
        x = np.linspace(low, high, CURVE_POINT_COUNT)
        label = f"{format_percent(group.level)} of new values"
        densities.append(make_area("fill", x, group.y_new.pdf(x - shift), label))
    if style.has_predictive_curve or not group.count:
        low, high = group.predicted_span
        x = axis.make_grid((low + shift, high + shift))
        densities.append(Mark("contour", x, group.y_new.pdf(x - shift), "predictive density"))
    if (group.positions + shift < axis.low).any():
        markers.append(make_mark("off_left", axis.low, marker_y, OFF_AXIS_LABEL))
    if (group.positions + shift > axis.high).any():
        markers.append(make_mark("off_right", axis.high, marker_y, OFF_AXIS_LABEL))
    peak = max((float(density.y.max()) for density in densities), default=0.0) or 1.0
    return [*transform_y(densities, 1 / peak), *markers], peak


def annotate_off_axis_values(group: GroupView, axis: Axis, y: float) -> list[PlotElement]:
    """State how many values lie beyond each end of the axis, and the most extreme one."""
    positions, sketch = group.values + axis.to_position(group.location), group.sketch

    def describe_values(count: float, extreme: float) -> str:
        return f"{format_count(count, 'value')}{', to' if count > 1 else ':'} {extreme:.15g}"

    annotations: list[PlotElement] = []
    if count := sketch.weight[positions < axis.low].sum():
        text = describe_values(count, sketch.reading[0])
        annotations.append(Annotation(axis.low, y, text, "left"))
    if count := sketch.weight[positions > axis.high].sum():
        text = describe_values(count, sketch.reading[-1])
        annotations.append(Annotation(axis.high, y, text, "right"))
    return annotations


_NO_FLOATS, _NO_INTS = np.zeros(0), np.zeros(0, dtype=int)
_EMPTY_SKETCH = Sketch(
    group=_NO_INTS,
    value=DoubleFloat.from_value(_NO_FLOATS),
    reading=_NO_FLOATS,
    line=_NO_INTS,
    weight=_NO_FLOATS,
    batch=_NO_INTS,
)


def _count_censored_values(
    fitted: FittedGroups, group_index: int, location: DoubleFloat
) -> tuple[Floats, Floats, Floats]:
    """Return the position, the side and the count of each distinct censoring limit."""
    observations = fitted.data.observations
    if observations is None:
        return _NO_FLOATS, _NO_FLOATS, _NO_FLOATS
    start, stop = np.searchsorted(observations.group, [group_index, group_index + 1])
    observations = observations[start:stop]
    censored = observations[observations.side != 0]
    positions = (censored.reading.to_model_scale(fitted.log) - location).high
    (limits, sides), indices = np.unique([positions, censored.side], axis=1, return_inverse=True)
    return limits, sides, np.bincount(indices.ravel(), censored.count).astype(float)


def _build_histogram(group: GroupView, axis: Axis, shift: float, style: ValueStyle) -> Mark:
    """Use the narrower of the Freedman-Diaconis and the Sturges bin widths."""
    is_visible = axis.contains_positions(group.values + shift)
    values, weights = group.values[is_visible] + shift, group.sketch.weight[is_visible]
    if not len(values):
        return make_bars(style.bar_role, axis.bounds, np.zeros(1))
    ranks = np.cumsum(weights)
    lower, upper = values[np.searchsorted(ranks, np.array([0.25, 0.75]) * ranks[-1])]
    count = min(ranks[-1], _MAX_EFFECTIVE_COUNT)
    width = min(2 * (upper - lower) / np.cbrt(count), np.ptp(values) / (np.log2(count) + 1))
    width = max(width, axis.length / _MAX_BIN_COUNT)
    start = values[0]
    # Rounded values need bins that are a multiple of the rounding step, to avoid aliasing.
    gaps = np.diff(np.unique(values))
    step = gaps.min() if 0 < len(gaps) < len(values) / 2 else 0.0
    if width / _MAX_STEPS_PER_BIN < step < axis.length / 3:
        width = step * np.ceil(width / step - 1e-6)
        start -= step / 2
    edges = start + width * np.arange((values[-1] - start) // width + 2)
    counts = np.histogram(values, edges, weights=weights)[0]
    return make_bars(style.bar_role, edges, counts / (group.count * width), style.label)


def _build_dot_marks(
    group: GroupView, axis: Axis, shift: float, style: ValueStyle
) -> list[PlotElement]:
    """Show each value at its exact position, stacking dots that would overlap."""
    repeats = group.weights.astype(int)
    x = np.repeat(group.positions, repeats) + shift
    sides = np.repeat(group.sides, repeats)
    layers, last_x_by_layer = np.zeros(len(x)), np.full(len(x), -np.inf)
    for index in np.argsort(x, kind="stable"):
        layer = np.argmax(x[index] - last_x_by_layer > axis.length / _DOTS_PER_AXIS)
        layers[index] = layer
        last_x_by_layer[layer] = x[index]
    height = style.dot_height
    y = height / 2 + layers * min(height, (1 - height) / layers.max(initial=1))
    kinds = {0: (style.dot_role, style.label)}
    for side, (role, word) in _CENSORING.items():
        kinds[side] = role, f"value {word} this limit"
    return [
        Mark(role, x[mask], y[mask], label)
        for side, (role, label) in kinds.items()
        if (mask := (sides == side) & axis.contains_positions(x)).any()
    ]


def _build_censoring_elements(
    group: GroupView, axis: Axis, shift: float, y: float
) -> list[PlotElement]:
    """Mark each limit with its count, because a histogram has no bar for censored values."""
    x = group.positions + shift
    elements: list[PlotElement] = []
    for side, (role, word) in _CENSORING.items():
        mask = (group.sides == side) & axis.contains_positions(x)
        if mask.any():
            elements.append(make_mark(role, x[mask], y, f"value {word} this limit"))
        if mask.sum() <= _MAX_ANNOTATED_LIMITS:
            elements += [
                Annotation(limit, 5 * y, f"{count:,.0f} {word}", "left" if side > 0 else "right")
                for limit, count in zip(x[mask], group.weights[mask], strict=True)
            ]
    return elements
