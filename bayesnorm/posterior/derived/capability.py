"""Process capability: pp, ppk and the fraction of the population outside the spec limits.

The limits lie A = (usl − μ)/S and B = (μ − lsl)/S scales from μ. With the cdf F of the noise, and
the k at which F(k) = Φ(3), which is 3 for normal noise,

    pp = (A + B)/2k,    ppk = min(A, B)/k,    out_of_spec = F(−A) + F(−B).

Limits are on the model's scale, and an absent one is NaN. cp and cpk have σ in place of S.
"""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.population import Population, create_population, tabulate_scale
from bayesnorm.posterior.derived.regions import NO_LIMIT, Boundary, CoverageRegion, MarginRegion
from bayesnorm.posterior.derived.variables import Variable
from bayesnorm.posterior.distributions import noise
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVarianceRatio
from bayesnorm.posterior.distributions.tabulated import Tabulated
from bayesnorm.posterior.distributions.transformed import (
    LocationScale,
    ScaleDistribution,
    Transformed,
)
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior

# The density of a margin falls more steeply towards zero than away from it. With this shift, in
# sds, and this fraction of the sd, its table needs the fewest panels.
_CENTER_SHIFT = 1.2
_WIDTH_FACTOR = 0.7
# s²/σ² is χ²(ν)/ν, which is F(ν, ∞). This equals ∞ to within rounding error for every ν.
_INFINITE_NU = 1e30


def compute_pp(
    posterior: Posterior, lsl: DoubleFloat, usl: DoubleFloat, is_within_batch: bool = False
) -> Distribution:
    """Return pp, or cp if `is_within_batch`. It needs both limits."""
    df = create_population(posterior, is_within_batch).df
    numerator = (usl - lsl).high / (2 * _compute_half_spread(df))
    if isinstance(posterior, NormalInvChi2):
        log_precision = LogVarianceRatio(posterior.nu, np.full(len(posterior), _INFINITE_NU))
        return ScaleDistribution(numerator / posterior.scale, log_precision)
    scale, rows = tabulate_scale(posterior, is_within_batch)
    factor = numerator / scale.unit[rows]
    log_index = scale.to_log_distribution(power=-1)[rows]
    log_index = replace(log_index, location=DoubleFloat.from_value(np.log(factor)))
    return Transformed(log_index, Link.EXP, *factor * scale.compute_moments(-1)[:, rows])


def compute_ppk(
    posterior: Posterior, lsl: DoubleFloat, usl: DoubleFloat, is_within_batch: bool = False
) -> LocationScale:
    """Return ppk, or cpk if `is_within_batch`. It needs at least one limit."""
    margin = Margin.from_limits(create_population(posterior, is_within_batch), lsl, usl)
    factor = np.full(len(posterior), 1 / _compute_half_spread(margin.population.df))
    return LocationScale.from_scale(factor, margin.to_standard())


def compute_out_of_spec(posterior: Posterior, lsl: DoubleFloat, usl: DoubleFloat) -> Distribution:
    """Return the fraction outside the limits. It needs at least one limit.

    Its mean is the probability that y_new is outside them.
    """
    score = _Score.from_limits(create_population(posterior), lsl, usl)
    base = LocationScale.from_scale(np.ones(len(posterior)), score.to_standard())
    y_new = posterior.get_quantities()["y_new"]
    mean = np.nansum([y_new.compute_tails(lsl)[0], y_new.compute_tails(usl)[1]], axis=0)
    return Transformed(base, Link.NORMAL_CDF, mean, sd=np.full(len(base), np.nan))


def _compute_half_spread(df: float) -> float:
    """Return the k with F(k) = Φ(3)."""
    return float(noise.convert_from_normal_score(np.array([3.0]), df)[0])


@array_dataclass
class Margin(Variable):
    """X = min(A, B), for the standardised limits `lower` and `upper`."""

    lower: Floats
    upper: Floats

    is_region_below = False
    max_narrow_peak_ratio = 8  # the peaks are at a large S, which is a short range of X

    @classmethod
    def from_limits(cls, population: Population, lsl: DoubleFloat, usl: DoubleFloat) -> Self:
        lower, upper = population.standardize(lsl), population.standardize(usl)
        distance = np.abs(np.fmin(-lower, upper))
        bound = NO_LIMIT * (1 + distance)
        return cls(
            population.limit_resolution(distance), np.fmax(lower, -bound), np.fmin(upper, bound)
        )

    @cached_property
    def estimate(self) -> InitialEstimate:
        distance = np.minimum(-self.lower, self.upper)
        width = np.sqrt(1 / self.population.kappa + distance**2 / (2 * self.population.nu))
        center = distance + _CENTER_SHIFT * width * np.tanh(distance)
        return InitialEstimate.from_center(center, _WIDTH_FACTOR * width)

    def create_region(self, rows: Ints, x: Floats) -> MarginRegion | CoverageRegion:
        return MarginRegion(self.lower[rows], self.upper[rows], x)

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        return 2 * boundary.log_scale

    def tabulate(self, accuracy: Accuracy) -> Tabulated:
        density = self.tabulate_density(accuracy)
        return Tabulated.from_tail_index(density, self.population.ratio_tail_index)


class _Score(Margin):
    """The X with Φ(X) = out_of_spec."""

    is_region_below = True

    @cached_property
    def estimate(self) -> InitialEstimate:
        df, span = self.population.df, self.upper - self.lower
        near, far = np.sort([-self.lower, self.upper], axis=0)
        score = special.ndtri_exp(np.logaddexp(noise.log_cdf(-near, df), noise.log_cdf(-far, df)))
        log_inside = noise.compute_log_interval_mass(-near, span / 2, df)
        center = np.where(score < 0, score, -special.ndtri_exp(log_inside))
        margin = Margin(self.population, self.lower, self.upper).estimate
        ends = margin.center + np.multiply.outer([-1, 1], margin.width)
        low, high = noise.convert_to_normal_score(ends, df)
        shift = (low + high) / 2 - noise.convert_to_normal_score(near, df)
        return InitialEstimate.from_center(center - shift, (high - low) / 2)

    def create_region(self, rows: Ints, x: Floats) -> CoverageRegion:
        return CoverageRegion.from_score(self.lower[rows], self.upper[rows], -x, self.population.df)

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        """The Jacobian is S²φ(x)/(f(A)·(upper − lower))."""
        log_pdf_ratio = noise.log_pdf(x, np.inf) - boundary.log_margin_pdf
        return log_pdf_ratio + 2 * boundary.log_scale - np.log(self.upper[rows] - self.lower[rows])

    tabulate = Variable.tabulate  # the moments of X are not reported
