"""The tables with a row for each group, which the reports of fits and comparisons share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.data.dataset import Groups
from bayesnorm.errors import format_count, quote_text, select_wording
from bayesnorm.number_formatting import (
    format_estimate,
    format_interval,
    format_percent,
    format_upper_limit,
)
from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.quantities import OPTIONAL_QUANTITIES, QUANTITIES, SPEC_QUANTITIES
from bayesnorm.report.blocks import (
    ReportColumn,
    ReportTable,
    make_label_column,
    make_text_column,
    make_verdict_column,
)
from bayesnorm.report.formatters import (
    EstimateFormatter,
    build_probability_column,
    create_formatter,
    format_quantity_title,
    scale_estimates,
)
from bayesnorm.statements import Statement
from bayesnorm.verdicts import FAILED, MET, UNDECIDED

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.result import Result

HIGHER = "higher"
LOWER = "lower"
SAME = "same"  # the direction of a difference that is exactly 0
AR1_PREFIX = "Allowing for autocorrelation (the ar1 model)"


def build_group_tables(fit: Fit) -> Iterator[ReportTable]:
    """Yield the table of estimates, then those for ar1, spec limits and tolerance limits."""
    groups, level = fit.fitted.groups, fit.settings.level
    labels = make_label_column("group", fit.labels)
    columns = []
    location = fit.fitted.location_quantity
    estimates, units = _convert_to_display_units(fit, location)
    if len(set(units)) > 1 or units[0] != (groups.unit[0] or ""):
        columns.append(make_text_column("unit", units))
    for name, estimate in estimates.items():
        title = format_quantity_title(name, fit.fitted.log)
        columns += EstimateFormatter(estimate).build_columns(title, level)
    columns += _build_answer_columns(
        fit, {*fit.quantities} - {*SPEC_QUANTITIES, *OPTIONAL_QUANTITIES}
    )
    yield _tabulate_all_groups(fit, "group", columns, ["Medians and equal-tailed intervals."])
    yield from build_ar1_table(fit, [labels], location, location)
    for name in list_optional_quantities(fit):
        columns = create_formatter(fit, name).build_columns(name, level)
        if name == "arithmetic_mean":
            column = build_ucl_column(fit)
            columns.append(replace(column, title=f"upper limit ({column.title})"))
        yield ReportTable([labels, *columns, *_build_answer_columns(fit, [name])])
    if fit.spec is not None:
        yield from _build_capability_tables(fit, labels)
    if fit.settings.coverage is not None:
        titles = "lower bound", f"upper bound{format_utl_suffix(fit)}", "two-sided interval"
        note = (
            f"Each tolerance limit holds {format_percent(fit.settings.coverage)} of the population "
            f"with probability {format_percent(level)}."
        )
        limits = map(ReportColumn, titles, format_tolerance_limits(fit))
        yield ReportTable([labels, *limits], notes=[note])


def _tabulate_all_groups(
    fit: Fit, label_title: str, columns: Sequence[ReportColumn], notes: Sequence[str]
) -> ReportTable:
    """Prepend each group's label and counts to `columns`, and add the rows of unfitted groups."""
    fitted, unfitted = fit.fitted, fit.fitted.unfitted
    order = np.argsort(np.r_[fitted.group_indices, unfitted.group_indices])
    groups = Groups.concatenate([fitted.groups, unfitted.groups])[order]
    all_columns = [
        make_label_column(label_title, groups.full_labels),
        build_size_column(groups.size),
    ]
    for title, counts in (("censored", groups.censored), ("missing", groups.missing)):
        if counts.any():
            all_columns.append(ReportColumn(title, list(map(str, counts.tolist()))))
    for column in columns:
        cells = [*column.cells, *[UNDECIDED if column.title == "verdict" else "-"] * len(unfitted)]
        all_columns.append(replace(column, cells=[cells[index] for index in order.tolist()]))
    return ReportTable(all_columns, notes=notes)


def _convert_to_display_units(fit: Fit, location: str) -> tuple[dict[str, Estimates], list[str]]:
    """Return the estimates of the first table and each row's unit, such as µs for 6.5e-06 s.

    They stay in the data's units if another table has limits or estimates to compare them with.
    """
    model = fit.fitted.model
    names = [name for name in (location, "sigma", *model.quantities) if name in fit.quantities]
    estimates = {name: fit.get_displayed_estimates(name) for name in names}
    has_ar1_table = bool(fit.if_autocorrelated)
    if (
        fit.spec is not None
        or fit.settings.coverage is not None
        or has_ar1_table
        or "arithmetic_mean" in fit.quantities
    ):
        return estimates, [unit or "" for unit in fit.units]
    for name in names:
        if name == location or (QUANTITIES[name].is_on_model_scale and not fit.fitted.log):
            estimates[name], suffixes = scale_estimates(
                estimates[name], fit.units, reference=fit.estimates[location]
            )
    return estimates, [suffix.strip() for suffix in suffixes]


