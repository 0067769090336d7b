"""The report of a comparison."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.errors import format_count, format_names, join_names, quote_text
from bayesnorm.escaping import shorten_labels_uniquely
from bayesnorm.number_formatting import format_percent
from bayesnorm.posterior.distributions.point_mass import get_exact_values
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.report.blocks import (
    Report,
    ReportBlock,
    ReportColumn,
    ReportTable,
    make_label_column,
    make_verdict_column,
)
from bayesnorm.report.formatters import (
    ChangeFormatter,
    EstimateFormatter,
    build_finding,
    build_probability_column,
    create_formatter,
    format_measurements,
    scale_estimates,
)
from bayesnorm.report.groups import (
    AR1_PREFIX,
    HIGHER,
    LOWER,
    SAME,
    build_ar1_table,
    build_group_tables,
    format_verdict_counts,
    list_optional_quantities,
)
from bayesnorm.report.metadata import build_metadata, describe_methods, format_source_names
from bayesnorm.verdicts import FAILED, MET, UNDECIDED

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.matching import SkippedComparison
    from bayesnorm.numerics.arrays import Mask

_MAX_LABEL_WIDTH = 50
_MAX_QUOTED_LENGTH = 200
_MAX_NOTES = 20
# For each `Comparison.method`: a line of metadata, and a sentence for the methods paragraph.
_METHODS = {
    "unequal_variance": (
        "each group has its own sigma",
        "Each group had its own σ, and the posterior of a difference is the convolution of the two "
        "posteriors of μ.",
    ),
    "equal_variance": (
        "one sigma, pooled over the groups that are compared",
        "The groups that were compared shared one σ.",
    ),
    "paired": (
        "differences of pairs",
        "The values were paired, and the same model was fitted to the differences of the pairs.",
    ),
    "blocked": (
        "shared batches are blocks: differences of their means",
        "Where two or more batches occurred on both sides, the normal model was fitted to the "
        "differences of their means.",
    ),
}


def build_comparison_report(comparison: Comparison) -> Report:
    """Return the report: sentences for a single comparison, and tables for several."""
    fit, fitted = comparison.group_fit, comparison.fitted
    method_line, method_sentence = _METHODS[comparison.method]
    if fitted.model.discounts_outliers and fit.settings.require:
        method_sentence += (
            " A requirement on the comparison also failed if it did under the normal model."
        )
    is_single = len(comparison) == 1 and not comparison.is_matched and not comparison.skipped
    verdicts = [] if is_single else _list_verdicts(comparison)
    results: list[ReportBlock] = []
    if is_single:
        answer = list(_describe_single_comparison(comparison))
    else:
        answer = list(_describe_comparisons(comparison))
        results += _build_tables(comparison, verdicts)
    has_group_questions = fit.answers or fit.spec is not None or fit.settings.coverage
    if has_group_questions or list_optional_quantities(fit) or not comparison.is_matched:
        results += build_group_tables(fit)
    return Report(
        title=f"Comparison: {format_source_names(fitted)}",
        answer=answer,
        findings=[build_finding(answer, fitted.log) for answer in comparison.answers if is_single],
        results=results,
        warnings=comparison.warnings,
        metadata=build_metadata(fit, method_line),
        methods=describe_methods(fit, comparison, method_sentence),
        verdict_counts=_summarize_verdicts(comparison, verdicts),
        outcome=_describe_outcome(comparison),
        is_comment=True,
        tables_contain_answer=not is_single,
    )


def _describe_outcome(comparison: Comparison) -> str:
    """Return the verdict on the run, which agrees with the exit status."""
    if not comparison.settings.require:
        return ""
    if comparison.passed:
        return (
            "Passed, with undecided results allowed."
            if comparison.unmet_requirements
            else "Passed."
        )
    has_failure = FAILED in _list_verdicts(comparison)
    outcome = "Failed." if has_failure else "Undecided, which does not pass."
    if uncomputed_count := _find_uncomputed_rows(comparison).sum():
        outcome += f" {format_count(uncomputed_count, 'comparison')} could not be computed."
    return outcome


def _summarize_verdicts(comparison: Comparison, verdicts: list[str]) -> str:
    if not verdicts:
        return ""
    text = format_verdict_counts(verdicts, "comparison", comparison.settings.require)
    if (ratio := comparison.overall_ratio) is not None:
        text += f" Overall ratio {ratio:.4g} ({ratio - 1:+.1%}), the geometric mean of the ratios"
        ratios = comparison.estimates["ratio"].median
        excluded_count = np.count_nonzero(np.isinf(ratios) | (ratios == 0))
        text += f" except {excluded_count:,} to or from zero." if excluded_count else "."
    return text


def _find_uncomputed_rows(comparison: Comparison) -> Mask:
    """Return which rows, the skipped ones last, have data on both sides but no probability."""
    is_uncomputed = np.zeros(len(comparison), dtype=bool)
    for answer in comparison.answers:
        if answer.verdicts is not None:
            is_uncomputed |= np.isnan(answer.probability)
    return np.array([*is_uncomputed, *(not row.is_unmatched for row in comparison.skipped)])


def _rank_rows(comparison: Comparison, verdicts: list[str]) -> tuple[list[int], int]:
    """Return the row indices in display order, and the number of rows that need attention.

    These are the failures, furthest beyond a bound first; the rows that could not be computed; and
    the clear changes, largest first. The undecided rows precede the remainder.
    """
    difference, padding = comparison.estimates["difference"], (0, len(comparison.skipped))
    row_verdicts = np.array(verdicts)
    is_clear = np.isin(row_verdicts, [HIGHER, LOWER])
    if comparison.settings.require:
        is_clear = np.pad((difference.eti_lower > 0) | (difference.eti_upper < 0), padding)
    categories = [row_verdicts == FAILED, _find_uncomputed_rows(comparison), is_clear]
    ranks = np.argmax([*categories, row_verdicts == UNDECIDED, np.ones_like(is_clear)], axis=0)
    severities = [*comparison.measure_bound_violations(), np.abs(difference.median)]
    keys = [ranks, *(-np.pad(severity, padding) for severity in severities)]
    return np.lexsort(keys[::-1]).tolist(), int((ranks < len(categories)).sum())


def _select_change(comparison: Comparison) -> tuple[str, str, type[EstimateFormatter]]:
    """Return the name, the title and the formatter of the quantity that measures the change."""
    if comparison.fitted.log:
        return "ratio", "change", ChangeFormatter
    return "difference", "difference", EstimateFormatter


def _describe_single_comparison(comparison: Comparison) -> Iterator[str]:
    fitted, level = comparison.fitted, comparison.settings.level
    labels = fitted.groups.label[[comparison.others[0], comparison.baselines[0]]]
    group, baseline = shorten_labels_uniquely(list(labels), _MAX_LABEL_WIDTH)
    quantity, title, formatter_type = _select_change(comparison)
    estimates, [unit] = _scale_changes(comparison, comparison.estimates[quantity])
    change = formatter_type(estimates)
    difference = comparison.estimates["difference"].median[0]
    if difference == 0:
        relation = "the same as"
    elif difference == np.inf:
        relation = "infinitely higher than"
    else:
        magnitude = change.format_values()[0].lstrip("+-")
        relation = f"{magnitude}{unit} {HIGHER if difference > 0 else LOWER} than"
    yield f"The {fitted.location_name} of '{group}' is {relation} that of '{baseline}'."
    percent = format_percent(level)
    if change.uncertainties[0] == 0:
        yield f"The {title} is exact, because the values are constant or tied."
    else:
        yield f"The {percent} interval of the {title} is {change.format_intervals()[0]}{unit}."
        [probability] = build_probability_column(comparison.increase).cells
        yield f"The probability that it is higher is {probability}."
    ar1_estimates = comparison.if_autocorrelated.get(quantity)
    if ar1_estimates is not None and not np.isnan(ar1_estimates.median[0]):
        ar1_estimates, [unit] = _scale_changes(comparison, ar1_estimates)
        [interval] = formatter_type(ar1_estimates).format_intervals()
        yield f"{AR1_PREFIX}, the interval is {interval}{unit}."
    if _has_sigma_ratio(comparison):
        ratio = create_formatter(comparison, "sigma_ratio").format_with_interval(level)
        yield f"The ratio of the sigmas{' of the logs' if fitted.log else ''} is {ratio}."
    if "effect_size" in comparison.quantities:
        effect_size = create_formatter(comparison, "effect_size")
        yield f"The effect size is {effect_size.format_with_interval(level)}."
    if comparison.differences is not None and comparison.differences.is_regular[0]:
        [limits] = _format_agreement_limits(comparison)
        yield f"The {percent} limits of agreement, for one new pair, are {limits}."


def _describe_comparisons(comparison: Comparison) -> Iterator[str]:
    if comparison.skipped:
        names = (quote_text(row.name) + _describe_sample_means(row) for row in comparison.skipped)
        yield f"Not compared: {join_names(names, limit=3)}."
    quantity, _, formatter_type = _select_change(comparison)
    row = int(np.argmax(np.abs(comparison.estimates["difference"].median)))
    estimates, suffixes = _scale_changes(comparison, comparison.estimates[quantity])
    change = formatter_type(estimates[[row]])
    yield (
        f"{'Of the rest, the' if comparison.skipped else 'The'} largest change in "
        f"{comparison.fitted.location_name} from {_quote_baseline(comparison)} is "
        f"{change.format_with_interval(comparison.settings.level, suffixes[row])}, for "
        f"{quote_text(comparison.labels[row], _MAX_QUOTED_LENGTH)}."
    )


def _scale_changes(comparison: Comparison, changes: Estimates) -> tuple[Estimates, list[str]]:
    """Return `changes` in their display units, and each row's unit suffix. Ratios have none."""
    if comparison.fitted.log:
        return changes, [""] * len(comparison)
    return scale_estimates(changes, comparison.units)


