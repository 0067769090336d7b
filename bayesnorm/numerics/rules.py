"""A single quadrature rule with an error estimate, for integrands that resemble a Gaussian.

It costs a third as much as adaptive quadrature. Each row is one integrand, and callers fall back to
adaptive quadrature for the rows that return NaN.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from bayesnorm.numerics.arrays import Floats
from bayesnorm.numerics.panels import (
    MIN_EXPONENT,
    QUADRATURE_ERROR_EXPONENT,
    InitialEstimate,
    LogFunction,
)

# The truncation error assumes that the integrand keeps its end value for this many half-intervals.
_TAIL_LENGTH = 3
_TOLERANCE = 1e-7
# For integrals far below exp(`log_floor`). A larger error estimate may indicate a missed mode.
_MAX_TOLERANCE = 1e-3


class Rule(NamedTuple):
    """A quadrature rule with `order` nodes in u, where x = peak + `linear_range`·width·(u + u³/3).

    It covers `radius`·width on each side of the peak, where width is `InitialEstimate.width`.
    """

    order: int
    radius: float
    linear_range: float

    def integrate(
        self, f: LogFunction, estimate: InitialEstimate, log_floor: Floats, start: float
    ) -> Floats:
        """Return log ∫ exp f(x) dx over x > `start` for each row, or NaN if it is inaccurate.

        The error is relative to the larger of the integral and exp(`log_floor`).
        """
        peak = np.maximum(estimate.center, start)
        unit, radius = self.linear_range * estimate.width, self.radius * estimate.width
        offset = peak - estimate.center
        ends = np.stack([np.maximum(start - peak, -radius), np.hypot(offset, radius) - offset])
        low, high = 2 * np.sinh(np.arcsinh(1.5 * ends / unit) / 3)  # solves u + u³/3 = end/unit
        nodes, weights, to_last_coefficients = _make_nodes(self.order, is_truncated=start > -np.inf)
        u = low + (high - low) / 2 * (1 + nodes[:, None])
        jacobian = 1 + u * u
        # The rows are contiguous in memory, which makes numpy's inner loops long.
        logs = f(np.arange(len(peak)), (peak + unit / 3 * u * (2 + jacobian)).T).T
        log_max = logs.max(axis=0)
        values = np.exp(np.maximum(logs - log_max, MIN_EXPONENT)) * jacobian
        mass = weights @ values
        result = log_max + np.log(mass * unit * (high - low) / 2)

        interpolation_error = np.abs(to_last_coefficients @ values).sum(axis=0) / mass
        end_values = values[-1] + np.where(peak - start > radius, values[0], 0)
        error = interpolation_error**QUADRATURE_ERROR_EXPONENT + end_values * _TAIL_LENGTH / mass
        tolerance = np.clip(np.exp(log_floor - result) / 10, _TOLERANCE, _MAX_TOLERANCE)
        return np.where(error < tolerance, result, np.nan)


@cache
def _make_nodes(order: int, is_truncated: bool) -> tuple[Floats, Floats, Floats]:
    """Return nodes on (−1, 1), weights, and the map from values to the last two coefficients.

    They are Gauss-Legendre's for a truncated integrand. For one that vanishes at both ends, the
    midpoint rule needs two thirds as many nodes; its coefficients are those of a Fourier series.
    """
    if is_truncated:
        nodes, weights = legendre.leggauss(order)
        return nodes, weights, np.linalg.inv(legendre.legvander(nodes, order - 1))[-2:]
    nodes, weights = (2 * np.arange(order) + 1) / order - 1, np.full(order, 2 / order)
    phase = np.pi * ((order - 1) // 2) * nodes
    return nodes, weights, weights * np.stack([np.cos(phase), np.sin(phase)])