def list_main_quantities(fit: Fit) -> dict[str, str]:
    """Return the title of each quantity that a page leads with: those required, or a default."""
    location = fit.main_location
    titles = {
        location: "arithmetic mean" if location == "arithmetic_mean" else fit.fitted.location_name
    }
    indices = [name for name in list_spec_quantities(fit) if name in ("ppk", "cpk")]
    titles |= {name: f"posterior {name.capitalize()}" for name in indices}
    required = {statement.quantity for statement in fit.settings.require}
    names = [name for name in titles if name in required] or indices[:1] or [location]
    return {name: titles[name] for name in names}


def build_overview_table(fit: Fit) -> Iterator[ReportTable]:
    """Yield each group's spec limits, main quantities and verdict, if any were asked for."""
    if not fit.fitted.grouped or (fit.spec is None and fit.verdicts is None):
        return
    groups, titles = fit.fitted.groups, list_main_quantities(fit)
    columns, notes = [], []
    if len(set(groups.unit)) > 1:
        columns.append(make_text_column("unit", [unit or "" for unit in groups.unit]))
    if fit.spec is not None:
        specs = [describe_spec(fit, row) for row in range(len(fit))]
        columns.append(ReportColumn("spec limits", specs))
    for name, title in titles.items():
        columns += create_formatter(fit, name).build_columns(title, fit.settings.level)
        if name == "arithmetic_mean":
            columns.append(build_ucl_column(fit))
            if fit.settings.coverage is not None:
                columns.append(ReportColumn(_format_utl_name(fit), format_tolerance_limits(fit)[1]))
    if titles.keys() - {fit.main_location} and (classical := build_classical_columns(fit)):
        columns += classical
        notes.append(f"Posterior values are medians. {describe_classical_indices(fit)}")
    if fit.verdicts is not None:
        columns.append(make_verdict_column(list(fit.verdicts)))
    notes += [
        f"{quote_text(label)}: {answer.statement.text} is {UNDECIDED}, as {reason}"
        for answer in fit.answers
        for label, reason in zip(fit.labels, answer.reasons, strict=True)
        if reason
    ]
    if len(fit.fitted.unfitted):
        notes.append("A group without estimates has too few usable values.")
    heading = " / ".join(name for name, _ in groups.keys[0]) or "group"
    yield _tabulate_all_groups(fit, heading, columns, notes)


def build_classical_columns(fit: Fit) -> list[ReportColumn]:
    """Return the classical Ppk and Cpk, each if any group has it."""
    columns = [
        ReportColumn(f"classical {name.capitalize()}", format_sample_capability(fit, name))
        for name in list_spec_quantities(fit)
        if name in ("ppk", "cpk")
    ]
    return [column for column in columns if set(column.cells) != {"-"}]


def describe_classical_indices(fit: Fit) -> str:
    """Return a sentence on the sd with which the classical indices are computed."""
    text = f"Classical Pp and Ppk use the sample sd{' of the logs' if fit.fitted.log else ''}"
    if "cpk" in fit.quantities:
        text += f"; Cp and Cpk use {select_wording('Rbar/d2', 'R̄/d₂')}, from the batches' ranges"
    return f"{text}."


def build_ucl_column(fit: Fit) -> ReportColumn:
    """Return the one-sided upper limit of the arithmetic mean at `level`, titled like "UCL95"."""
    level = fit.settings.level
    assert fit.mean_upper_bounds is not None
    estimates = fit.estimates["arithmetic_mean"]
    uncertainties = EstimateFormatter(estimates).uncertainties
    cells = map(format_upper_limit, fit.mean_upper_bounds, estimates.median, uncertainties)
    return ReportColumn(f"UCL{format_percent(level)[:-1]}", list(cells), keep_with_previous=True)


def _format_utl_name(fit: Fit) -> str:
    assert fit.settings.coverage is not None
    name = f"{format_percent(fit.settings.coverage)}/{format_percent(fit.settings.level)} UTL"
    return name.replace("%", "")


def format_utl_suffix(fit: Fit) -> str:
    """Return " (95/95 UTL)" beside a UCL. In a capability study, it could be read as the USL."""
    return f" ({_format_utl_name(fit)})" if "arithmetic_mean" in fit.quantities else ""


def build_size_column(sizes: Floats) -> ReportColumn:
    """Return the column of sample sizes."""
    return ReportColumn("n", [f"{n:,.0f}" for n in sizes.tolist()])


def _build_answer_columns(fit: Fit, quantities: Collection[str]) -> Iterator[ReportColumn]:
    for answer in fit.answers:
        if answer.statement.quantity in quantities:
            yield build_probability_column(answer)
            if answer.verdicts is not None:
                yield make_verdict_column(list(answer.verdicts))


