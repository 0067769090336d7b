"""The tables of posterior predictive checks and outliers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesnorm.diagnostics.predictive import (
    STATISTIC_TITLES,
    UNUSUAL_TAIL_PROBABILITY,
    PredictiveChecks,
)
from bayesnorm.number_formatting import format_estimate, format_probability
from bayesnorm.report.blocks import (
    ReportBlock,
    ReportColumn,
    ReportTable,
    make_label_column,
    make_text_column,
)

if TYPE_CHECKING:
    from bayesnorm.analysis.fitted_groups import FittedGroups

_MISFIT_NOTE = "A probability near 0 or 1 means that the model does not fit that statistic."
# Observed statistics are rounded as if this were their uncertainty.
_STATISTIC_UNCERTAINTY = 0.1


def build_check_blocks(fitted: FittedGroups, checks: PredictiveChecks) -> list[ReportBlock]:
    """Return the table of checks, with a row for each group or statistic, and the outliers."""
    build_table = _build_group_table if fitted.grouped else _build_statistic_table
    return [build_table(fitted, checks), _build_outlier_block(fitted, checks)]


def _build_statistic_table(fitted: FittedGroups, checks: PredictiveChecks) -> ReportTable:
    rows = []
    for name, check in checks.statistics.items():
        title = STATISTIC_TITLES[name]
        observed = format_estimate(check.observed[0], _STATISTIC_UNCERTAINTY)
        if name in ("min", "max"):
            if fitted.log:
                title += " (log)"
            else:
                observed = f"{check.observed[0]:.13g}"
        tails = check.p_lower[0], check.p_upper[0]
        remark = "unusual" if min(tails) < UNUSUAL_TAIL_PROBABILITY else ""
        rows.append((title, observed, format_probability(*tails, check.resolution[0]), remark))
    titles, values, probabilities, remarks = zip(*rows, strict=True)
    columns = [
        make_text_column("", titles),
        ReportColumn("observed", values),
        ReportColumn("P(replicate <= observed)", probabilities),
        make_text_column("", remarks),
    ]
    return ReportTable(columns, notes=[_MISFIT_NOTE])


def _build_group_table(fitted: FittedGroups, checks: PredictiveChecks) -> ReportTable:
    columns = [make_label_column("group", list(fitted.groups.label))]
    for name, check in checks.statistics.items():
        arguments = check.p_lower.tolist(), check.p_upper.tolist(), check.resolution.tolist()
        columns.append(ReportColumn(name, list(map(format_probability, *arguments))))
    return ReportTable(columns, notes=[f"Each cell is P(replicate <= observed). {_MISFIT_NOTE}"])


def _build_outlier_block(fitted: FittedGroups, checks: PredictiveChecks) -> ReportBlock:
    outliers = [outlier for group in checks.outliers for outlier in group]
    if not outliers:
        return ("No outliers.",)
    lines = [str(outlier.line) for outlier in outliers]
    if fitted.grouped:
        labels = fitted.groups.label.repeat(list(map(len, checks.outliers)))
        columns = [make_label_column("Outliers", list(labels)), ReportColumn("line", lines)]
    else:
        columns = [make_text_column("Outliers", [f"line {line}" for line in lines])]
    values = [f"{outlier.value:.15g}" for outlier in outliers]
    p_values = [format_probability(outlier.p_value) for outlier in outliers]
    return ReportTable([*columns, ReportColumn("value", values), ReportColumn("p-value", p_values)])
