"""The priors on the grid: the user's N-Inv-χ², or a default for data with non-detects.

That default is weakly informative: p(μ, log σ) ∝ exp(−σ²/(2·1.5²)).
With few measured values, a prior that is flat in log σ gives weight to spreads that no
concentration has, and exp(μ + σ²/2) magnifies them. This prior leaves a small σ alone. It applies
on the log scale only, where σ has no unit.
"""

import numpy as np

from bayesnorm.data.dataset import Dataset
from bayesnorm.data.moments import replace_zeros
from bayesnorm.numerics.arrays import Floats, Ints, Mask
from bayesnorm.posterior.normal import NormalInvChi2

WEAK_PRIOR_SCALE = 1.5


def has_weak_prior(data: Dataset) -> Mask:
    """Return the groups that have left-censored values on the log scale."""
    return find_lowest_detection_limits(data) < np.inf


def find_lowest_detection_limits(data: Dataset) -> Floats:
    """Return each group's lowest left-censoring limit; infinity without one, or without `log`."""
    lowest = np.full(len(data.groups), np.inf)
    if data.log and data.observations is not None:
        limits = data.observations[data.observations.side < 0]
        np.minimum.at(lowest, limits.group, limits.reading.high)
    return lowest


def compute_weak_log_prior(rate: Floats, rows: Ints, mu: Floats, inverse_sigma: Floats) -> Floats:
    """Return −(rate·σ)²/2 on the grid. `rate` is unit/1.5, or 0 for a group with the flat prior."""
    return -((rate[rows, None] / inverse_sigma) ** 2) / 2


def count_prior_values(prior: NormalInvChi2) -> Floats:
    """Return the c with which p(μ, log σ) decays as σ^(−c), as does the likelihood of c values."""
    return prior.nu + ~prior.is_sigma_only


def compute_conjugate_log_prior(
    prior: NormalInvChi2, rows: Ints, mu: Floats, inverse_sigma: Floats
) -> Floats:
    """Return −c·log σ − (ν₀σ₀² + κ₀(μ − μ₀)²)/2σ² + const, for a `prior` in the grid's unit.

    It is expanded around σ = σ₀, so that a large ν₀ costs no digits.
    """
    prior = prior[rows[:, None]]
    log_ratio = np.log(replace_zeros(prior.scale) * inverse_sigma)
    squares = prior.nu * (prior.scale > 0) * np.expm1(2 * log_ratio)
    squares = squares + prior.kappa * ((mu - prior.location.high) * inverse_sigma) ** 2
    return np.asarray(count_prior_values(prior) * log_ratio - squares / 2)
