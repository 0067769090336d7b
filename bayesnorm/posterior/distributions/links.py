"""Increasing functions from the real line onto the range of a quantity."""

from collections.abc import Callable
from enum import Enum

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats


class Link(Enum):
    """An increasing function g. Members are pickled by name."""

    # g, its inverse (infinite outside the range of g), log g′, and the derivative of log g′.
    IDENTITY = (np.asarray, np.asarray, np.zeros_like, np.zeros_like)
    EXP = (np.exp, lambda y: np.log(np.maximum(y, 0)), np.asarray, np.ones_like)
    TANH = (
        np.tanh,
        lambda y: np.arctanh(np.clip(y, -1, 1)),
        lambda x: 2 * (np.log(2) - np.logaddexp(x, -x)),
        lambda x: -2 * np.tanh(x),
    )
    NORMAL_CDF = (
        special.ndtr,
        lambda y: special.ndtri(np.clip(y, 0, 1)),
        lambda x: -(x * x + np.log(2 * np.pi)) / 2,
        np.negative,
    )
    # √(exp(S²) − 1), of x = log S.
    LOGNORMAL_CV = (
        lambda x: np.sqrt(np.expm1(np.exp(2 * x))),
        lambda y: np.log(np.log1p(np.maximum(y, 0) ** 2)) / 2,
        lambda x: 2 * x + (np.exp(2 * x) - np.log(-np.expm1(-np.exp(2 * x)))) / 2,
        lambda x: 2 + np.exp(2 * x) - 1 / special.exprel(np.exp(2 * x)),
    )

    def __init__(self, *functions: Callable[[Floats], Floats]) -> None:
        self.forward, self.inverse, self.log_jacobian, self.log_jacobian_slope = functions

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return getattr, (Link, self.name)
