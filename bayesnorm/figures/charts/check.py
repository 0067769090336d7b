"""The figure of `check`: the data against the model, and each statistic against its replicates."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesnorm.diagnostics.predictive import (
    STATISTIC_TITLES,
    UNUSUAL_TAIL_PROBABILITY,
    PredictiveChecks,
    StatisticCheck,
)
from bayesnorm.diagnostics.replicates import (
    MAX_SIMULATED_SIZE,
    SCORE_FUNCTIONS,
    compute_maximum_tails,
    simulate_statistics,
)
from bayesnorm.figures.charts import rows, titles, values
from bayesnorm.figures.charts.axis import Axis, extend_span, make_density_axis, pad_span
from bayesnorm.figures.charts.chart import (
    Chart,
    Mark,
    Panel,
    Role,
    make_bars,
    make_mark,
    transform_y,
)
from bayesnorm.number_formatting import format_probability, prefix_equals_sign
from bayesnorm.numerics.arrays import Floats, Mask
from bayesnorm.posterior.normal import NormalInvChi2

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

Histogram = tuple[Floats, Floats]  # the bin edges, and the probability of each bin

_BIN_COUNT = 40
_VALUE_STYLE = values.ValueStyle(dot_height=0.04, max_dots=12, has_predictive_curve=True)
_OUTLIER_Y = -0.035  # below the histogram, as a fraction of its peak
_MAX_LARGE_DOTS = 50
_MAX_CONNECTED_VALUES = 300
_MAX_RUN_ORDER_VALUES = 1000
# n times the variance of each statistic in a large normal sample.
_ASYMPTOTIC_VARIANCES = {"skewness": 6, "kurtosis": 24, "autocorrelation": 1}


def build_check_chart(fit: Fit, checks: PredictiveChecks) -> Chart:
    """Show three views of the values above the replicates, or each group's tail probabilities."""
    if fit.fitted.grouped:
        return _build_grouped_chart(fit, checks)
    [group] = values.list_group_views(fit, np.arange(1))
    is_outlier = np.isin(group.sketch.reading, [outlier.value for outlier in checks.outliers[0]])
    axis = titles.make_data_axis(fit).replace_range(pad_span(group.observed_span), group.location)
    top_panels = [
        _build_histogram_panel(group, is_outlier, axis),
        _build_quantile_panel(group, is_outlier, axis),
        _build_run_order_panel(group, is_outlier, axis),
    ]
    n = fit.fitted.groups.statistics.n
    extremes = _compute_extreme_histograms(fit.fitted.require_conjugate("check"), n[0])
    histograms = extremes | _compute_shape_histograms(n, fit.seed)
    bottom_panels = []
    for name, check in checks.statistics.items():
        statistic_axis = replace(axis if name in extremes else Axis(), title=STATISTIC_TITLES[name])
        bottom_panels.append(_build_statistic_panel(check, histograms[name], statistic_axis))
    column_count = len(top_panels) * len(bottom_panels)
    panels = []
    for row, row_panels in enumerate([top_panels, bottom_panels]):
        span = column_count // len(row_panels)
        for index, panel in enumerate(row_panels):
            panels.append(replace(panel, row=row, column=index * span, column_span=span))
    return Chart(
        "Posterior predictive checks",
        panels,
        size=(11.5, 7),
        height_ratios=(1.4, 1),
        width_ratios=[1] * column_count,
        column_gap=0.35,
        row_gap=1,
        narrow_column_count=2,
    )


def _build_histogram_panel(group: values.GroupView, is_outlier: Mask, axis: Axis) -> Panel:
    # An extreme outlier also widens the predictive density, which is then shown only in part.
    span = extend_span(group.observed_span, group.predicted_span, max_lengths=3)
    axis = axis.replace_range(pad_span(span, fraction=0.03))
    elements, peak = values.build_value_elements(group, axis, _VALUE_STYLE)
    elements += values.annotate_off_axis_values(group, axis, y=0.2)
    if (mask := is_outlier & axis.contains_positions(group.values)).any():
        elements.append(make_mark("highlight", group.values[mask], _OUTLIER_Y, "outliers"))
    density_axis = make_density_axis(peak, "density", bottom=2 * _OUTLIER_Y)
    return Panel(axis, density_axis, transform_y(elements, peak), "Against the predictive density")


def _build_quantile_panel(group: values.GroupView, is_outlier: Mask, axis: Axis) -> Panel:
    """Plot the value of rank i against Blom's score, Φ⁻¹((i − ⅜)/(n + ¼))."""
    scores = special.ndtri((np.cumsum(group.sketch.weight) - 0.375) / (group.count + 0.25))
    score_axis = Axis("normal quantile").replace_range(pad_span(scores))
    quartile = special.ndtri(0.75)
    lower, upper = np.interp([-quartile, quartile], scores, group.values)
    line = (lower + upper) / 2 + (upper - lower) / (2 * quartile) * score_axis.bounds
    marks = [
        Mark("reference", score_axis.bounds, line, "line through the quartiles"),
        *_build_point_marks(scores, group.values, is_outlier, axis),
    ]
    return Panel(score_axis, axis, marks, "Normal quantile plot")