def _quote_baseline(comparison: Comparison) -> str:
    return quote_text(comparison.fitted.groups.label[comparison.baselines[0]])


def _has_sigma_ratio(comparison: Comparison) -> bool:
    estimates = comparison.estimates.get("sigma_ratio")
    return estimates is not None and not np.isnan(estimates.median).all()


def _format_agreement_limits(comparison: Comparison) -> list[str]:
    assert comparison.paired_fit is not None
    y_new = comparison.paired_fit.estimates["y_new"]
    if comparison.fitted.log:
        return ChangeFormatter(Estimates(*map(np.exp, vars(y_new).values()))).format_intervals()
    return EstimateFormatter(y_new).format_intervals()


def _build_label_columns(comparison: Comparison) -> list[ReportColumn]:
    """Return the columns that identify each row. Skipped comparisons come last."""
    groups = comparison.fitted.groups[comparison.others]
    labels = make_label_column("group", [*groups.label, *(row.group for row in comparison.skipped)])
    if not comparison.is_matched:
        return [labels]
    within = make_label_column(
        "", [*groups.within, *(str(row.within) for row in comparison.skipped)]
    )
    return [within, labels] if len(set(labels.cells)) > 1 else [within]


def _build_tables(comparison: Comparison, verdicts: list[str]) -> Iterator[ReportTable]:
    labels = _build_label_columns(comparison)
    yield _build_change_table(comparison, labels, verdicts)
    yield from build_ar1_table(comparison, labels, *_select_change(comparison))
    labels = [replace(column, cells=column.cells[: len(comparison)]) for column in labels]

    def tabulate_quantity(name: str) -> ReportTable:
        columns = create_formatter(comparison, name).build_columns(name, comparison.settings.level)
        return ReportTable(labels + columns)

    yield from map(tabulate_quantity, list_optional_quantities(comparison))
    if comparison.paired_fit is not None:
        limits = ReportColumn("limits of agreement", _format_agreement_limits(comparison))
        yield ReportTable([*labels, limits])
    if not comparison.is_matched and _has_sigma_ratio(comparison):
        yield tabulate_quantity("sigma_ratio")


