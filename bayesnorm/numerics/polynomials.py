"""One polynomial P(t) on [−1, 1] for each panel.

`coefficients` has the ascending powers of t on its first axis, and the panels on its last.
"""

import numpy as np
from numpy.polynomial import legendre

from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.panels import NODES, ORDER, VALUES_TO_LEGENDRE, WEIGHTS, make_nodes
from bayesnorm.numerics.roots import solve_newton

_LEGENDRE_TO_POWERS = np.stack(
    [np.pad(legendre.leg2poly(basis), (0, ORDER))[:ORDER] for basis in np.eye(ORDER)], 1
)
# Each node represents a cell as long as its weight. These are distances from the panel's edge.
_CELL_ENDS = np.cumsum(WEIGHTS)
# Rounding error can put a root at the panel's edge just outside it.
_DISTANCE_BRACKET = (-0.01, 2.01)


def interpolate_nodes(values: Floats) -> Floats:
    """Return the coefficients of the polynomials that have `values` at the nodes."""
    # In this order the large entries of the first matrix multiply only small coefficients.
    return _LEGENDRE_TO_POWERS @ (VALUES_TO_LEGENDRE @ values)


def evaluate_polynomial(coefficients: Floats, t: Floats) -> Floats:
    """Evaluate P(t) by Horner's rule, in place for speed."""
    total = coefficients[-1] * t
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= t
    return np.asarray(total + coefficients[0])


def evaluate_derivative(coefficients: Floats, t: Floats) -> Floats:
    return evaluate_polynomial(coefficients[1:] * np.arange(1, ORDER)[:, None], t)


def integrate_to_edge(coefficients: Floats, t: Floats, side: Ints) -> Floats:
    """Return ∫ exp P between `t` and `side`, which is −1 or 1."""
    values = np.exp(evaluate_polynomial(coefficients, make_nodes(t, side.astype(float))))
    return WEIGHTS @ values * (1 - side * t) / 2


def compute_cell_masses(coefficients: Floats) -> Floats:
    """Return each node's contribution to ∫ exp P."""
    return np.exp(evaluate_polynomial(coefficients, NODES[:, None])) * WEIGHTS[:, None]


def invert_integral(
    coefficients: Floats, cell_masses: Floats, offset: Floats, target: Floats, side: Ints
) -> Floats:
    """Solve `offset` + `integrate_to_edge`(t) = `target` for t.

    Newton's method is applied to the logarithm, starting in the cell that contains the solution.
    """
    columns = np.arange(len(target))

    def compute_residual(distance: Floats, active: Ints) -> tuple[Floats, Floats]:
        polynomial, t = coefficients[:, active], side[active] * (1 - distance)
        mass = np.maximum(offset[active] + integrate_to_edge(polynomial, t, side[active]), 0)
        return np.log(mass / target[active]), np.exp(evaluate_polynomial(polynomial, t)) / mass

    cell_masses = np.where(side < 0, cell_masses, cell_masses[::-1])
    cumulative = offset + np.cumsum(cell_masses, axis=0)
    cell = (cumulative[:-1] < target).sum(axis=0)
    overshoot = (cumulative[cell, columns] - target) / cell_masses[cell, columns]
    initial = _CELL_ENDS[cell] - np.fmin(np.fmax(overshoot, 0), 1) * WEIGHTS[cell]
    return side * (1 - solve_newton(compute_residual, initial, columns, bracket=_DISTANCE_BRACKET))
