"""A mixture of conjugate posteriors over one real parameter x."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.distributions.tabulated import Tabulated

# Deeper than the marginals' tables, because their far tails come from those of x.
_PARAMETER_ACCURACY = Accuracy(
    tolerance=2e-7, depth=38, height_exponent=0.3, has_exponential_tails=True
)


@array_dataclass
class Component(ColumnarRecord):
    """The posterior given x, which is N-Inv-χ²(location, κ, ν, scale²).

    Attributes
    ----------
    log_weight
        log p(x), up to a constant.
    extra_variance
        The population is N(μ, (1 + extra_variance)σ²).
    """

    log_weight: Floats
    location: Floats
    kappa: Floats
    scale: Floats
    extra_variance: Floats

    @property
    def mu_scale(self) -> Floats:
        """μ ~ t(ν, location, scale²/κ)."""
        return self.scale / np.sqrt(self.kappa)


class Mixture(ABC):
    """A subclass implements `compute_component` and sets these attributes.

    Attributes
    ----------
    unit
        The components are in multiples of this.
    nu
        The components' degrees of freedom.
    estimate
        The approximate location and scale of x.
    mu_tail_index, sigma_tail_index
        The α with which the marginal tails of μ and of σ decay as |value|^(−α).
    has_extra_variance
        Whether the population's scale differs from σ.
    log_saturation
        If p(x)·e^(−x) and the component are functions of e^(2x), an x below which they vary little.
    has_odd_density
        Whether that holds for p(x)·e^(−2x) instead, so that the density of eˣ is an odd function.
    """

    unit: Floats
    nu: Floats
    estimate: InitialEstimate
    mu_tail_index: Floats
    sigma_tail_index: Floats
    has_extra_variance = False
    has_odd_density = False
    log_saturation: Floats | float = -np.inf

    @abstractmethod
    def compute_component(self, rows: Ints, x: Floats) -> Component:
        """Return the posterior given `x`, which has the shape (len(rows), k)."""

    @cached_property
    def parameter(self) -> Tabulated:
        """The marginal of x."""
        density = Density.from_log_function(
            lambda rows, x: self.compute_component(rows, x).log_weight,
            self.estimate,
            _PARAMETER_ACCURACY,
        )
        return Tabulated.from_density(density)

    @cached_property
    def median_component(self) -> Component:
        return self.compute_component(self.parameter.rows, self.parameter.median[:, None])

    @property
    def center(self) -> Floats:
        return self.median_component.location[:, 0]


def compute_log_sigma_kernel(log_ratio: Floats, nu: Floats) -> Floats:
    """Return log(p(r)/p(0)) = −(ν/2)(e^(−2r) − 1 + 2r), for r = log(σ/s) and σ² ~ Inv-χ²(ν, s²)."""
    return -nu / 2 * (np.expm1(-2 * log_ratio) + 2 * log_ratio)