def _build_change_table(
    comparison: Comparison, labels: list[ReportColumn], verdicts: list[str]
) -> ReportTable:
    quantity, title, formatter_type = _select_change(comparison)
    estimates, suffixes = _scale_changes(comparison, comparison.estimates[quantity])
    columns = [
        replace(column, cells=list(map(_append_unit, column.cells, suffixes)))
        for column in formatter_type(estimates).build_columns(title, comparison.settings.level)
    ]
    location, baseline = comparison.fitted.location_name, _quote_baseline(comparison)
    answers = comparison.answers
    if comparison.is_matched:
        columns = [*_build_before_after_columns(comparison), *columns]
        group = quote_text(comparison.fitted.groups.label[comparison.others[0]])
        after = group if len(labels) == 1 else "the group"
        if comparison.fitted.model.discounts_outliers:
            location += " (a center that discounts outliers)"
        if len(metrics := set(comparison.fitted.groups.column)) == 1 and None not in metrics:
            location += f" of {quote_text(metrics.pop())}"
        caption = f"Each {location} in {baseline} (before) and in {after} (after):"
    else:
        operation = "as a change from" if comparison.fitted.log else "minus"
        caption = f"Each group's {location}, {operation} that of the baseline {baseline}:"
        if not answers:
            columns.append(
                replace(build_probability_column(comparison.increase), title="P(higher)")
            )
    columns += map(build_probability_column, answers)
    if (
        comparison.is_matched
        and len(comparison.settings.require) == 1
        and answers
        and answers[-1].verdicts is not None
    ):
        # The counts name the requirement, and a short title leaves more width for the labels.
        columns[-1] = replace(columns[-1], title="P(met)")
    blanks = ["-"] * len(comparison.skipped)
    columns = [replace(column, cells=[*column.cells, *blanks]) for column in columns]
    columns = labels + columns
    collapse_from = None
    if verdicts:
        rows, collapse_from = _rank_rows(comparison, verdicts)
        columns = [
            replace(column, cells=[column.cells[row] for row in rows])
            for column in (*columns, make_verdict_column(verdicts))
        ]
    notes = list(islice(_explain_skipped(comparison), _MAX_NOTES))
    notes += islice(_explain_overridden_failures(comparison), _MAX_NOTES)
    notes += _count_withheld_verdicts(comparison)
    return ReportTable(columns, caption, notes, collapse_from)


