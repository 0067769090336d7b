"""The population's arithmetic mean and its coefficient of variation."""

from functools import cached_property

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.population import create_population, tabulate_scale
from bayesnorm.posterior.derived.regions import Boundary, MarginRegion, ParabolicRegion
from bayesnorm.posterior.derived.variables import Variable
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.student_t import choose_panel_width
from bayesnorm.posterior.distributions.transformed import LocationScale, Transformed
from bayesnorm.posterior.protocol import Distribution, Posterior


def compute_arithmetic_mean(posterior: Posterior) -> Distribution:
    """Return exp(μ + S²/2), for a posterior of log y. It has no moments."""
    population = create_population(posterior)
    standard = _LogMean(population).to_standard()
    return Transformed.from_base(
        LocationScale(population.location, population.unit, standard), Link.EXP
    )


def compute_cv(posterior: Posterior) -> Distribution:
    """Return S/|μ|. It has no moments, because the density of μ is positive at 0."""
    population = create_population(posterior)
    zero = population.standardize(0.0)
    standard = _LogCv(population.limit_resolution(np.abs(zero)), zero).to_standard()
    return Transformed.from_base(LocationScale.from_scale(np.ones(len(zero)), standard), Link.EXP)


def compute_lognormal_cv(posterior: Posterior) -> Distribution:
    """Return √(exp(S²) − 1), for a posterior of log y. It has no moments."""
    scale, rows = tabulate_scale(posterior, is_within_batch=False)
    return Transformed.from_base(scale.to_log_distribution()[rows], Link.LOGNORMAL_CV)


class _LogMean(Variable):
    """X = μ + unit·S²/2, so that location + unit·X is the log of the arithmetic mean."""

    @cached_property
    def estimate(self) -> InitialEstimate:
        unit, kappa, nu = self.population.unit, self.population.kappa, self.population.nu
        width = np.sqrt(1 / kappa + unit**2 / (2 * nu)) * choose_panel_width(nu)
        return InitialEstimate.from_center(unit / 2, width)

    def create_region(self, rows: Ints, x: Floats) -> ParabolicRegion:
        return ParabolicRegion(x, self.population.unit[rows] / 2)

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        return boundary.log_scale


@array_dataclass
class _LogCv(Variable):
    """X = log(S/|μ − zero|), which exceeds x where |μ − zero| < exp(−x)·S."""

    zero: Floats

    is_region_below = False

    @cached_property
    def estimate(self) -> InitialEstimate:
        kappa, nu = self.population.kappa, self.population.nu
        mean_square = self.zero**2 + 1 / kappa
        width = np.sqrt(1 / (2 * nu) + 1 / (kappa * mean_square))
        return InitialEstimate.from_center(-np.log(mean_square) / 2, width)

    def create_region(self, rows: Ints, x: Floats) -> MarginRegion:
        return MarginRegion(self.zero[rows], self.zero[rows], -np.exp(-x))

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        return 2 * boundary.log_scale - x
