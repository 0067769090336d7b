"""Credible intervals, drawn as horizontal lines."""

from collections.abc import Sequence

import numpy as np

from bayesnorm.figures.charts.axis import MAX_POSITION, Axis, pad_span
from bayesnorm.figures.charts.chart import PlotElement, Role, make_mark
from bayesnorm.number_formatting import (
    compute_uncertainty,
    format_estimate,
    format_interval,
    format_percent,
)
from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.protocol import Distribution

# Indices into the last axis of what `compute_quantiles` returns.
INTERVAL = [0, 4]
QUARTILES = [1, 3]
MEDIAN = 2

# An interval is cut off at this many times the median width, so that it cannot flatten the rest.
_MAX_RELATIVE_WIDTH = 4


def compute_quantiles(distribution: Distribution, level: float) -> Floats:
    """Return each group's equal-tailed interval and quartiles, as five quantiles in a row."""
    tail = (1 - level) / 2
    probabilities = tail, 0.25, 0.5, 0.75, 1 - tail
    return np.column_stack([distribution.compute_quantile(p) for p in probabilities])


def build_interval_marks(
    quantiles: Floats, axis: Axis, y: float, label: str = ""
) -> list[PlotElement]:
    """Show the equal-tailed interval and the median."""
    interval = build_segment_marks("thick_interval", quantiles[INTERVAL], axis, y, label)
    return [*interval, make_mark("median", quantiles[MEDIAN], y)]


def build_segment_marks(
    role: Role, ends: Floats, axis: Axis, y: float, label: str
) -> list[PlotElement]:
    """Show a horizontal line, with an arrowhead wherever it leaves the axis."""
    elements: list[PlotElement] = [make_mark(role, ends, y, label)]
    if ends[0] < axis.low:
        elements.append(make_mark("interval_off_left", axis.low, y))
    if ends[1] > axis.high:
        elements.append(make_mark("interval_off_right", axis.high, y))
    return elements


def fit_axis_to_intervals(axis: Axis, quantiles: Floats, included: Sequence[float] = ()) -> Axis:
    """Set the range to cover the medians, the positions `included`, and all but extreme ends."""
    quantiles = quantiles[np.isfinite(quantiles[:, MEDIAN])]
    if not len(quantiles):
        return axis.replace_range(pad_span(included))
    low, _, median, _, high = quantiles.T
    centers = np.r_[median, included]
    max_distance = max(_MAX_RELATIVE_WIDTH * np.median(high - low), np.ptp(centers) / 2)
    ends = np.r_[centers, np.fmax(low, median - max_distance), np.fmin(high, median + max_distance)]
    return axis.replace_range(pad_span(np.minimum(ends, MAX_POSITION)))


def describe_interval(quantiles: Floats, level: float, axis: Axis) -> str:
    """Return the median and the interval as text, in the units of the axis's tick labels."""
    values = np.where(np.isinf(quantiles), quantiles, (axis.origin + quantiles).high)
    low, _, median, _, high = map(float, np.exp(values) if axis.is_log else values)
    unit = f" {axis.unit}" if axis.unit else ""
    if quantiles[0] == quantiles[-1]:
        return f"exactly {median:.12g}{unit}"
    uncertainty = compute_uncertainty(low, median, high)
    interval = f"{format_percent(level)} interval {format_interval(low, high, uncertainty)}"
    return f"{format_estimate(median, uncertainty)}{unit}, {interval}"
