"""The evidence for two alternatives to the normal model: a lognormal one, and batches."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesnorm.data.dataset import Batches, Dataset, Observations
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Mask, Segments

if TYPE_CHECKING:
    from bayesnorm.analysis.fitted_groups import FittedGroups

# Below this coefficient of variation the two models agree, and the logs have too few digits.
_MIN_LOGNORMAL_CV = 1e-6
# The likelihood is flat at its maximum, so EM needs few iterations to find its height.
_EM_ITERATION_COUNT = 100


def compute_lognormal_log_ratio(data: Dataset) -> Floats:
    """Return each group's maximum log likelihood under the lognormal, minus that under the normal.

    It is NaN unless the values and limits are all positive, and the logs of all values are known.
    """
    groups = data.groups
    statistics, logs = groups.statistics, groups.log_statistics
    # The last term is the Jacobian, −Σ log y.
    ratio = statistics.n * (np.log(statistics.sd / logs.sd) - logs.mean.high)
    if groups.censored.any() and data.observations is not None:
        limits = data.observations[data.observations.side != 0]
        ratio += _maximize_censored_likelihood(logs, limits, np.log(limits.reading.high))
        ratio -= _maximize_censored_likelihood(statistics, limits, limits.reading.high)
    is_known = (logs.n == statistics.n) & (statistics.shape_statistics.min > 0)
    is_known &= statistics.sd > _MIN_LOGNORMAL_CV * statistics.mean.high
    return np.where(is_known, ratio, np.nan)


def _maximize_censored_likelihood(
    measured: SampleStatistics, limits: Observations, limit_values: Floats
) -> Floats:
    """Return the maximum log likelihood of normal values with limits, by the EM algorithm.

    The unit is the sd of the measured values, and the origin their mean. Beyond a limit at
    z = side·(limit − μ)/σ, a standard normal has mean λ = φ(z)/Φ(−z) and mean square 1 + zλ.
    """
    group, n = limits.group, measured.n
    positions = (limit_values - measured.mean.high[group]) / measured.sd[group]

    def sum_limits(terms: Floats) -> Floats:
        return np.bincount(group, limits.count * terms, len(n)).astype(float)

    total = n + sum_limits(np.ones(len(limits)))
    mu, sigma = np.zeros(len(n)), np.ones(len(n))
    for _ in range(_EM_ITERATION_COUNT):
        z = limits.side * (positions - mu[group]) / sigma[group]
        hazard = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
        shift = (sigma * sum_limits(limits.side * hazard) - n * mu) / total
        squares = n - 1 + n * mu**2 + sigma**2 * sum_limits(1 + z * hazard)
        mu, sigma = mu + shift, np.sqrt(squares / total - shift**2)
    z = limits.side * (positions - mu[group]) / sigma[group]
    log_density = -n * np.log(sigma) - (n - 1 + n * mu**2) / (2 * sigma**2)
    return log_density + sum_limits(special.log_ndtr(-z))


def has_batch_effect(fitted: "FittedGroups", column: str) -> Mask:
    """Return the groups in which the labels of `column` explain the variance, by one-way ANOVA.

    A model of dependent values accounts for labels in runs, but not for interleaved ones.
    """
    is_significant = np.zeros(len(fitted.data.groups), dtype=bool)
    batches = fitted.data.label_runs[column]
    if "autocorrelation" in fitted.model.answered_warnings:
        batches = batches[batches.is_interleaved]
    if len(batches):
        groups, starts = np.unique(batches.group, return_index=True)
        p_values = compute_anova_p_values(batches)
        is_significant[groups] = p_values < batches.significance_level[starts]
    return is_significant[fitted.group_indices]


def compute_anova_p_values(batches: Batches) -> Floats:
    """The p-value of F(J − 1, N − J), which is Beta((N − J)/2, (J − 1)/2) at SS_within/SS_total."""
    segments = Segments.from_lengths(np.unique(batches.group, return_counts=True)[1])
    within_share = batches.statistics.moments.compute_within_share(segments)
    within_df, between_df = segments.sum(batches.statistics.n - 1), segments.lengths - 1
    return np.asarray(special.betainc(within_df / 2, between_df / 2, within_share))
