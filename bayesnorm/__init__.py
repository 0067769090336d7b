"""The exact Bayesian posterior of a normal model with unknown mean and variance.

>>> fit = bayesnorm.fit([93, 112, 122, 135, 122, 150, 118, 90, 124, 114])
>>> fit.mu.eti
(105.288..., 130.711...)

`fit`, `compare`, `check` and `plan` take data and the command line's options, as keywords.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bayesnorm.errors import Refusal

if TYPE_CHECKING:
    from bayesnorm.api import Check, Comparison, Fit, Marginal, Plan, check, compare, fit, plan

__version__ = "4.0.0"
__all__ = [
    "Check",
    "Comparison",
    "Fit",
    "Marginal",
    "Plan",
    "Refusal",
    "check",
    "compare",
    "fit",
    "plan",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the API on first use, so that the command line imports only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module 'bayesnorm' has no attribute {name!r}")
        return getattr(import_module("bayesnorm.api"), name)
