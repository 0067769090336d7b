"""The batches of one group in order: as on an X̄ chart or, with known errors, a forest plot."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesnorm.data.dataset import KnownErrorBatches
from bayesnorm.escaping import measure_display_width, shorten_labels_uniquely
from bayesnorm.figures.charts import intervals, rows, titles
from bayesnorm.figures.charts.axis import Axis, pad_span
from bayesnorm.figures.charts.chart import Chart, Panel, PlotElement, make_mark
from bayesnorm.figures.charts.rows import MAX_ROWS, describe_truncation
from bayesnorm.figures.charts.values import GroupView
from bayesnorm.number_formatting import format_percent
from bayesnorm.posterior.distributions.student_t import StudentT
from bayesnorm.posterior.distributions.transformed import LocationScale

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

_MAX_LABEL_LENGTH = 16
_AXIS_CHARACTERS = 60  # of tick labels, across the panel at a journal's column width
_MEAN_OFFSET = 0.22  # puts the values and the shrunken mean on either side of the batch's mean


def build_batch_panel(fit: Fit, group: GroupView, data_axis: Axis) -> Panel:
    """Show each batch's values, mean and shrunken mean.

    The control limits of batch j are ȳ ± 3s/√nⱼ, where s is the pooled within-batch sd.
    """
    assert fit.batch_means is not None
    batches, shrunken = fit.batch_means
    n = batches.statistics.n
    means = (batches.statistics.mean - group.location).high
    center = float(np.average(means, weights=n))
    pooled_sd = np.sqrt(np.average(np.nan_to_num(batches.statistics.sd) ** 2, weights=n - 1))
    x = np.arange(min(len(batches), MAX_ROWS))
    half_widths = 3 * pooled_sd / np.sqrt(n[x])
    edges = np.add.outer(x, [-0.5, 0.5]).ravel()
    is_plotted = group.sketch.batch < MAX_ROWS
    is_outside = np.abs(means[x] - center) > half_widths
    shrunken_means = -(group.location - shrunken.median[x]).high
    value_x = group.sketch.batch[is_plotted] - _MEAN_OFFSET
    marks = [
        make_mark("connector", edges, center),
        make_mark("threshold", edges, np.repeat(center - half_widths, 2), "X̄ chart limits"),
        make_mark("threshold", edges, np.repeat(center + half_widths, 2)),
        make_mark("small_values", value_x, group.values[is_plotted]),
        make_mark("batch_mean", x, means[x], "batch mean"),
        make_mark("highlight", x[is_outside], means[x][is_outside], "outside the limits"),
        make_mark("shrunken_mean", x + _MEAN_OFFSET, shrunken_means, "shrunken mean"),
    ]
    labels = shorten_labels_uniquely(list(batches.label[x]), _MAX_LABEL_LENGTH)
    step = math.ceil(len(x) * (max(map(measure_display_width, labels)) + 1) / _AXIS_CHARACTERS)
    batch_axis = Axis(
        low=-0.5,
        high=len(x) - 0.5,
        row_labels=tuple("" if index % step else label for index, label in enumerate(labels)),
    )
    span = pad_span(np.concatenate([mark.y for mark in marks]))
    return Panel(
        batch_axis,
        data_axis.replace_range(span, group.location),
        [mark for mark in marks if len(mark.x)],
        f"The batches in order{describe_truncation(len(batches))}",
        row=1,
    )


def build_estimates_chart(fit: Fit) -> Chart:
    """Show each estimate's own interval above its shrunken one, and that of μ in the last row."""
    from bayesnorm.posterior.models.hierarchical import compute_batch_means

    posterior, level = fit.fitted.posterior, fit.settings.level
    shifted, label = posterior.shift_to_origin(), f"{format_percent(level)} interval"
    batches, means = compute_batch_means(shifted)
    visible = cast(KnownErrorBatches, batches[:MAX_ROWS])
    noise = StudentT(np.full(len(visible), np.inf))
    estimates = LocationScale(
        visible.statistics.mean - posterior.location, visible.standard_error, noise
    )
    observed, shrunken, overall = (
        intervals.compute_quantiles(part, level)
        for part in (estimates, means[:MAX_ROWS], shifted.mu)
    )
    axis = replace(titles.make_data_axis(fit), origin=posterior.location)
    axis = intervals.fit_axis_to_intervals(axis, np.vstack([observed, shrunken, overall]))

    def build_row_marks(row: int, axis: Axis) -> list[PlotElement]:
        if row == len(visible):
            return intervals.build_interval_marks(overall[0], axis, 0)
        ends = observed[row, intervals.INTERVAL]
        return [
            *intervals.build_segment_marks(
                "thin_interval", ends, axis, _MEAN_OFFSET, f"estimate alone, {label}"
            ),
            make_mark("batch_mean", observed[row, intervals.MEDIAN], _MEAN_OFFSET),
            *intervals.build_interval_marks(
                shrunken[row], axis, -_MEAN_OFFSET, f"posterior, {label}"
            ),
        ]

    cells = [rows.RowCell(axis, partial(build_row_marks, row)) for row in range(len(visible) + 1)]
    return rows.build_row_chart(
        f"The estimates and their shrunken intervals{describe_truncation(len(batches))}",
        [*visible.label, "μ, overall mean"],
        [rows.ChartColumn(cells, axis.apply_user_range(fit.settings.figures.y_new_limits))],
        row_height=0.3,
    )
