"""The batches of one group in order, as on an X̄ chart."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.escaping import measure_display_width, shorten_labels_uniquely
from bayesnorm.figures.charts.axis import Axis, pad_span
from bayesnorm.figures.charts.chart import Panel, make_mark
from bayesnorm.figures.charts.rows import MAX_ROWS, describe_truncation
from bayesnorm.figures.charts.values import GroupView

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
