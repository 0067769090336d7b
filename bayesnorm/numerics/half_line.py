"""Integrals over t > 0 of functions that resemble a truncated Gaussian."""

import numpy as np

from bayesnorm.numerics.adaptive import compute_log_integral, select_rows
from bayesnorm.numerics.arrays import Floats, Ints, Mask
from bayesnorm.numerics.panels import InitialEstimate, LogFunction
from bayesnorm.numerics.rules import Rule


def integrate_adaptively(
    f: LogFunction, estimate: InitialEstimate, log_floor: Floats | float
) -> Floats:
    """Return log ∫ exp f(t) dt over t > 0 for each row, by adaptive panels in log t.

    exp f is roughly a Gaussian as `estimate` describes it, whose center may be negative.
    The error is relative to the larger of the integral and exp(`log_floor`).
    """
    center, width = estimate.center, estimate.width
    root = np.hypot(center, 2 * width)
    mode = np.where(center > 0, (center + root) / 2, 2 * width**2 / (root - center))

    def compute_log_integrand(rows: Ints, log_ratio: Floats) -> Floats:
        t = mode[rows, None] * np.exp(log_ratio)
        return np.asarray(f(rows, t) + np.log(t))

    search_range = np.stack([estimate.search_low, estimate.search_high])
    low, high = np.where(search_range[0] < search_range[1], np.log(search_range / mode), 0.0)
    log_estimate = InitialEstimate(np.zeros(len(mode)), width / np.hypot(mode, width), low, high)
    return compute_log_integral(compute_log_integrand, log_estimate, log_floor)


def integrate_gaussian(
    f: LogFunction, estimate: InitialEstimate, log_floor: Floats, rule: Rule, is_irregular: Mask
) -> Floats:
    """Return the same as `integrate_adaptively`, by the single `rule` where that suffices.

    It never does in rows that have a search range or are marked `is_irregular`.
    """
    result = rule.integrate(f, estimate, log_floor, start=0)
    is_irregular = is_irregular | (estimate.search_low < estimate.search_high)
    if len(rows := np.flatnonzero(np.isnan(result) | is_irregular)):
        result[rows] = integrate_adaptively(select_rows(f, rows), estimate[rows], log_floor[rows])
    return result
