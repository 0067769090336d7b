"""The figures that show all groups of a fit: `result` and `groups`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.escaping import truncate_label
from bayesnorm.figures.charts import batches, intervals, limits, rows, titles, values
from bayesnorm.figures.charts.axis import (
    CURVE_POINT_COUNT,
    Axis,
    extend_span,
    make_density_axis,
    merge_axes,
)
from bayesnorm.figures.charts.chart import (
    MAX_LABEL_LENGTH,
    Chart,
    Panel,
    PlotElement,
    Role,
    make_area,
    make_mark,
    transform_y,
)
from bayesnorm.number_formatting import format_percent
from bayesnorm.numerics.arrays import Floats
from bayesnorm.numerics.double_float import DoubleFloat

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

_PANEL_STYLE = values.ValueStyle(dot_height=0.034, has_predictive_curve=True)
_ROW_STYLE = values.ValueStyle(dot_height=0.2, dot_role="small_values", has_predictive_curve=True)
# The distance between the intervals below a density, as a fraction of its peak.
_PANEL_INTERVAL_SPACING, _ROW_INTERVAL_SPACING = 0.07, 0.17
_ROW_DENSITY_BASE, _ROW_DENSITY_HEIGHT = -0.16, 0.62
_PANEL_CHARACTERS = 110  # of annotation text, across the panel
# A lower tail, relative to the peak, would be hidden by the curve and appear only in the legend.
_MIN_TAIL_HEIGHT = 0.005


def build_result_chart(fit: Fit) -> Chart:
    """Show the values, the predictive density, the intervals and the limits of each group."""
    if not fit.fitted.model.has_sigma:
        return batches.build_estimates_chart(fit) if len(fit) == 1 else build_groups_chart(fit)
    groups, user_range = fit.fitted.groups[: rows.MAX_ROWS], fit.settings.figures.y_new_limits
    views = values.list_group_views(fit, np.arange(len(groups)))
    if fit.main_location == "arithmetic_mean":
        means = fit.quantities["arithmetic_mean"][: rows.MAX_ROWS]
        log_quantiles = np.log(intervals.compute_quantiles(means, fit.settings.level))
        views = [
            replace(view, mu_quantiles=quantiles - view.location.high)
            for view, quantiles in zip(views, log_quantiles, strict=True)
        ]
    plots = [_GroupPlot(fit, row, view) for row, view in enumerate(views)]
    data_axis = titles.make_data_axis(fit)
    if not fit.fitted.grouped or (len(fit) == 1 and fit.batch_means is not None):
        chart = plots[0].build_chart(plots[0].fit_axis(data_axis).apply_user_range(user_range))
        if fit.batch_means is None:
            return chart
        label = truncate_label(groups.label[0], MAX_LABEL_LENGTH) if fit.fitted.grouped else ""
        return replace(
            chart,
            title=f"{chart.title}: {label}" if label else chart.title,
            panels=[*chart.panels, batches.build_batch_panel(fit, views[0], data_axis)],
            size=(7.6, 7),
            height_ratios=(1, 1.2),
            row_gap=0.95,
            left_margin=0.85,
        )
    cells = [
        rows.RowCell(plot.fit_axis(data_axis), plot.build_row_elements, plot.verdict)
        for plot in plots
    ]
    shared_axis = merge_axes([cell.axis for cell in cells]).apply_user_range(user_range)
    can_share_axis = user_range or len(set(groups.unit)) == 1
    column = rows.ChartColumn(cells, shared_axis if can_share_axis else None)
    if user_range is None:
        column = rows.split_dissimilar_scales(column)
    return rows.build_row_chart(
        f"The data and the posterior by group{rows.describe_truncation(len(fit))}",
        titles.format_row_labels(fit, groups.label, groups.unit),
        [column],
        row_height=0.46,
        guide_y=_ROW_DENSITY_BASE,
    )


def build_groups_chart(fit: Fit) -> Chart:
    """Show each group's intervals for μ and σ."""
    groups, posterior = fit.fitted.groups[: rows.MAX_ROWS], fit.fitted.posterior[: rows.MAX_ROWS]
    level, shifted = fit.settings.level, posterior.shift_to_origin()
    label = f"{format_percent(level)} equal-tailed interval"

    def build_cell_marks(quantiles: Floats, origin: DoubleFloat, axis: Axis) -> list[PlotElement]:
        x = quantiles + axis.to_position(origin)
        return [
            *intervals.build_segment_marks("thin_interval", x[intervals.INTERVAL], axis, 0, label),
            make_mark("thick_interval", x[intervals.QUARTILES], 0, "50% interval"),
            make_mark("median", x[intervals.MEDIAN], 0, "median"),
        ]

    columns = []
    zeros = DoubleFloat.from_value(np.zeros(len(groups)))
    for name, origins in (("mu", posterior.location), ("sigma", zeros)):
        quantiles = intervals.compute_quantiles(getattr(shifted, name), level)
        titled_axis, cells = titles.make_quantity_axis(fit, name), []
        for row in range(len(groups)):
            axis = replace(titled_axis, origin=origins[[row]])
            axis = intervals.fit_axis_to_intervals(axis, quantiles[[row]])
            cells.append(rows.RowCell(axis, partial(build_cell_marks, quantiles[row], axis.origin)))
        user_range = getattr(fit.settings.figures, f"{name}_limits")
        shared_axis = None
        # Different columns measure different things, which a shared axis would invite comparing.
        if user_range or len(set(groups.column)) == 1:
            axis = cells[0].axis
            positions = quantiles + axis.to_position(origins)[:, None]
            axis = intervals.fit_axis_to_intervals(axis, positions)
            shared_axis = axis.apply_user_range(user_range)
        columns.append(rows.ChartColumn(cells, shared_axis))
    labels = titles.format_row_labels(fit, groups.label, groups.unit)
    title = f"Posterior of μ and {fit.fitted.model.scale_symbol} by group"
    title += rows.describe_truncation(len(fit))
    return rows.build_row_chart(title, labels if fit.fitted.grouped else ["all"], columns)


