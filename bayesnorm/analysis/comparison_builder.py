"""Fitted groups become a comparison: they are matched, and what cannot be compared is skipped."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesnorm.analysis.blocks import add_groups_from_batch_means, fit_blocks
from bayesnorm.analysis.comparison import Comparison
from bayesnorm.analysis.fitted_groups import MIN_CONSTANT_COUNT, FittedGroups, fit_groups
from bayesnorm.analysis.matching import (
    Matching,
    SkippedComparison,
    warn_unmatched_ids,
    warn_unmatched_labels,
)
from bayesnorm.data.dataset import PairedData
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import Refusal, format_command, quote_text
from bayesnorm.numerics.arrays import Ints
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.models.base import Model
from bayesnorm.posterior.normal import NormalInvChi2

_MAX_NAMED_COMPARISONS = 20


def build_comparison(
    fitted: FittedGroups, settings: Settings, paired_data: PairedData | None = None
) -> Comparison:
    """Compare each group with its baseline. `fitted` is of `paired_data.series`, if given."""
    fitted.model.require_sigma(format_command("compare"))
    matching = Matching(fitted.data.groups, settings.baseline)
    group_pairs = np.array(
        [(members[0], other) for members in matching.list_sets() for other in members[1:]], int
    ).reshape(-1, 2)
    unmatched = list(matching.find_unmatched())
    fitted = fitted.add_point_masses()
    if fitted.data.batches is not None and "batch" not in settings.given:
        # The files of a directory are the batches, and a benchmark may have one run in each.
        has_replicates = np.bincount(fitted.data.batches.group) >= MIN_CONSTANT_COUNT
        fitted = add_groups_from_batch_means(fitted, np.flatnonzero(has_replicates))
    block_differences, block_warnings = fit_blocks(fitted, group_pairs)
    if block_differences is not None:
        has_shared_batches = block_differences.kappa > 0
        fitted = add_groups_from_batch_means(fitted, group_pairs[has_shared_batches].ravel())
    differences = (
        None if paired_data is None else _fit_differences(paired_data, group_pairs, fitted.model)
    )
    rows, uncomputable = _select_comparable_rows(
        fitted, group_pairs, differences, block_differences
    )
    if not len(rows):
        raise Refusal(_explain_empty_comparison(fitted, uncomputable, unmatched))
    warnings = warn_unmatched_labels(unmatched)
    warnings += warn_unmatched_ids(paired_data.unmatched) if paired_data else block_warnings
    if uncomputable and (paired_data or block_differences):
        reasons = "; ".join(row.explanation for row in uncomputable[:_MAX_NAMED_COMPARISONS])
        warnings.append(Diagnostic("group_too_small", f"not compared: {reasons}."))
    baselines, others = np.searchsorted(fitted.group_indices, group_pairs[rows].T)
    return Comparison(
        settings=settings,
        notes=(),
        fitted=fitted,
        baselines=baselines,
        others=others,
        differences=differences and differences[np.searchsorted(differences.group_indices, rows)],
        plotted_pairs=[paired_data.plotted_pairs[row] for row in rows] if paired_data else None,
        block_differences=block_differences and block_differences[rows],
        skipped=[*uncomputable, *unmatched],
        matching_warnings=warnings,
    )


def _fit_differences(paired_data: PairedData, group_pairs: Ints, model: Model) -> FittedGroups:
    """Fit the paired differences.

    On the log scale their mean is +∞ if only the baseline is all zeros, −∞ if only the other group
    is, and 0 if both are.
    """
    fitted, groups = fit_groups(paired_data.differences, model), paired_data.series.groups
    is_zero = (groups.zeros == groups.size) & (groups.size >= MIN_CONSTANT_COUNT)
    is_baseline_zero, is_other_zero = is_zero[group_pairs[fitted.unfitted.group_indices].T]
    limit = np.select([is_baseline_zero & is_other_zero, is_baseline_zero], [0.0, np.inf], -np.inf)
    exact_mu = DoubleFloat.from_value(limit).where(
        is_baseline_zero | is_other_zero, fitted.unfitted.exact_mu
    )
    return replace(fitted, unfitted=replace(fitted.unfitted, exact_mu=exact_mu)).add_point_masses()


def _select_comparable_rows(
    fitted: FittedGroups,
    group_pairs: Ints,
    differences: FittedGroups | None,
    block_differences: NormalInvChi2 | None,
) -> tuple[Ints, list[SkippedComparison]]:
    """Return the rows whose groups and paired differences have a posterior, and the other rows."""
    group_reasons = _explain_unfitted(fitted)
    row_reasons = {} if differences is None else _explain_unfitted(differences)
    if block_differences is not None:
        shared_batch_counts = block_differences.kappa
        is_tied = (block_differences.scale == 0) & (shared_batch_counts < MIN_CONSTANT_COUNT)
        tied_reason = "the only two shared batches have identical differences"
        row_reasons = dict.fromkeys(np.flatnonzero(is_tied).tolist(), tied_reason)
    groups = fitted.data.groups
    means = np.where(groups.zeros == 0, groups.statistics.mean.high, np.nan)
    means = np.exp(means) if fitted.log else means
    rows, skipped = [], []
    for row, (baseline, other) in enumerate(group_pairs.tolist()):
        reason = group_reasons.get(baseline) or group_reasons.get(other) or row_reasons.get(row)
        if reason is None:
            rows.append(row)
        else:
            within, label = groups.within[other], groups.label[other]
            skipped.append(
                SkippedComparison(within, label, reason, (means[baseline], means[other]))
            )
    return np.array(rows, dtype=int), skipped


def _explain_unfitted(fitted: FittedGroups) -> dict[int, str]:
    unfitted = fitted.unfitted
    rows = zip(
        unfitted.group_indices.tolist(), unfitted.groups.label, unfitted.reasons, strict=True
    )
    return {index: f"{quote_text(label)} has {reason}" for index, label, reason in rows}


def _explain_empty_comparison(
    fitted: FittedGroups,
    uncomputable: Sequence[SkippedComparison],
    unmatched: Sequence[SkippedComparison],
) -> str:
    if not uncomputable:
        return (
            f"no label is on both sides: {quote_text(unmatched[0].name)} is {unmatched[0].reason}. "
            "Labels are matched exactly; make them the same."
        )
    first = uncomputable[0]
    problem = first.reason
    if first.within is not None:
        problem = f"nothing can be compared: in {quote_text(first.within)}, {problem}"
    if len(fitted.unfitted) and fitted.unfitted.groups.zeros.all():
        return f"{problem}. {fitted.describe_needed_data()}"
    return (
        f"{problem}. A comparison needs {fitted.model.data_requirement} there, or "
        f"{MIN_CONSTANT_COUNT} or more identical values."
    )
