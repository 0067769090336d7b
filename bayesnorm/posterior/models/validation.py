"""The conditions under which data have no posterior, or none that floats can represent."""

import numpy as np

from bayesnorm.errors import Refusal, format_count, format_option
from bayesnorm.numerics.arrays import Floats, Mask, Texts

_MAX_DISTANCE_RATIO = 1e100


def describe_lack_of_variation(n: Floats, lacks_variation: Mask, noun: str = "value") -> Texts:
    """Return a failure reason for each group with under two distinct values; otherwise None."""
    reasons = np.full(len(n), None, dtype=object)
    reasons[lacks_variation] = [
        f"{format_count(count, noun)}, all identical" for count in n[lacks_variation]
    ]
    reasons[lacks_variation & (n <= 1)] = f"only one {noun}"
    reasons[lacks_variation & (n == 0)] = f"no {noun}s"
    return reasons


def require_finite_squares(distances: Floats, scale: Floats | float) -> None:
    """Raise `Refusal` if (`distances`/`scale`)² could overflow in a likelihood."""
    if (distances > _MAX_DISTANCE_RATIO * scale).any():
        raise Refusal(
            f"a reading is over {_MAX_DISTANCE_RATIO:g} times as far from the center as others are,"
            " which overflows floating-point arithmetic. If it is a code for a missing value,"
            f" declare it with {format_option('na')}."
        )
