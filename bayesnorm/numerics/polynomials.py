"""One polynomial P(t) on [−1, 1] for each panel.

`coefficients` has the ascending powers of t on its first axis, and the panels on its last.
"""

import numpy as np
from numpy.polynomial import legendre

from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.panels import NODES, ORDER, VALUES_TO_LEGENDRE, WEIGHTS, make_nodes

_LEGENDRE_TO_POWERS = np.stack(
    [np.pad(legendre.leg2poly(basis), (0, ORDER))[:ORDER] for basis in np.eye(ORDER)], 1
)
# Each node represents a cell as long as its weight. These are distances from the panel's edge.
_CELL_EDGES = np.concatenate([[0], np.cumsum(WEIGHTS)])
_NEWTON_TOLERANCE = 1e-6  # after a step this small, the error is about its square
_MAX_ITERATIONS = 30


def interpolate_nodes(values: Floats) -> Floats:
    """Return the coefficients of the polynomials that have `values` at the nodes."""
    # In this order the large entries of the first matrix multiply only small coefficients.
    return np.asarray(_LEGENDRE_TO_POWERS @ (VALUES_TO_LEGENDRE @ values))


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
    return np.asarray(WEIGHTS @ values * np.abs(side - t) / 2)


def compute_cell_masses(coefficients: Floats) -> Floats:
    """Return each node's contribution to ∫ exp P."""
    return np.exp(evaluate_polynomial(coefficients, NODES[:, None])) * WEIGHTS[:, None]


def invert_integral(
    coefficients: Floats, cell_masses: Floats, offset: Floats, target: Floats, side: Ints
) -> Floats:
    """Solve `offset` + `integrate_to_edge`(t) = `target` for t.

    Newton's method is applied to the logarithm, starting in the cell that contains the solution.
    """
    cell_masses = np.where(side < 0, cell_masses, cell_masses[::-1])
    cumulative = offset + np.cumsum(cell_masses, axis=0)
    active = np.arange(len(target))
    cell = (cumulative[:-1] < target).sum(axis=0)
    overshoot = np.clip(
        (cumulative[cell, active] - target) / cell_masses[cell, active], 0, 1 - 1e-9
    )
    distance = _CELL_EDGES[cell + 1] - np.fmax(overshoot, 0) * WEIGHTS[cell]
    min_distance = _CELL_EDGES[np.maximum(cell - 1, 0)]
    max_distance = _CELL_EDGES[np.minimum(cell + 2, ORDER)]
    for _ in range(_MAX_ITERATIONS):
        polynomial = coefficients[:, active]
        t = side[active] * (1 - distance[active])
        mass = offset[active] + integrate_to_edge(polynomial, t, side[active])
        residual = np.log(target[active] / mass)
        step = np.nan_to_num(residual * mass / np.exp(evaluate_polynomial(polynomial, t)))
        lower_bound = np.maximum(min_distance[active], 1e-6 * distance[active])
        distance[active] = np.clip(distance[active] + step, lower_bound, max_distance[active])
        active = active[np.fmax(np.abs(residual), np.abs(step)) > _NEWTON_TOLERANCE]
        if not len(active):
            break
    return np.asarray(side * (1 - distance))
