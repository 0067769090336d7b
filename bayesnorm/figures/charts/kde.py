"""Density estimates from draws, in time linear in their number."""

import numpy as np

from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.normal import normal_pdf

_BIN_COUNT = 2048
_KERNEL_RADIUS = 8  # in bandwidths; the kernel is below 10⁻¹³ of its peak beyond it
_NORMAL_IQR = 1.349
# A few huge draws would inflate the sd, so it is capped at this multiple of the quartile-based sd.
_MAX_SD_RATIO = 1.5


def estimate_density(draws: Floats, x: Floats) -> Floats:
    """Return (1/n) Σ N(x | drawᵢ, h²), with Scott's bandwidth h = sd·n^(−1/5)."""
    lower, upper = np.quantile(draws, [0.25, 0.75])
    sd = min(draws.std(ddof=1), _MAX_SD_RATIO * (upper - lower) / _NORMAL_IQR)
    bandwidth = sd * len(draws) ** -0.2
    radius = _KERNEL_RADIUS * bandwidth
    centers, weights = _bin_values(draws[(draws > x.min() - radius) & (draws < x.max() + radius)])
    return normal_pdf(x[:, None] - centers, np.array(bandwidth)) @ weights / len(draws)


def estimate_positive_density(draws: Floats, x: Floats) -> Floats:
    """Estimate the density on the log scale, so that it has no mass below zero."""
    density, is_positive = np.zeros(len(x)), x > 0
    if is_positive.any():
        x = x[is_positive]
        density[is_positive] = estimate_density(np.log(draws), np.log(x)) / x
    return density


def average_normal_densities(x: Floats, sds: Floats) -> Floats:
    """Return (1/n) Σ N(x | 0, sdᵢ²)."""
    log_sds, weights = _bin_values(np.log(sds))
    return normal_pdf(x[:, None], np.exp(log_sds)) @ weights / len(sds)


def _bin_values(values: Floats) -> tuple[Floats, Floats]:
    """Return at most `_BIN_COUNT` points that stand for `values`, and their weights."""
    if len(values) <= _BIN_COUNT:
        return values, np.ones(len(values))
    counts, edges = np.histogram(values, _BIN_COUNT)
    return (edges[:-1] + edges[1:]) / 2, counts.astype(float)
