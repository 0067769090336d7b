"""Batches that both sides of a comparison share are blocks: their means are paired."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import format_names
from bayesnorm.numerics.arrays import Ints, Segments
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.normal import NormalInvChi2

_MIN_BLOCK_COUNT = 2


def fit_blocks(
    fitted: FittedGroups, group_pairs: Ints
) -> tuple[NormalInvChi2 | None, list[Diagnostic]]:
    """Fit the normal model to each comparison's differences of shared batch means.

    Parameters
    ----------
    group_pairs
        A row (baseline, other) of indices in `fitted.data` for each comparison.

    Returns
    -------
    NormalInvChi2 or None
        A row for each comparison, with κ = 0 where it has no blocks. None if none has any.
    list of Diagnostic
        The warning on batches that one side lacks.
    """
    batches = fitted.data.batches
    if batches is None:
        return None, []
    batch_indices: dict[int, dict[str, int]] = defaultdict(dict)
    for index, (group, label) in enumerate(zip(batches.group.tolist(), batches.label, strict=True)):
        batch_indices[group][label] = index
    exact_groups = set(fitted.group_indices[fitted.is_exact].tolist())
    block_counts = np.zeros(len(group_pairs), dtype=int)
    batch_pairs, unmatched = [], []
    for row, (baseline, other) in enumerate(group_pairs.tolist()):
        before, after = batch_indices[baseline], batch_indices[other]
        shared = [(before[label], after[label]) for label in before if label in after]
        if len(shared) >= _MIN_BLOCK_COUNT and not {baseline, other} <= exact_groups:
            block_counts[row] = len(shared)
            batch_pairs += shared
            unmatched += sorted(before.keys() ^ after.keys())
    if not batch_pairs:
        return None, []
    baselines, others = np.transpose(batch_pairs)
    differences = batches.statistics.mean[others] - batches.statistics.mean[baselines]
    return _fit_segments(differences, block_counts), _warn_unmatched_batches(unmatched)


def add_groups_from_batch_means(fitted: FittedGroups, group_indices: Ints) -> FittedGroups:
    """Add those of `group_indices` that have enough data for blocks, but not for the model.

    The μ of such a group is that of the normal model of its batch means.
    """
    batches, unfitted = fitted.data.batches, fitted.unfitted
    is_added = np.isin(unfitted.group_indices, group_indices) & (unfitted.groups.zeros == 0)
    if batches is None or not is_added.any():
        return fitted
    batches = batches[np.isin(batches.group, unfitted.group_indices[is_added])]
    batch_counts = np.unique(batches.group, return_counts=True)[1]
    fallback = _fit_segments(batches.statistics.mean, batch_counts)
    # Equal batch means of values that vary do not make μ exact.
    scale = np.where(fallback.scale > 0, fallback.scale, unfitted.groups.statistics.sd[is_added])
    return fitted.add_groups(is_added, replace(fallback, scale=scale))


def _fit_segments(values: DoubleFloat, lengths: Ints) -> NormalInvChi2:
    """Fit the normal model to consecutive segments of `values`, which may be empty."""
    segments = Segments.from_lengths(lengths[lengths > 0])
    statistics = SampleStatistics.from_values(
        values.high, values.low, np.arange(len(values)), segments
    ).scatter(lengths > 0)
    return NormalInvChi2(statistics.mean, statistics.n, statistics.n - 1, statistics.sd)


def _warn_unmatched_batches(labels: list[str]) -> list[Diagnostic]:
    if not labels:
        return []
    message = (
        f"the difference excludes the batches that occur on one side only: "
        f"{format_names(dict.fromkeys(labels))}. Measure both sides in each batch."
    )
    return [Diagnostic("unmatched", message)]
