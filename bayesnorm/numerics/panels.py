"""Gauss-Legendre panels on the real line, for many positive functions at once.

Each function is a row, and is given by its logarithm. Under x = center + 4·width·sinh u, a Gaussian
stays bell-shaped and the logarithm of a power-law tail becomes linear, so few panels in u suffice.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.polynomial import legendre

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass, make_sort_keys

# Takes m row indices and an m-by-k array of points; returns the logarithms at those points.
LogFunction = Callable[[Ints, Floats], Floats]

ORDER = 16
NODES, WEIGHTS = legendre.leggauss(ORDER)
VALUES_TO_LEGENDRE = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))
LOG_ZERO = -1e300  # finite, so that differences are not NaN
MIN_EXPONENT = -700  # exp is slow where it underflows
_VALUES_TO_EDGES = legendre.legvander([-1, 1], ORDER - 1) @ VALUES_TO_LEGENDRE
_LINEAR_RANGE = 4.0  # in widths: x is nearly linear in u within this distance of the center
_ROUNDING_ERROR = 4e-15
_MIN_RELATIVE_LENGTH = 1e-14
# The rule integrates twice the degree that it interpolates, so its error is about the square of
# the interpolation error. The exponent is empirical.
QUADRATURE_ERROR_EXPONENT = 2.2


@array_dataclass
class InitialEstimate(ColumnarRecord):
    """The approximate location and scale of each row's function, which define the variable u.

    A poor estimate costs time but not accuracy, unless `width` is about 10⁹ times too large. One
    mode is always found. Further modes behind a deep minimum are found only between `search_low`
    and `search_high`.
    """

    center: Floats
    width: Floats
    search_low: Floats
    search_high: Floats

    @classmethod
    def from_center(cls, center: Floats, width: Floats) -> "InitialEstimate":
        return cls(center, width, center, center)

    def to_x(self, u: Floats) -> tuple[Floats, Floats]:
        """Return x and dx/du. The rows are on the last axis of `u`."""
        factor = _LINEAR_RANGE / 2 * self.width
        exponential = np.exp(u)
        reciprocal = 1 / exponential
        return self.center + factor * (exponential - reciprocal), factor * (
            exponential + reciprocal
        )

    def to_u(self, x: Floats) -> Floats:
        return np.arcsinh((x - self.center) / (_LINEAR_RANGE * self.width))


@array_dataclass
class Panels(ColumnarRecord):
    """Intervals [left, right] of u, each with the integrand of its `row` at the nodes.

    Attributes
    ----------
    log_values, log_max
        The log integrand, including dx/du, at each node, and its maximum.
    log_edges
        The polynomial through `log_values`, at `left` and `right`.
    log_mass, mass_error
        The log integral over the panel, and the integral's relative error.
    rounding_error
        The floating-point error in `log_values`, which bisection does not reduce.
    log_error
        The polynomial's error in excess of `rounding_error`.
    """

    row: Ints
    left: Floats
    right: Floats
    log_values: Floats
    log_max: Floats
    log_edges: Floats
    log_mass: Floats
    mass_error: Floats
    rounding_error: Floats
    log_error: Floats

    @classmethod
    def from_intervals(
        cls, f: LogFunction, estimate: InitialEstimate, row: Ints, left: Floats, right: Floats
    ) -> "Panels":
        estimate = estimate[row]
        x, jacobian = estimate.to_x(make_nodes(left, right))
        logs = np.fmax(f(row, np.ascontiguousarray(x.T)).T + np.log(jacobian), LOG_ZERO, order="C")
        log_max, log_min = logs.max(axis=0), logs.min(axis=0)
        values = np.exp(np.maximum(logs - log_max, MIN_EXPONENT))
        mass = WEIGHTS @ values
        length = right - left
        # The rounding error of a node in u, in multiples of the machine epsilon.
        node_error = 1 + np.abs(left) + np.abs(estimate.center) / jacobian[0]
        is_divisible = length > _MIN_RELATIVE_LENGTH * node_error
        rounding = _ROUNDING_ERROR * (np.abs(log_min) + node_error * (log_max - log_min) / length)
        rounding = np.where(is_divisible, rounding, np.inf)
        mass_error = (_estimate_interpolation_error(values) / mass) ** QUADRATURE_ERROR_EXPONENT
        return cls(
            row,
            left,
            right,
            log_values=logs.T,
            log_max=log_max,
            log_edges=(_VALUES_TO_EDGES @ logs).T,
            log_mass=log_max + np.log(mass * length / 2),
            mass_error=np.where(is_divisible, mass_error, 0),
            rounding_error=rounding,
            log_error=np.fmax(_estimate_interpolation_error(logs) - rounding, 0),
        )

    @classmethod
    def merge_sorted(cls, parts: Iterable["Panels"]) -> "Panels":
        """Concatenate `parts`, and sort by `row` and then by `left`."""
        panels = cls.concatenate(list(parts))
        return panels[np.argsort(make_sort_keys(panels.row, panels.left), kind="stable")]

    def compute_log_totals(self, row_count: int) -> Floats:
        """Return each row's log integral."""
        log_max = np.full(row_count, -np.inf)
        np.maximum.at(log_max, self.row, self.log_mass)
        masses = np.exp(self.log_mass - log_max[self.row])
        return np.asarray(log_max + np.log(np.bincount(self.row, masses, row_count)))


def make_nodes(left: Floats, right: Floats) -> Floats:
    """Return the Gauss-Legendre nodes of each interval, along a new first axis."""
    return (left + right) / 2 + np.multiply.outer(NODES, (right - left) / 2)


def _estimate_interpolation_error(values: Floats) -> Floats:
    """Sum the magnitudes of the last two Legendre coefficients."""
    return np.asarray(np.abs(VALUES_TO_LEGENDRE[-2:] @ values).sum(axis=0))
