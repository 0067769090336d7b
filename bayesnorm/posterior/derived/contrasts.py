"""Contrasts between a group and a baseline with independent posteriors (BDA3 exercise 3.3)."""

from dataclasses import replace
from typing import cast

import numpy as np

from bayesnorm.posterior.derived.population import tabulate_scale
from bayesnorm.posterior.distributions.behrens_fisher import BehrensFisher
from bayesnorm.posterior.distributions.convolution import subtract_independent
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.point_mass import PointMass, stack_distributions
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVarianceRatio
from bayesnorm.posterior.distributions.student_t import StudentT
from bayesnorm.posterior.distributions.transformed import (
    LocationScale,
    ScaleDistribution,
    Transformed,
)
from bayesnorm.posterior.extended import split_posterior
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior


def compute_difference(group: Posterior, baseline: Posterior) -> Distribution:
    """Return μ − μ_baseline, row by row."""
    parts = []
    for rows, part, is_exact in split_posterior(group):
        others = baseline if len(rows) == len(baseline) else baseline[rows]
        for indices, other, is_other_exact in split_posterior(others):
            selected = part if len(indices) == len(part) else part[indices]
            if is_exact or is_other_exact:
                difference = _subtract_exact(selected, other, is_exact, is_other_exact)
            else:
                difference = _subtract_uncertain(selected, other)
            parts.append((rows[indices], difference))
    return stack_distributions(parts)


def _subtract_uncertain(group: Posterior, baseline: Posterior) -> Distribution:
    """Convolve the two marginals. For two t marginals, `BehrensFisher` has more accurate tails."""
    if isinstance(group, NormalInvChi2) and isinstance(baseline, NormalInvChi2):
        scale = np.hypot(group.mu.scale, baseline.mu.scale)
        standard = BehrensFisher(
            group.mu.scale / scale, group.nu, baseline.mu.scale / scale, baseline.nu
        )
        return LocationScale(group.location - baseline.location, scale, standard)
    return subtract_independent(cast(LocationScale, group.mu), cast(LocationScale, baseline.mu))


def _subtract_exact(
    group: Posterior, baseline: Posterior, is_exact: bool, is_baseline_exact: bool
) -> Distribution:
    """Shift one side's μ by the other's exact μ, which is −∞ for zeros on the log scale."""
    first, second = group.location, baseline.location
    approximate = np.where(first.high == second.high, 0.0, first.high - second.high)
    if is_exact and is_baseline_exact:
        return PointMass(
            np.where(np.isinf(approximate) | (approximate == 0), approximate, (first - second).high)
        )
    mu = cast(LocationScale, (baseline if is_exact else group).mu)
    if is_baseline_exact:
        shifted = replace(mu, location=mu.location - second)
    else:
        shifted = replace(mu, location=first - mu.location, scale=-mu.scale)
    finite, infinite = (
        np.flatnonzero(np.isfinite(approximate)),
        np.flatnonzero(np.isinf(approximate)),
    )
    return stack_distributions(
        [(finite, shifted[finite]), (infinite, PointMass(approximate[infinite]))]
    )


def compute_pooled_difference(group: NormalInvChi2, baseline: NormalInvChi2) -> Distribution:
    """Return μ − μ_baseline for a shared σ: t(ν, ȳ − ȳ_baseline, s²(1/n + 1/n_baseline))."""
    scale = np.hypot(group.mu.scale, baseline.mu.scale)
    return LocationScale(group.location - baseline.location, scale, StudentT(group.nu))


def compute_sigma_ratio(group: Posterior, baseline: Posterior) -> Distribution:
    """Return σ/σ_baseline. For conjugate posteriors it is (s/s_baseline)·√F(ν_baseline, ν)."""
    if isinstance(group, NormalInvChi2) and isinstance(baseline, NormalInvChi2):
        return ScaleDistribution(
            group.scale / baseline.scale, LogVarianceRatio(baseline.nu, group.nu)
        )
    numerator, rows = tabulate_scale(group, is_within_batch=True)
    denominator, baseline_rows = tabulate_scale(baseline, is_within_batch=True)
    mean, sd = numerator.compute_moments(1)[:, rows]
    inverse_mean, inverse_sd = denominator.compute_moments(-1)[:, baseline_rows]
    ratio_sd = np.hypot(sd * np.hypot(inverse_mean, inverse_sd), mean * inverse_sd)
    unit = numerator.unit[rows] / denominator.unit[baseline_rows]
    log_ratio = subtract_independent(
        numerator.to_log_distribution()[rows], denominator.to_log_distribution()[baseline_rows]
    )
    return Transformed(log_ratio, Link.EXP, unit * mean * inverse_mean, unit * ratio_sd)