def _build_run_order_panel(group: values.GroupView, is_outlier: Mask, axis: Axis) -> Panel:
    """Plot values against line numbers: the outliers, and values at evenly spaced ranks."""
    ranks = np.cumsum(group.sketch.weight)
    selected_ranks = np.linspace(1, ranks[-1], _MAX_RUN_ORDER_VALUES).round()
    is_selected = is_outlier.copy()
    is_selected[np.searchsorted(ranks, selected_ranks)] = True
    lines, y = group.sketch.line[is_selected].astype(float), group.values[is_selected]
    marks = _build_point_marks(lines, y, is_outlier[is_selected], axis)
    if group.count <= _MAX_CONNECTED_VALUES:
        order = np.argsort(lines, kind="stable")
        marks.append(Mark("connector", lines[order], y[order]))
    title = "In run order"
    if len(lines) < group.count:
        title += f" ({len(lines):,} of the values)"
    return Panel(Axis("line").replace_range(pad_span(lines)), axis, marks, title)


def _build_point_marks(x: Floats, y: Floats, is_outlier: Mask, y_axis: Axis) -> list[Mark]:
    is_visible = y_axis.contains_positions(y)
    kinds: list[tuple[Role, Mask, str]] = [
        ("values" if len(y) <= _MAX_LARGE_DOTS else "small_values", is_visible & ~is_outlier, ""),
        ("highlight", is_visible & is_outlier, "outliers"),
        ("off_bottom", y < y_axis.low, values.OFF_AXIS_LABEL),
        ("off_top", y > y_axis.high, values.OFF_AXIS_LABEL),
    ]
    y = np.clip(y, y_axis.low, y_axis.high)
    return [Mark(role, x[mask], y[mask], label) for role, mask, label in kinds if mask.any()]


def _build_statistic_panel(check: StatisticCheck, replicates: Histogram, axis: Axis) -> Panel:
    [observed] = axis.to_position(check.observed)
    if np.isnan(observed):
        return Panel(replace(axis, has_ticks=False), make_density_axis(1), [], "not defined")
    edges, masses = replicates
    density_axis = make_density_axis(masses.max())
    marks = [
        make_bars("fill", edges, masses, "replicates"),
        make_mark("conditional", observed, density_axis.bounds, "observed"),
    ]
    lower, upper = check.p_lower[0], check.p_upper[0]
    tail = format_probability(min(lower, upper), resolution=check.resolution[0])
    title = f"P({'≤' if lower < upper else '≥'}) {prefix_equals_sign(tail)}"
    return Panel(axis.replace_range(pad_span([*edges, observed])), density_axis, marks, title)


def _compute_extreme_histograms(posterior: NormalInvChi2, n: float) -> dict[str, Histogram]:
    """Return the exact distributions of the minimum and the maximum of `n` new values."""
    kappa, nu = posterior.kappa[0], posterior.nu[0]
    # The approximate center and sd of the standardized maximum, which is skewed to the right.
    center = float(-special.ndtri(1 / (n + 1)))
    sd = np.sqrt(1 / (1 + center**2) + 1 / kappa + (1 + center**2) / (2 * nu))
    t = np.linspace(center - 2.5 * sd, center + 4.5 * sd, _BIN_COUNT + 1)
    edges, masses = t * posterior.scale, np.diff(compute_maximum_tails(t, n, kappa, nu)[0])
    return {"min": (-edges[::-1], masses[::-1]), "max": (edges, masses)}


def _compute_shape_histograms(n: Floats, seed: int) -> dict[str, Histogram]:
    """Return the distributions of the shape statistics: simulated, or asymptotic for large `n`."""
    histograms: dict[str, Histogram] = {}
    for _, statistics in simulate_statistics(
        n[(n <= MAX_SIMULATED_SIZE) & (n > 2)].astype(int), seed
    ):
        for name, replicates in statistics.items():
            span = pad_span(np.quantile(replicates, [0.001, 0.999]), fraction=0.01)
            edges = np.linspace(*span, _BIN_COUNT + 1)
            histograms[name] = edges, np.histogram(replicates, edges)[0] / len(replicates)
    for name, variance in _ASYMPTOTIC_VARIANCES.items():
        edges = np.linspace(-4, 4, _BIN_COUNT + 1) * np.sqrt(variance / n)
        histograms.setdefault(name, (edges, np.diff(special.ndtr(SCORE_FUNCTIONS[name](edges, n)))))
    return histograms


def _build_grouped_chart(fit: Fit, checks: PredictiveChecks) -> Chart:
    def make_cell(axis: Axis, check: StatisticCheck) -> rows.RowCell:
        if min(check.p_lower[0], check.p_upper[0]) < UNUSUAL_TAIL_PROBABILITY:
            mark = make_mark(
                "highlight", check.p_lower, 0, f"within {UNUSUAL_TAIL_PROBABILITY} of 0 or 1"
            )
        else:
            mark = make_mark("median", check.p_lower, 0, "P(replicate ≤ observed)")
        return rows.RowCell(axis, lambda _: [mark])

    labels, columns = list(fit.fitted.groups.label[: rows.MAX_ROWS]), []
    for name, check in checks.statistics.items():
        axis = Axis(STATISTIC_TITLES[name], low=-0.08, high=1.08)
        cells = [make_cell(axis, check[[row]]) for row in range(len(labels))]
        columns.append(rows.ChartColumn(cells, axis))
    title = f"Posterior predictive checks by group{rows.describe_truncation(len(fit))}"
    return rows.build_row_chart(title, labels, columns, width=9)