class _GroupPlot:
    """One group of the `result` figure, drawn as a full chart or as a row."""

    def __init__(self, fit: Fit, row: int, group: values.GroupView) -> None:
        self.fit = fit
        self.verdict = "" if fit.verdicts is None else fit.verdicts[row]
        self.group = group
        self.spec_limits = _get_spec_limits(fit, row)
        thresholds = limits.list_thresholds(fit, "value", fit.units[row])
        self.limits = [*self.spec_limits.values(), *thresholds]
        is_arithmetic = fit.main_location == "arithmetic_mean"
        self.location_name = "arithmetic mean" if is_arithmetic else fit.fitted.location_name
        self.extra_intervals = _list_extra_intervals(fit, row)

    def fit_axis(self, axis: Axis) -> Axis:
        group = self.group
        span = extend_span(group.predicted_span, group.positions, max_lengths=1.5)
        axis = replace(axis, origin=group.location)
        extra_ends = [axis.to_position(ends) for _, ends, _ in self.extra_intervals]
        span = extend_span(span, np.concatenate([group.mu_quantiles, *extra_ends]), max_lengths=2)
        return limits.extend_axis_to_limits(axis.replace_range(span), self.limits)

    def build_chart(self, axis: Axis) -> Chart:
        group, fitted = self.group, self.fit.fitted
        elements, peak = self._build_group_elements(axis, _PANEL_STYLE, _PANEL_INTERVAL_SPACING)
        bottom = -_PANEL_INTERVAL_SPACING * (2 + len(self.extra_intervals))
        named_limits, top = limits.build_named_limits(self.limits, axis, bottom, _PANEL_CHARACTERS)
        elements = [
            make_mark("guide", axis.bounds, 0),
            *elements,
            *named_limits,
            *values.annotate_off_axis_values(group, axis, y=0.1),
        ]
        name = self.location_name.capitalize() if fitted.log else "μ ="
        estimate = f"{name} {intervals.describe_interval(group.mu_quantiles, group.level, axis)}"
        density_axis = make_density_axis(peak, "density", bottom, top)
        return Chart(
            "The data and the posterior" if group.count else "The posterior and new values",
            [Panel(axis, density_axis, transform_y(elements, peak), estimate)],
            size=(7.6, 4.6),
        )

    def build_row_elements(self, axis: Axis) -> list[PlotElement]:
        elements, _ = self._build_group_elements(axis, _ROW_STYLE, _ROW_INTERVAL_SPACING)
        elements = transform_y(elements, _ROW_DENSITY_HEIGHT, _ROW_DENSITY_BASE)
        return elements + limits.build_row_limits(self.limits, axis)

    def _build_group_elements(
        self, axis: Axis, style: values.ValueStyle, spacing: float
    ) -> tuple[list[PlotElement], float]:
        """Add the out-of-spec tails, and intervals `spacing` apart, to the values."""
        group, shift = self.group, axis.to_position(self.group.location)
        elements, peak = values.build_value_elements(group, axis, style)
        for name, limit in self.spec_limits.items():
            start = np.clip(axis.to_position(limit.value)[0], axis.low, axis.high)
            x = np.linspace(start, axis.low if name == "LSL" else axis.high, CURVE_POINT_COUNT)
            heights = group.y_new.pdf(x - shift) / peak
            if heights.max() > _MIN_TAIL_HEIGHT:
                elements.append(make_area("tail", x, heights, "out of spec"))
        mu_label = titles.format_mu_label(self.fit, self.location_name)
        elements += intervals.build_interval_marks(
            group.mu_quantiles + shift, axis, -spacing, mu_label
        )
        for index, (role, ends, label) in enumerate(self.extra_intervals, start=2):
            positions = axis.to_position(ends)
            elements += intervals.build_segment_marks(
                role, positions, axis, -index * spacing, label
            )
        return elements, peak


def _get_spec_limits(fit: Fit, row: int) -> dict[str, limits.Limit]:
    if fit.spec is None:
        return {}
    return {
        name: limits.Limit(
            role="spec_limit",
            value=limits.to_model_scale(value, fit.fitted.log),
            name=f"{name} {value.high[0]:.15g}",
            label="spec limit",
        )
        for name, value in (("LSL", fit.spec.lsl[[row]]), ("USL", fit.spec.usl[[row]]))
        if not np.isnan(value.high[0])
    }


def _list_extra_intervals(fit: Fit, row: int) -> list[tuple[Role, DoubleFloat | Floats, str]]:
    """Return the role, the ends on the model's scale and the label of each interval below μ's."""
    extra_intervals: list[tuple[Role, DoubleFloat | Floats, str]] = []
    ar1 = fit.if_autocorrelated.get("mu")
    if ar1 is not None and not np.isnan(ar1.median[row]):
        ends = np.array([ar1.eti_lower[row], ar1.eti_upper[row]])
        label = f"the {fit.fitted.location_name}'s interval if autocorrelated"
        extra_intervals.append(("ar1_interval", ends, label))
    if (tolerance := fit.tolerance_limits) and (coverage := fit.settings.coverage):
        ends = np.array([tolerance.interval_lower[row], tolerance.interval_upper[row]])
        label = f"two-sided tolerance limits for {format_percent(coverage)} of values"
        extra_intervals.append(("tolerance", limits.to_model_scale(ends, fit.fitted.log), label))
    return extra_intervals
