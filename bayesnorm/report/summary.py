"""The report of a fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.data.dataset import KnownErrorBatches
from bayesnorm.errors import format_count, quote_text
from bayesnorm.number_formatting import format_percent
from bayesnorm.quantities import SPEC_QUANTITIES
from bayesnorm.report.blocks import (
    Report,
    ReportBlock,
    ReportColumn,
    ReportTable,
    make_label_column,
    make_text_column,
)
from bayesnorm.report.formatters import (
    EstimateFormatter,
    build_finding,
    create_formatter,
    format_quantity_title,
    scale_estimates,
)
from bayesnorm.report.groups import (
    AR1_PREFIX,
    build_classical_columns,
    build_group_tables,
    build_overview_table,
    build_size_column,
    build_ucl_column,
    describe_classical_indices,
    describe_spec,
    format_sample_capability,
    format_tolerance_limits,
    format_utl_suffix,
    format_verdict_counts,
    list_main_quantities,
    list_spec_quantities,
)
from bayesnorm.report.metadata import (
    build_metadata,
    describe_methods,
    format_group_count,
    format_source_names,
)
from bayesnorm.verdicts import UNDECIDED

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

_MISFIT_DESCRIPTIONS = {
    "outlier": "an outlier",
    "non_normal": "skewness or unusual tails",
    "autocorrelation": "autocorrelation",
}


def build_fit_report(fit: Fit) -> Report:
    """Return the report of a fit, with its checks if it has any."""
    fitted = fit.fitted
    results: list[ReportBlock]
    if fitted.grouped:
        answer = [_describe_range(fit)]
        findings = []
        results = list(build_group_tables(fit))
    else:
        answer = list(_describe_single_group(fit))
        findings = [build_finding(answer, fitted.log) for answer in fit.answers]
        results = list(_build_single_group_blocks(fit))
    title = "Posterior summary"
    checks = []
    if fit.predictive_checks is not None:
        from bayesnorm.report.checks import build_check_blocks

        title = "Model check"
        checks = build_check_blocks(fitted, fit.predictive_checks)
        answer.insert(0, _describe_misfits(fit))
    return Report(
        title=f"{title}: {format_source_names(fitted)}",
        answer=answer,
        findings=findings,
        results=[*results, *_build_batch_table(fit)],
        checks=checks,
        warnings=fit.warnings,
        metadata=build_metadata(fit),
        methods=describe_methods(fit, fit),
        verdict_counts=_count_verdicts(fit),
        overview=list(build_overview_table(fit)),
    )


def _build_single_group_blocks(fit: Fit) -> Iterator[ReportBlock]:
    level = format_percent(fit.settings.level)
    yield _build_quantity_table(fit)
    if ar1_estimate := _format_ar1_estimate(fit):
        yield (f"{AR1_PREFIX},", f"{fit.fitted.location_quantity} is {ar1_estimate}.")
    if fit.spec is not None:
        names = list_spec_quantities(fit)
        rows = [create_formatter(fit, name) for name in names]
        columns = [
            make_text_column(f"Spec {describe_spec(fit)}", names),
            ReportColumn("posterior median", [row.format_values()[0] for row in rows]),
            ReportColumn(f"{level} equal-tailed", [row.format_intervals()[0] for row in rows]),
            ReportColumn("classical", [format_sample_capability(fit, name)[0] for name in names]),
        ]
        yield ReportTable(columns, notes=[describe_classical_indices(fit)])
    if "arithmetic_mean" in fit.quantities:
        ucl = build_ucl_column(fit)
        [limit] = ucl.cells
        yield (
            f"The data set no useful upper limit on the arithmetic mean ({ucl.title} {limit})."
            if limit.startswith(">")
            else f"With probability {level}, the arithmetic mean is below {limit} ({ucl.title}).",
        )
    if fit.settings.coverage is not None:
        [lower], [upper], [interval] = format_tolerance_limits(fit)
        coverage = format_percent(fit.settings.coverage)
        yield (
            f"With probability {level}, at least {coverage} of the population lies",
            f"from {interval} (two-sided); above {lower} or, separately, below {upper}"
            f"{format_utl_suffix(fit) or ' (one-sided)'}.",
        )


def _build_quantity_table(fit: Fit) -> ReportTable:
    names = [name for name in fit.estimates if name not in SPEC_QUANTITIES]
    rows = [create_formatter(fit, name) for name in names]
    titles = [format_quantity_title(name, fit.fitted.log) for name in names]
    columns = [make_text_column("", titles)]
    for statistic in ("mean", "sd", "median"):
        columns.append(ReportColumn(statistic, [row.format_values(statistic)[0] for row in rows]))
    for kind, title in (("eti", "equal-tailed"), ("hdi", "highest-density")):
        cells = [row.format_intervals(kind)[0] for row in rows]
        columns.append(ReportColumn(f"{format_percent(fit.settings.level)} {title}", cells))
    columns = [column for column in columns if set(column.cells) != {"-"}]
    if not any("-" in column.cells for column in columns):
        return ReportTable(columns)
    alternative = "" if fit.fitted.model.is_conjugate else ", or is not computed"
    return ReportTable(columns, notes=[f"(- marks a moment that does not exist{alternative})"])


def _build_batch_table(fit: Fit) -> Iterator[ReportTable]:
    if len(fit) > 1 or fit.batch_means is None:
        return
    batches, means = fit.batch_means
    columns = [
        make_label_column("batch", list(batches.label)),
        build_size_column(batches.statistics.n),
    ]
    if isinstance(batches, KnownErrorBatches):
        inputs = {"estimate": batches.statistics.mean.high, "se": batches.standard_error}
        columns[1:] = [ReportColumn(name, [f"{x:.15g}" for x in inputs[name]]) for name in inputs]
    title = format_quantity_title("mu", fit.fitted.log)
    columns += EstimateFormatter(means).build_columns(title, fit.settings.level)
    yield ReportTable(columns, notes=["Each batch's mean is shrunk towards the others."])


def _format_ar1_estimate(fit: Fit) -> str:
    estimates = fit.if_autocorrelated.get(fit.fitted.location_quantity)
    if estimates is None or np.isnan(estimates.median[0]):
        return ""
    return EstimateFormatter(estimates).format_with_interval(fit.settings.level)


def _describe_single_group(fit: Fit) -> Iterator[str]:
    level, groups = fit.settings.level, fit.fitted.groups
    subjects = {fit.fitted.location_quantity: fit.fitted.location_name}
    if "arithmetic_mean" in fit.quantities:
        subjects["arithmetic_mean"] = "arithmetic mean"
    if groups.column[0]:
        subjects[fit.main_location] += f" of {quote_text(groups.column[0])}"
    for name in dict.fromkeys([fit.main_location, *subjects]):
        formatter = create_formatter(fit, name)
        estimate = formatter.format_with_interval(
            level, f" {groups.unit[0]}" if groups.unit[0] else ""
        )
        yield f"The {subjects[name]} is {estimate}."
        if name != "arithmetic_mean" and (ar1_estimate := _format_ar1_estimate(fit)):
            yield f"{AR1_PREFIX}, it is {ar1_estimate}."
    if fit.spec is not None:
        ppk, proportion = (
            create_formatter(fit, name).format_with_interval(level)
            for name in ("ppk", "out_of_spec")
        )
        yield (
            f"Against the spec of {describe_spec(fit)}, the posterior Ppk is {ppk}, with "
            f"{proportion} out of spec."
        )
        if columns := build_classical_columns(fit):
            clauses = (f"{column.title} is {column.cells[0]}" for column in columns)
            yield f"The {', and the '.join(clauses)}."


def _describe_range(fit: Fit) -> str:
    """Name the groups with the lowest and the highest value of the first main quantity."""
    groups = fit.fitted.groups
    name, title = next(iter(list_main_quantities(fit).items()))
    estimates = fit.get_displayed_estimates(name)

    def describe_group(row: int) -> str:
        scaled, [unit] = scale_estimates(
            estimates[[row]], [None if name in SPEC_QUANTITIES else groups.unit[row]]
        )
        [median] = EstimateFormatter(scaled).format_values()
        return f"{median}{unit} for {quote_text(groups.label[row])}"

    lowest = describe_group(int(np.nanargmin(estimates.median)))
    if len(groups) == 1:
        return f"The {title} is {lowest}."
    highest = describe_group(int(np.nanargmax(estimates.median)))
    return f"The {title} runs from {lowest} to {highest}, over {format_group_count(fit.fitted)}."


def _describe_misfits(fit: Fit) -> str:
    misfits = [
        (row, _MISFIT_DESCRIPTIONS[warning.code])
        for row, warnings in fit.group_warnings.items()
        for warning in warnings
        if warning.code in _MISFIT_DESCRIPTIONS
    ]
    if not misfits:
        return "The checks find no departure from the normal model that is large enough to matter."
    rows, descriptions = zip(*misfits, strict=True)
    text = "The data depart from the normal model"
    if fit.fitted.grouped:
        text += f" in {len(set(rows)):,} of {format_count(len(fit), 'group')}"
    return f"{text}: {'; '.join(dict.fromkeys(descriptions))}."


def _count_verdicts(fit: Fit) -> str:
    if not fit.fitted.grouped or fit.verdicts is None:
        return ""
    verdicts = list(fit.verdicts) + [UNDECIDED] * len(fit.fitted.unfitted)
    return format_verdict_counts(verdicts, "group", fit.settings.require)
