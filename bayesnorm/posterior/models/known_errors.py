"""Estimates with known standard errors: yⱼ ~ N(θⱼ, seⱼ²) and θⱼ ~ N(μ, τ²) (BDA3 §5.4-5.5).

This is `hierarchical.py` with σ known, which is the limit of many degrees of freedom within
batches. With σ as the unit, an estimate is worth nⱼ = σ²/seⱼ² values, and τ is λ.
"""

from functools import cached_property, partial
from typing import cast

import numpy as np

from bayesnorm.data.dataset import KnownErrorBatches
from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.distributions.tabulated import TabulatedScale
from bayesnorm.posterior.models import JEFFREYS
from bayesnorm.posterior.models.base import Model
from bayesnorm.posterior.models.hierarchical import HierarchicalMixture, fit_batches
from bayesnorm.posterior.protocol import Distribution

# With this many degrees of freedom, σ is constant and t is normal to a float's precision.
_KNOWN_SIGMA_DF = 1e40


class KnownErrorMixture(HierarchicalMixture):
    """The mixture over x = log τ. A new value is a new θ, without measurement error."""

    quantities = ("mu", "y_new", "tau")
    noise_variance = 0.0

    def estimate_noise(self) -> tuple[Floats, Floats, Floats]:
        errors = cast(KnownErrorBatches, self.batches).standard_error
        unit = self.segments.min(errors)
        return unit, (unit[self.batches.group] / errors) ** 2, np.full(len(unit), _KNOWN_SIGMA_DF)

    @property
    def scale(self) -> TabulatedScale:
        """The marginal of τ, which is the only unknown scale."""
        return TabulatedScale(self.unit, self.parameter.density, self.mu_tail_index)

    @cached_property
    def tau(self) -> Distribution:
        return self.sigma


KNOWN_ERRORS = Model(
    name="known_errors",
    fit_function=partial(fit_batches, solver_type=KnownErrorMixture),
    description_template="estimates with known standard errors, of normal true values",
    citation="§5.4-5.5",
    data_requirement="two estimates or more",
    quantities={"tau": "the sd τ of the true values"},
    answered_warnings=("autocorrelation", "rounding"),
    scale_name="sd of the true values",
    tau_prior=JEFFREYS,
    has_sigma=False,
    is_refittable=True,
)
