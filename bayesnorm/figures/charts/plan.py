"""The figure of a plan: the probability of each verdict against the number of additional values."""

from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.errors import format_count
from bayesnorm.escaping import truncate_label
from bayesnorm.figures.charts.axis import Axis, pad_span
from bayesnorm.figures.charts.chart import MAX_LABEL_LENGTH, Chart, Panel, make_mark

if TYPE_CHECKING:
    from bayesnorm.analysis.plan import Plan


def build_plan_chart(plan: "Plan") -> Chart:
    """Show the curve of the row that needs the most values."""
    sizes, met, failed, undecided = np.array([point for point in plan.curve if point[0]]).T
    x, settings = np.log(sizes), plan.settings
    title = "additional values for each group" if plan.is_comparison else "additional values"
    axis = Axis(title, is_log=True).replace_range(pad_span(x))
    marks = [make_mark("exact", x, 1 - undecided, "decided" if settings.require else "reached")]
    if settings.require:
        marks += [
            make_mark("estimate", x, met, "met"),
            make_mark("conditional", x, failed, "failed"),
        ]
    marks.append(make_mark("threshold", axis.bounds, settings.assurance, "assurance"))
    if plan.outcome and (m := plan.outcome.additional_n):
        probability = 1 - plan.outcome.undecided
        marks.append(make_mark("highlight", np.log(m), probability, format_count(m, "more value")))
    title = plan.goal
    if len(plan) > 1:
        title += f", for {truncate_label(plan.labels[plan.limiting_row], MAX_LABEL_LENGTH)}"
    panel = Panel(axis, Axis("probability", low=-0.02, high=1.02), marks)
    return Chart(f"Sample size: {title}", [panel], size=(7, 4.4), left_margin=0.8)
