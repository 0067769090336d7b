"""Tolerance limits: bounds that contain a fraction of the population with a stated probability.

Each is a quantile of a variable: μ ± zS with F(z) = coverage, or the half-width of the interval
around the median of μ that contains `coverage` of the population.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass, map_distinct
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.population import create_population
from bayesnorm.posterior.derived.regions import NO_LIMIT, Boundary, CoverageRegion, MarginRegion
from bayesnorm.posterior.derived.variables import Variable
from bayesnorm.posterior.distributions import noise
from bayesnorm.posterior.distributions.student_t import choose_panel_width
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Posterior

# The accuracy of a table, whose depth counts from the tail that `level` leaves. The factors of the
# normal model are shared between groups, and can afford more digits.
_NORMAL_ACCURACY = Accuracy(tolerance=2e-7, depth=24, height_exponent=0.35)
_NUMERICAL_ACCURACY = Accuracy(tolerance=5e-6, depth=15, max_growth=1)
_MIN_ORDINARY_TAIL = 0.02  # a smaller tail gets the same relative accuracy as this one


@array_dataclass
class ToleranceLimits(ColumnarRecord):
    """The two one-sided limits, and the two ends of the two-sided interval."""

    lower_bound: Floats
    upper_bound: Floats
    interval_lower: Floats
    interval_upper: Floats


def compute_tolerance_limits(
    posterior: Posterior, coverage: float, level: float, log: bool
) -> ToleranceLimits:
    """Return the limits in the data's units."""
    if isinstance(posterior, NormalInvChi2):
        compute_factors = partial(compute_normal_factors, coverage=coverage, level=level)
        factors = map_distinct(compute_factors, posterior.kappa, posterior.nu)
        offsets: Floats = posterior.scale * factors
    else:
        offsets = _compute_offsets(posterior, coverage, level)
    limits = (posterior.location + offsets).high
    return ToleranceLimits(*(np.exp(limits) if log else limits))


def compute_normal_factors(kappa: Floats, nu: Floats, coverage: float, level: float) -> Floats:
    """Return the k of the four limits μₙ + k·sₙ of a conjugate posterior, on the first axis."""
    origin = DoubleFloat.from_value(np.zeros(len(nu)))
    return _compute_offsets(NormalInvChi2(origin, kappa, nu, np.ones(len(nu))), coverage, level)


def _compute_offsets(posterior: Posterior, coverage: float, level: float) -> Floats:
    """Return the four limits less `posterior.location`, on the first axis."""
    population = create_population(posterior)
    score = special.ndtri(coverage)
    center = posterior.shift_to_origin().mu.compute_quantile(0.5) / population.unit
    tail, side = (1 - level, 1) if level >= 0.5 else (level, -1)
    accuracy = _NORMAL_ACCURACY if isinstance(posterior, NormalInvChi2) else _NUMERICAL_ACCURACY
    exponent = min(accuracy.height_exponent, np.log(_MIN_ORDINARY_TAIL) / np.log(tail))
    accuracy = replace(accuracy, depth=accuracy.depth - np.log(tail), height_exponent=exponent)

    def compute_quantile(variable: Variable) -> Floats:
        return variable.tabulate(accuracy).invert_tail(np.array(tail), np.array(side))

    margin = float(noise.convert_from_normal_score(np.array([score]), population.df)[0])
    lower, upper = (
        sign * compute_quantile(_Percentile(population, margin, sign)) for sign in (-1, 1)
    )
    half_width = np.exp(compute_quantile(_LogHalfWidth(population, score, center)))
    return population.unit * np.stack([lower, upper, center - half_width, center + half_width])


@array_dataclass
class _Percentile(Variable):
    """X = sign·μ + margin·S."""

    margin: float
    sign: int

    @property
    def estimate(self) -> InitialEstimate:
        kappa, nu = self.population.kappa, self.population.nu
        width = np.sqrt(1 / kappa + self.margin**2 / (2 * nu)) * choose_panel_width(nu)
        return InitialEstimate.from_center(np.full(len(nu), self.margin), width)

    def create_region(self, rows: Ints, x: Floats) -> MarginRegion:
        bound = NO_LIMIT * (1 + np.abs(x))
        lower, upper = (-bound, x) if self.sign > 0 else (-x, bound)
        return MarginRegion(lower, upper, np.full(len(x), self.margin))

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        return boundary.log_scale


@array_dataclass
class _LogHalfWidth(Variable):
    """The X for which center ± exp(X) contains Φ(score) of the population."""

    score: float
    center: Floats

    @property
    def estimate(self) -> InitialEstimate:
        population = self.population
        half_width = -noise.invert_log_cdf(
            special.log_ndtr([-self.score]) - np.log(2), population.df
        )
        center = np.log(half_width) + np.log1p(1 / population.kappa) / 2
        width = np.hypot(1 / np.sqrt(2 * population.nu), 0.5 / (1 + population.kappa))
        return InitialEstimate.from_center(center, width)

    def create_region(self, rows: Ints, x: Floats) -> CoverageRegion:
        center, half_width, score = self.center[rows], np.exp(x), np.full(len(x), self.score)
        return CoverageRegion.from_score(
            center - half_width, center + half_width, score, self.population.df
        )

    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        """The Jacobian is S·(1 + f(B)/f(A))/2."""
        return boundary.log_scale + np.log((1 + boundary.density_ratio) / 2)