def _append_unit(cell: str, suffix: str) -> str:
    return cell + suffix if cell[-1].isdigit() else cell


def _build_before_after_columns(comparison: Comparison) -> Iterator[ReportColumn]:
    locations = comparison.group_fit.estimates[comparison.fitted.location_quantity]
    for title, rows in (("before", comparison.baselines), ("after", comparison.others)):
        units = comparison.fitted.groups.unit[rows]
        yield ReportColumn(title, format_measurements(locations[rows], units))


def _explain_skipped(comparison: Comparison) -> Iterator[str]:
    """Yield the reason for each row that was not computed, then each side's absent labels."""
    absent = defaultdict(list)
    for row in comparison.skipped:
        if row.is_unmatched:
            absent[row.reason].append(row.name)
        else:
            yield f"{row.explanation}{_describe_sample_means(row)}."
    for reason, names in absent.items():
        yield f"{format_names(names, limit=3)}: {reason}."


def _explain_overridden_failures(comparison: Comparison) -> Iterator[str]:
    """Yield the reason for each failure that does not follow from the change in the table."""
    for answer in comparison.answers:
        for row in np.flatnonzero(answer.verdicts == FAILED):
            if reason := answer.reasons[row]:
                label = quote_text(comparison.labels[row], _MAX_QUOTED_LENGTH)
                yield f"{label} fails {answer.statement.text}: {reason}."


def _count_withheld_verdicts(comparison: Comparison) -> Iterator[str]:
    """Yield a note for each requirement that is undecided in spite of a high probability."""
    for answer in comparison.answers:
        is_probable = answer.probability >= comparison.settings.level
        if len(rows := np.flatnonzero(is_probable & (answer.verdicts == UNDECIDED))):
            yield (
                f"For {format_count(len(rows), 'comparison')}, {answer.statement.text} is "
                f"undecided in spite of its probability. "
                f"For {quote_text(comparison.labels[rows[0]])}, {answer.reasons[rows[0]]}"
            )


def _describe_sample_means(skipped: SkippedComparison) -> str:
    """Return both sample means, which can show a change that has no posterior."""
    if np.isnan(skipped.sample_means).any():
        return ""
    before, after = skipped.sample_means
    return f" (sample mean {after:.6g}, against {before:.6g})"


def _list_verdicts(comparison: Comparison) -> list[str]:
    """Return each row's verdict or, if matched without requirements, its direction."""
    verdicts = comparison.verdicts
    if verdicts is None:
        increase = comparison.increase.verdicts
        if increase is None:
            return []
        is_zero = get_exact_values(comparison.quantities["difference"]) == 0
        conditions = [is_zero, increase == MET, increase == FAILED]
        verdicts = np.select(conditions, [SAME, HIGHER, LOWER], UNDECIDED)
    return list(map(str, verdicts)) + [UNDECIDED] * len(comparison.skipped)