def _build_capability_tables(fit: Fit, labels: ReportColumn) -> Iterator[ReportTable]:
    """Yield a table of the limits and out_of_spec, one of cp and cpk, and one of pp and ppk."""
    columns = [
        ReportColumn(name, _format_spec_limits(limits.high))
        for name, limits in vars(fit.spec).items()
    ]
    title = ""
    if all(len(set(column.cells)) == 1 for column in columns):
        columns = []
        title = f"Against the spec of {describe_spec(fit)}:"
    yield ReportTable([labels, *columns, *_build_spec_columns(fit, ["out_of_spec"])], title)
    if columns := list(_build_spec_columns(fit, ["cp", "cpk"])):
        yield ReportTable([labels, *columns])
    if columns := list(_build_spec_columns(fit, ["pp", "ppk"])):
        yield ReportTable([labels, *columns], notes=[describe_classical_indices(fit)])


def _build_spec_columns(fit: Fit, names: Collection[str]) -> Iterator[ReportColumn]:
    for name in filter(names.__contains__, list_spec_quantities(fit)):
        titles = name, "observed"
        if name != "out_of_spec":
            titles = f"posterior {name.capitalize()}", f"classical {name.capitalize()}"
        formatter = create_formatter(fit, name)
        yield from formatter.build_columns(titles[0], fit.settings.level)
        yield ReportColumn(titles[1], format_sample_capability(fit, name), keep_with_previous=True)
    yield from _build_answer_columns(fit, names)


def build_ar1_table(
    result: Result,
    label_columns: Sequence[ReportColumn],
    quantity: str,
    title: str,
    formatter_type: type[EstimateFormatter] = EstimateFormatter,
) -> Iterator[ReportTable]:
    """Yield the estimates of `quantity` under ar1, headed `title`, if any row has them."""
    if not result.if_autocorrelated:
        return
    estimates = result.if_autocorrelated[quantity]
    if rows := np.flatnonzero(~np.isnan(estimates.median)).tolist():
        columns = [
            make_label_column(column.title, [column.cells[row] for row in rows])
            for column in label_columns
        ]
        columns += formatter_type(estimates[rows]).build_columns(title, result.settings.level)
        yield ReportTable(columns, f"{AR1_PREFIX}:")


def list_spec_quantities(fit: Fit) -> list[str]:
    """Return the capability quantities that exist for at least one group."""
    names = filter(fit.quantities.__contains__, SPEC_QUANTITIES)
    return [name for name in names if not np.isnan(fit.get_displayed_estimates(name).median).all()]


def list_optional_quantities(result: Result) -> list[str]:
    """Return the result's quantities that are reported on request."""
    return list(filter(result.quantities.__contains__, OPTIONAL_QUANTITIES))


def format_sample_capability(fit: Fit, name: str) -> list[str]:
    """Return each group's classical estimate of `name`; for out_of_spec, the observed count."""
    sample = fit.sample_capability
    assert sample is not None
    if name != "out_of_spec":
        uncertainties = create_formatter(fit, name).uncertainties
        return list(map(format_estimate, getattr(sample, name).tolist(), uncertainties))
    counts = zip(sample.out_of_spec_count.tolist(), fit.fitted.groups.size.tolist(), strict=True)
    return ["-" if math.isnan(count) else f"{count:,.0f} of {n:,.0f}" for count, n in counts]


def _format_spec_limits(limits: Floats) -> list[str]:
    return ["-" if np.isnan(limit) else f"{limit:.15g}" for limit in limits.tolist()]


def describe_spec(fit: Fit, row: int = 0) -> str:
    """Return a group's spec limits, such as "at most 5" or "1 to 5"."""
    [lsl], [usl] = (_format_spec_limits(limits.high[[row]]) for limits in vars(fit.spec).values())
    if lsl == "-":
        return f"at most {usl}"
    return f"at least {lsl}" if usl == "-" else f"{lsl} to {usl}"


def format_tolerance_limits(fit: Fit) -> tuple[list[str], list[str], list[str]]:
    """Return each group's lower bound, upper bound and two-sided interval."""
    limits = fit.tolerance_limits
    assert limits is not None
    estimates = fit.estimates["y_new"]
    uncertainties = EstimateFormatter(estimates).uncertainties
    return (
        list(map(format_estimate, limits.lower_bound, uncertainties)),
        list(map(format_upper_limit, limits.upper_bound, estimates.median, uncertainties)),
        list(map(format_interval, limits.interval_lower, limits.interval_upper, uncertainties)),
    )


def format_verdict_counts(
    verdicts: Sequence[str], noun: str, requirements: Sequence[Statement]
) -> str:
    """Return a sentence that counts `verdicts`, which are directions without `requirements`."""
    counts = Counter(verdicts)
    kinds = [MET, FAILED, UNDECIDED] if requirements else [HIGHER, LOWER, UNDECIDED]
    if counts[SAME]:
        kinds.append(SAME)
    text = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)
    if requirements:
        text += f" (required: {'; '.join(statement.text for statement in requirements)})"
    return f"{format_count(len(verdicts), noun)}: {text}."
