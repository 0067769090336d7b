"""A stationary AR(1) series: yₜ − μ = ρ(yₜ₋₁ − μ) + noise, with ρ uniform and σ the sd of a value.

Given ρ, generalised least squares makes the posterior N-Inv-χ² with ν = n − 1. Write d = y − ȳ,
a = (1 + ρ)/2, b = (1 − ρ)/2 and m = a + (n − 1)b. The data enter through

    J = Σ(dₜ − dₜ₋₁)²,  K = Σ(dₜ + dₜ₋₁)²,  E = d₁² + dₙ²,  e = d₁ + dₙ.

Then κ = m/a, the location is ȳ + ρe/2m, and 4ab·νs² is the innovations' sum of squares,

    Q = a²J + 2abE + b²K − bρ²e²/m,    with    p(ρ) ∝ √(a/m)·Q^(−ν/2).

The mixture is over x = atanh ρ. As ρ → 1 its density stays above zero while σ grows as 1/√b, so
μ, σ and y_new have tails of index 2 at best: a mean, but no sd.
"""

from functools import cached_property

import numpy as np

from bayesnorm.data.dataset import Dataset
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.tabulated import compute_moments
from bayesnorm.posterior.distributions.transformed import LocationScale, Transformed
from bayesnorm.posterior.models.base import Model, ModelFit
from bayesnorm.posterior.models.validation import describe_lack_of_variation
from bayesnorm.posterior.solvers.base import NumericalPosterior
from bayesnorm.posterior.solvers.conjugate_mixture import ConjugateMixture
from bayesnorm.posterior.solvers.mixture import Component

# K is a difference of sums; a smaller fraction of them is rounding error.
_RELATIVE_ROUNDING_ERROR = 1e-12


def fit_series(model: Model, data: Dataset, _prior: object) -> ModelFit:
    return fit_statistics(data.groups.statistics)


def fit_statistics(statistics: SampleStatistics) -> ModelFit:
    """Fit the model to each group's statistics, which include those of the values' order."""
    has_variation = statistics.sd > 0
    reasons = describe_lack_of_variation(statistics.n, ~has_variation)
    is_summary = np.isnan(statistics.shape_statistics.squared_differences)
    reasons[has_variation & is_summary] = "no values in order, only a summary"
    # Q is then 0 at ρ = −1, where p(ρ) diverges as a^(1 − n/2).
    is_alternating = has_variation & (statistics.n > 3) & (_compute_sums(statistics)[3] == 0)
    reasons[is_alternating] = "values that alternate exactly between two levels"
    proper = statistics[~reasons.astype(np.bool_)]
    return ModelFit(NumericalPosterior.from_solver(Ar1Mixture(proper), proper.mean), reasons)


def _compute_sums(statistics: SampleStatistics) -> Floats:
    """Return J, E, e and K − e²/(n − 1) on the first axis, for values divided by their sd."""
    shape, sd = statistics.shape_statistics, statistics.sd
    nu = statistics.n - 1
    j = shape.squared_differences * (statistics.moments.scale / sd) ** 2
    end_squares = (shape.first_deviation / sd) ** 2 + (shape.last_deviation / sd) ** 2
    e = (shape.first_deviation + shape.last_deviation) / sd
    centered_k = 4 * nu - j - 2 * end_squares - e**2 / nu
    centered_k[centered_k < _RELATIVE_ROUNDING_ERROR * nu] = 0
    return np.stack([j, end_squares, e, centered_k])


class Ar1Mixture(ConjugateMixture):
    """The mixture over x = atanh ρ, with the sample sd as the unit."""

    quantities = (*ConjugateMixture.quantities, "rho")

    def __init__(self, statistics: SampleStatistics) -> None:
        self.unit = statistics.sd
        self.nu = statistics.n - 1
        self.sums = _compute_sums(statistics)
        self.mu_tail_index = self.sigma_tail_index = np.minimum(self.nu, 2)
        r = statistics.autocorrelation
        width = np.minimum(1 / np.sqrt(statistics.n * (1 - r * r)), 1)
        self.estimate = InitialEstimate.from_center(np.arctanh(r), width)

    def compute_component(self, rows: Ints, x: Floats) -> Component:
        nu = self.nu[rows, None]
        j, end_squares, e, centered_k = self.sums[:, rows, None]
        odds = np.exp(2 * x)
        b = 1 / (1 + odds)
        a = odds * b
        m = a + nu * b
        # Q·m is expanded in powers of a and b, so that no terms cancel as ρ → ±1.
        cross_terms = a * (nu * j + 2 * end_squares - e**2)
        cross_terms += b * (2 * nu * end_squares + centered_k + (2 + 1 / nu) * e**2)
        variance = (a * a * a * j + a * b * cross_terms + b * b * b * nu * centered_k) / (m * nu)
        return Component(
            log_weight=np.log(a * b * np.sqrt(a / m)) - nu / 2 * np.log(variance),
            location=(a - b) * e / (2 * m),
            kappa=m / a,
            scale=np.sqrt(variance / (4 * a * b)),
            extra_variance=np.zeros_like(x),
        )

    @cached_property
    def rho(self) -> Transformed:
        count = len(self.nu)
        moments = compute_moments(self.parameter.density, Link.TANH, 1, np.full((2, count), np.inf))
        return Transformed(
            LocationScale.from_scale(np.ones(count), self.parameter), Link.TANH, *moments
        )

    def compute_extra_draws(self, row: int, x: Floats, sigma: Floats) -> dict[str, Floats]:
        return {"rho": np.tanh(x)}


AR1 = Model(
    name="ar1",
    fit_function=fit_series,
    description_template="a normal series with lag-one autocorrelation",
    citation="§14.7",
    quantities={"rho": "the autocorrelation ρ on (−1, 1)"},
    answered_warnings=("autocorrelation",),
    depends_on_order=True,
    is_refittable=True,
    accepts_pairs=True,
)
