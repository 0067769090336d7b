"""Root finding for all groups at once. Importing scipy.optimize takes 0.3 s."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesnorm.numerics.arrays import Floats

ArrayFunction = Callable[[Floats], Floats]

_MAX_ITERATIONS = 200
_MAX_BRACKET_DOUBLINGS = 60
_MAX_NEWTON_STEP = 4
# Newton's method converges quadratically, so after a step this small the error is its square.
_NEWTON_TOLERANCE = 1e-7


def find_root(f: ArrayFunction, left: Floats, right: Floats, tolerance: float = 0) -> Floats:
    """Find where `f` changes sign between `left` and `right`, by Chandrupatla's method (1997).

    The method uses inverse quadratic interpolation where that is safe, and otherwise bisection.
    Below, `a` is the latest point, `b` the other end of the bracket and `c` the discarded point.
    """
    a, b = np.broadcast_arrays(left, right)
    f_a, f_b = f(a), f(b)
    absolute_tolerance = 1e-17 * np.abs(b - a) + tolerance
    fraction = np.where((f_a > 0) == (f_b > 0), 0.0, 0.5)
    for _ in range(_MAX_ITERATIONS):
        x = np.where(fraction == 0, a, a + fraction * (b - a))
        f_x = f(x)
        is_same_sign = (f_x > 0) == (f_a > 0)
        c, f_c = np.where(is_same_sign, a, b), np.where(is_same_sign, f_a, f_b)
        b, f_b = np.where(is_same_sign, b, a), np.where(is_same_sign, f_b, f_a)
        a, f_a = x, f_x
        min_fraction = (1e-15 * np.abs(a) + absolute_tolerance) / np.abs(b - a)
        is_active = (fraction > 0) & (min_fraction < 0.5) & (f_a != 0)
        if not is_active.any():
            break
        xi = (a - b) / (c - b)
        phi = (f_a - f_b) / (f_c - f_b)
        term_b = f_a / (f_b - f_a) * f_c / (f_b - f_c)
        term_c = (c - a) / (b - a) * f_a / (f_c - f_a) * f_b / (f_c - f_b)
        is_safe = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
        fraction = np.clip(np.where(is_safe, term_b + term_c, 0.5), min_fraction, 1 - min_fraction)
        fraction = np.where(is_active, fraction, 0.0)
    return np.where(np.abs(f_b) < np.abs(f_a), b, a)


def solve_increasing(
    f: ArrayFunction, initial: Floats, step: Floats | float, tolerance: float = 0
) -> Floats:
    """Find the root of an increasing `f`, bracketing it by doubling steps from `initial`."""
    is_positive = f(initial) > 0
    stride = np.where(is_positive, -1.0, 1.0) * step
    inner, outer = initial, initial + stride
    for _ in range(_MAX_BRACKET_DOUBLINGS):
        is_unbracketed = (f(outer) > 0) == is_positive
        if not is_unbracketed.any():
            break
        stride = 2 * stride
        inner = np.where(is_unbracketed, outer, inner)
        outer = np.where(is_unbracketed, outer + stride, outer)
    return find_root(f, inner, outer, tolerance)


def solve_newton(
    f: Callable[..., tuple[Floats, Floats]], initial: Floats, *parameters: Any
) -> Floats:
    """Find the root of an increasing `f(x, *parameters)`, which returns its value and derivative.

    This suits an expensive `f`, a good `initial` value and an x of order 1: `f` is evaluated only
    for the entries that have not converged. A step that leaves the bracket becomes a bisection.
    """
    x = initial.copy()
    active = np.arange(len(x))
    low, high = np.full(len(x), -np.inf), np.full(len(x), np.inf)
    for _ in range(_MAX_ITERATIONS):
        if not len(active):
            break
        current = x[active]
        value, derivative = f(current, *(parameter[active] for parameter in parameters))
        low, high = np.where(value < 0, current, low), np.where(value > 0, current, high)
        step = np.clip(value / derivative, -_MAX_NEWTON_STEP, _MAX_NEWTON_STEP)
        proposal = current - np.where(value == 0, 0, step)
        bisection = np.where(np.isfinite(low + high), (low + high) / 2, current - np.sign(value))
        is_safe = ((low < proposal) & (proposal < high)) | (proposal == current)
        x[active] = np.where(is_safe, proposal, bisection)
        is_active = np.abs(x[active] - current) > np.where(is_safe, _NEWTON_TOLERANCE, 1e-14)
        active, low, high = active[is_active], low[is_active], high[is_active]
    return x
