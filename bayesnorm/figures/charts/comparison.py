"""The figure of `compare`: the values on the left, and their difference or ratio on the right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.escaping import shorten_labels_uniquely
from bayesnorm.figures.charts import intervals, limits, rows, titles, values
from bayesnorm.figures.charts.axis import Axis, extend_span, make_density_axis, merge_axes, pad_span
from bayesnorm.figures.charts.chart import (
    MAX_LABEL_LENGTH,
    Chart,
    Mark,
    Panel,
    PlotElement,
    Role,
    make_area,
    make_mark,
    transform_y,
)
from bayesnorm.figures.charts.intervals import INTERVAL, MEDIAN, QUARTILES
from bayesnorm.figures.charts.values import GroupView, ValueStyle
from bayesnorm.number_formatting import format_percent, format_probability
from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.verdicts import FAILED

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison

_MAX_PAIRS = 100
_MAX_SIDE_LABEL_LENGTH = 24  # two of them share a title
_BASELINE_SUFFIX = " (baseline)"
_MIN_LOG_SPAN = 1e-3  # constant values have no spread to set the length of their axis
# The density of a difference is shown over this mass, up to this many IQRs from the median.
_DENSITY_MASS, _MAX_IQRS = 0.998, 5.5
_DENSITY_BOTTOM = -0.1  # leaves room for the interval, as a fraction of the peak
_INTERVAL_OFFSET = 0.22  # from the center of a group's row


def build_comparison_chart(comparison: Comparison) -> Chart:
    """Build the chart of a matched suite, of two groups, or of several with one baseline."""
    if comparison.is_matched:
        return _build_suite_chart(comparison)
    fitted, appearance = comparison.fitted, comparison.settings.figures
    indices = np.r_[comparison.baselines[:1], comparison.others][: rows.MAX_ROWS]
    groups = values.align_zero_groups(values.list_group_views(comparison, indices))
    axis = titles.make_data_axis(comparison)
    if appearance.mu_label and not fitted.log:
        axis = titles.make_quantity_axis(comparison, "mu")
    unit = fitted.groups.unit[indices[0]]
    thresholds = limits.list_thresholds(comparison, "value", unit)
    axis = limits.extend_axis_to_limits(_fit_axis_to_groups(axis, groups), thresholds)
    axis = axis.apply_user_range(appearance.mu_limits)
    build_chart = _build_two_group_chart if len(groups) == 2 else _build_multi_group_chart
    chart = build_chart(comparison, groups, list(fitted.groups.label[indices]), axis)
    lines = limits.build_limit_lines(thresholds, axis, np.array([-0.6, len(groups) - 0.4]))
    return _add_to_data_panel(chart, lines)


def _build_two_group_chart(
    comparison: Comparison, groups: Sequence[GroupView], labels: Sequence[str], axis: Axis
) -> Chart:
    """Show the baseline at y = 0 and the other group below it, beside their difference."""
    baseline, other = shorten_labels_uniquely(labels, _MAX_SIDE_LABEL_LENGTH)
    pairs, mu_label = comparison.plotted_pairs, titles.format_mu_label(comparison)
    elements: list[PlotElement] = []
    for row, group in enumerate(groups):
        if pairs is None:
            dots, _ = values.build_value_elements(group, axis, ValueStyle(dot_height=0.09))
            elements += transform_y(dots, scale=-0.6, shift=row + 0.1)
        # The lines that connect pairs fill the space between the rows.
        y = -_INTERVAL_OFFSET if pairs is not None and row == 0 else row + _INTERVAL_OFFSET
        quantiles = group.mu_quantiles + axis.to_position(group.location)
        elements += intervals.build_interval_marks(quantiles, axis, y, mu_label)
    if pairs is not None:
        elements += _build_pair_marks(pairs[0], axis, np.arange(2.0), "values")
    row_axis = Axis(row_labels=(baseline, other), low=1.55, high=-0.55)
    data_title = f"The data and each {comparison.fitted.model.describe_location(False)}"
    change_panel = _build_change_panel(comparison, _make_change_axis(comparison, other, baseline))
    return Chart(
        _format_title(comparison, other, baseline),
        [Panel(axis, row_axis, elements, data_title), replace(change_panel, column=1)],
        size=(10, 4.6),
        width_ratios=(1, 1),
        column_gap=0.5,
        narrow_column_count=1,
    )


def _build_change_panel(comparison: Comparison, axis: Axis) -> Panel:
    """Show the posterior density of the only difference, shaded on each side of 0."""
    difference, level = comparison.quantities["difference"], comparison.settings.level
    [quantiles] = intervals.compute_quantiles(difference, level)
    title = "Ratio" if axis.is_log else "Difference"
    title += f" {intervals.describe_interval(quantiles, level, axis)}"
    if comparison.verdicts is not None:
        title += f": {comparison.verdicts[0]}"
    if quantiles[0] == quantiles[-1]:  # a point mass has no density
        [cell] = _build_change_column(comparison, np.arange(1), axis).cells
        y_axis = Axis(has_ticks=False, low=-0.5, high=0.5)
        return Panel(cell.axis, y_axis, cell.build_elements(cell.axis), title)
    low, high = intervals.compute_quantiles(difference, _DENSITY_MASS)[0, INTERVAL]
    median, max_distance = quantiles[MEDIAN], _MAX_IQRS * np.ptp(quantiles[QUARTILES])
    bulk = max(low, median - max_distance), min(high, median + max_distance)
    included = np.r_[bulk, quantiles, 0.0]
    unit = comparison.units[0]
    thresholds = limits.list_thresholds(comparison, "difference", unit)
    axis = axis.replace_range((included.min(), included.max()))
    axis = limits.extend_axis_to_limits(axis, thresholds)
    x = axis.make_grid(bulk, (0.0, 0.0))
    density = difference.pdf(x)
    peak = density.max()
    p_lower, p_higher = np.ravel(difference.compute_tails(0.0))
    named_limits, top = limits.build_named_limits(
        thresholds, axis, _DENSITY_BOTTOM, limits.HALF_PAGE_CHARACTERS
    )
    y_axis = make_density_axis(peak, bottom=_DENSITY_BOTTOM, top=top)
    lower_label = f"lower: {format_probability(p_lower, p_higher)}"
    higher_label = f"higher: {format_probability(p_higher, p_lower)}"
    elements = [
        make_area("negative_fill", x[x <= 0], density[x <= 0], lower_label),
        make_area("fill", x[x >= 0], density[x >= 0], higher_label),
        Mark("contour", x, density),
        make_mark("reference", 0, np.array([y_axis.low, 1.05 * peak]), "no change"),
        *intervals.build_interval_marks(quantiles, axis, y_axis.low / 2),
        *transform_y(named_limits, peak),
    ]
    return Panel(axis, y_axis, elements, title)


def _build_multi_group_chart(
    comparison: Comparison, groups: Sequence[GroupView], labels: Sequence[str], axis: Axis
) -> Chart:
    """Show a row for the baseline, and one for each other group with its change."""
    pairs, change_rows = comparison.plotted_pairs, np.arange(len(groups) - 1)
    label = f"{format_percent(comparison.settings.level)} interval"

    def build_group_elements(group: GroupView, axis: Axis) -> list[PlotElement]:
        dots: list[PlotElement] = []
        if pairs is None:
            dots, _ = values.build_value_elements(group, axis, ValueStyle(0.25, "small_values"))
        quantiles = group.mu_quantiles + axis.to_position(group.location)
        return transform_y(dots, 0.5) + intervals.build_interval_marks(quantiles, axis, -0.2, label)

    cells = [rows.RowCell(axis, partial(build_group_elements, group)) for group in groups]
    change_axis = _make_change_axis(comparison, "group", "baseline")
    changes = _build_change_column(comparison, change_rows, change_axis)
    baseline_cell = rows.RowCell(change_axis, lambda _: [])
    baseline, *others = shorten_labels_uniquely(labels, MAX_LABEL_LENGTH - len(_BASELINE_SUFFIX))
    title = _format_title(comparison, "Each group", baseline)
    chart = rows.build_row_chart(
        title + rows.describe_truncation(len(comparison) + 1),
        [baseline + _BASELINE_SUFFIX, *others],
        [rows.ChartColumn(cells, axis), replace(changes, cells=[baseline_cell, *changes.cells])],
        width=8,
        row_height=0.32,
    )
    if pairs is not None:
        readings = np.vstack([pairs[0][0], *(pair[1] for pair in pairs[: len(change_rows)])])
        y = np.arange(len(groups)) - 0.05
        chart = _add_to_data_panel(chart, _build_pair_marks(readings, axis, y, "small_values"))
    return chart


def _build_suite_chart(comparison: Comparison) -> Chart:
    """Show a row for each benchmark, with its runs and its change."""
    fitted, selected = comparison.fitted, _select_suite_rows(comparison)
    baseline_indices, other_indices = comparison.baselines[selected], comparison.others[selected]
    baselines, others = fitted.groups[baseline_indices], fitted.groups[other_indices]
    if len(set(baselines.label)) == len(set(others.label)) == 1:
        side_labels = [baselines.label[0], others.label[0]]
        baseline, other = shorten_labels_uniquely(side_labels, _MAX_SIDE_LABEL_LENGTH)
        title, labels = _format_title(comparison, other, baseline), others.within
    else:
        baseline, other = "baseline", "other"
        title = _format_title(comparison, "Each group", "its baseline")
        labels = others.within + ": " + others.label
    if len(selected) < len(comparison):
        title += f" (the {len(selected)} clearest changes of {len(comparison):,})"
    axis = titles.make_data_axis(comparison)
    if fitted.log:  # Each row is relative to its baseline, so that all can share an axis.
        axis = Axis(f"{axis.title} / {fitted.location_name} of {baseline}", is_log=True)
    styles = (
        ValueStyle(0.6, "baseline_values", "baseline_bars", label=baseline),
        ValueStyle(0.6, "small_values", label=other),
    )
    cells, pairs = [], comparison.plotted_pairs
    for row, *sides in zip(
        selected,
        values.list_group_views(comparison, baseline_indices),
        values.list_group_views(comparison, other_indices),
        strict=True,
    ):
        cells.append(_build_runs_cell(sides, None if pairs is None else pairs[row], axis, styles))
    columns = [
        rows.ChartColumn(cells, merge_axes([cell.axis for cell in cells])),
        _build_change_column(comparison, selected, _make_change_axis(comparison, other, baseline)),
    ]
    if not fitted.log:
        columns = list(map(rows.split_dissimilar_scales, columns))
    row_labels = titles.format_row_labels(comparison, labels, others.unit)
    return rows.build_row_chart(title, row_labels, columns, width=8, row_height=0.28)


def _select_suite_rows(comparison: Comparison) -> Ints:
    """Return up to `MAX_ROWS` rows in order, preferring failures and then the clearest changes."""
    smaller_tail = np.minimum(*comparison.quantities["difference"].compute_tails(0.0))
    sort_keys = [smaller_tail]
    if comparison.verdicts is not None:
        sort_keys.append(comparison.verdicts != FAILED)
    return np.sort(np.lexsort(sort_keys)[: rows.MAX_ROWS])


def _build_runs_cell(
    sides: Sequence[GroupView], pairs: Floats | None, axis: Axis, styles: Sequence[ValueStyle]
) -> rows.RowCell:
    """Show the baseline's runs above the guide line, and the other group's below it."""
    sides = values.align_zero_groups(sides)
    baseline_location = sides[0].location
    if axis.is_log:
        sides = [replace(side, location=side.location - baseline_location) for side in sides]

    def build_run_elements(axis: Axis) -> list[PlotElement]:
        if pairs is not None:
            if axis.is_log:
                axis = replace(axis, origin=axis.origin + baseline_location)
            return _build_pair_marks(pairs, axis, np.array([0.3, -0.3]), "small_values")
        elements = []
        for side, style, height in zip(sides, styles, (0.42, -0.42), strict=True):
            elements += transform_y(values.build_value_elements(side, axis, style)[0], height)
        return elements

    axis = _fit_axis_to_groups(axis, sides)
    margin = _MIN_LOG_SPAN if axis.is_log and axis.length < _MIN_LOG_SPAN else 0
    span = pad_span([axis.low - margin, axis.high + margin])
    return rows.RowCell(axis.replace_range(span), build_run_elements)


def _build_change_column(
    comparison: Comparison, selected: Ints, titled_axis: Axis
) -> rows.ChartColumn:
    """Build the column of intervals for the differences or ratios in the rows `selected`."""
    level = comparison.settings.level
    verdicts = (
        [""] * len(selected) if comparison.verdicts is None else comparison.verdicts[selected]
    )
    quantiles = intervals.compute_quantiles(comparison.quantities["difference"][selected], level)
    thresholds = [
        limits.list_thresholds(comparison, "difference", unit)
        for unit in comparison.units[selected]
    ]
    label = f"{format_percent(level)} interval"

    def fit_axis(indices: slice) -> Axis:
        axis = intervals.fit_axis_to_intervals(titled_axis, quantiles[indices], included=[0.0])
        return limits.extend_axis_to_limits(axis, list(chain(*thresholds[indices])))

    def build_change_elements(index: int, axis: Axis) -> list[PlotElement]:
        elements = [
            make_mark("reference", 0, np.array([-0.5, 0.5]), "no change"),
            *limits.build_row_limits(thresholds[index], axis),
            *intervals.build_interval_marks(quantiles[index], axis, 0, label),
        ]
        if verdicts[index] == FAILED:
            elements.append(make_mark("failed_interval", quantiles[index, INTERVAL], 0))
        return elements

    cells = [
        rows.RowCell(
            fit_axis(slice(index, index + 1)), partial(build_change_elements, index), verdict
        )
        for index, verdict in enumerate(verdicts)
    ]
    return rows.ChartColumn(cells, fit_axis(slice(None)))


def _make_change_axis(comparison: Comparison, other: str, baseline: str) -> Axis:
    location = comparison.fitted.location_name
    if comparison.fitted.log:
        return Axis(f"ratio of {location}s, {other} / {baseline}", is_log=True)
    name = f"difference of {location}s"
    if comparison.method == "paired":
        name = f"{location} of paired differences"
    return Axis(f"{name}, {other} − {baseline}", titles.get_common_unit(comparison))


def _fit_axis_to_groups(axis: Axis, groups: Sequence[GroupView]) -> Axis:
    axes = []
    for group in groups:
        span = extend_span(group.observed_span, group.mu_quantiles, max_lengths=3)
        axes.append(axis.replace_range(span, group.location))
    return merge_axes(axes)


def _build_pair_marks(readings: Floats, axis: Axis, row_y: Floats, role: Role) -> list[PlotElement]:
    """Show each row of `readings` at its `row_y`, and connect the values of each column."""
    label = "pair" if readings.shape[1] <= _MAX_PAIRS else f"first {_MAX_PAIRS} pairs"
    positions = axis.to_position(limits.to_model_scale(readings[:, :_MAX_PAIRS], axis.is_log))
    pair_count = positions.shape[1]
    x = np.vstack([positions, np.full(pair_count, np.nan)]).T.ravel()
    y = np.tile(np.r_[row_y, np.nan], pair_count)
    return [Mark("connector", x, y, label), Mark(role, x, y, "data")]


def _format_title(comparison: Comparison, other: str, baseline: str) -> str:
    return f"{other} against {baseline}{', paired' if comparison.method == 'paired' else ''}"


def _add_to_data_panel(chart: Chart, background: Sequence[PlotElement]) -> Chart:
    data_panel, change_panel = chart.panels
    data_panel = replace(data_panel, elements=[*background, *data_panel.elements])
    return replace(chart, panels=[data_panel, change_panel], pages=())
