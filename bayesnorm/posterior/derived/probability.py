"""The probability of an interval, with full relative accuracy even if it is narrow or in a tail."""

import numpy as np

from bayesnorm.numerics.arrays import Floats
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.protocol import Distribution

# For a smaller fraction of a tail, subtraction would lose over 3 digits, so the pdf is integrated.
# It is nearly constant there, so a small fixed rule suffices.
_MIN_TAIL_FRACTION = 1e-3


def compute_interval_probability(
    quantity: Distribution, lower: DoubleFloat | None, upper: DoubleFloat | None
) -> tuple[Floats, Floats]:
    """Return the probabilities inside and outside (lower, upper). None is an infinite end."""
    zeros, ones = np.zeros(len(quantity)), np.ones(len(quantity))
    below_lower, above_lower = (zeros, ones) if lower is None else quantity.compute_tails(lower)
    below_upper, above_upper = (ones, zeros) if upper is None else quantity.compute_tails(upper)
    tail = np.minimum(above_lower, below_upper)
    inside = tail - np.where(above_lower < below_upper, above_upper, below_lower)
    is_narrow = inside < _MIN_TAIL_FRACTION * tail
    if lower is not None and upper is not None and is_narrow.any():
        nodes, weights = np.polynomial.legendre.leggauss(6)
        half_width = (upper - lower).high / 2
        densities = quantity.pdf(lower + half_width * (1 + nodes[:, None]))
        inside = np.where(is_narrow, half_width * (weights @ densities), inside)
    return np.clip(inside, 0, 1), np.clip(below_lower + above_upper, 0, 1)
