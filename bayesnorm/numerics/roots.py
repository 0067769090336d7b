"""Root finding for all groups at once. Importing scipy.optimize takes 0.3 s."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesnorm.numerics.arrays import Floats

_MAX_ITERATIONS = 200
_MAX_NEWTON_STEP = 4  # or |x|, if that is larger
# Newton's method converges quadratically, so after a step this small the error is its square.
_NEWTON_TOLERANCE = 1e-7
_DIFFERENCE_STEP = 1e-6
_UNBOUNDED = (-np.inf, np.inf)


def solve_newton(
    f: Callable[..., tuple[Floats, Floats]],
    initial: Floats,
    *parameters: Any,
    bracket: tuple[float, float] = _UNBOUNDED,
) -> Floats:
    """Find the root of an increasing `f(x, *parameters)`, which returns its value and derivative.

    x should be of order 1. `f` is evaluated only for the entries that have not converged. A step
    that leaves the `bracket`, as narrowed by the earlier values, becomes a bisection.
    """
    x = initial.copy()
    active = np.arange(len(x))
    low, high = (np.full(len(x), end) for end in bracket)
    for _ in range(_MAX_ITERATIONS):
        if not len(active):
            break
        current = x[active]
        value, derivative = f(current, *(parameter[active] for parameter in parameters))
        low, high = np.where(value < 0, current, low), np.where(value > 0, current, high)
        max_step = np.maximum(np.abs(current), _MAX_NEWTON_STEP)
        step = np.clip(value / derivative, -max_step, max_step)
        proposal = current - np.where(value == 0, 0, step)
        bisection = np.where(np.isfinite(low + high), (low + high) / 2, current - np.sign(value))
        is_safe = ((low < proposal) & (proposal < high)) | (proposal == current)
        x[active] = np.where(is_safe, proposal, bisection)
        is_active = np.abs(x[active] - current) > np.where(is_safe, _NEWTON_TOLERANCE, 1e-14)
        active, low, high = active[is_active], low[is_active], high[is_active]
    return x


def add_derivative(f: Callable[..., Floats]) -> Callable[..., tuple[Floats, Floats]]:
    """Return `f(x, *parameters)` with its forward difference, as `solve_newton` needs.

    `f` must broadcast over a leading axis of x. The derivative is NaN where `f` overflows.
    """

    def evaluate_with_derivative(x: Floats, *parameters: Any) -> tuple[Floats, Floats]:
        value, following = f(np.stack([x, x + _DIFFERENCE_STEP]), *parameters)
        return value, np.where(np.isinf(following), np.nan, following - value) / _DIFFERENCE_STEP

    return evaluate_with_derivative
