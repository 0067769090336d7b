"""The joint posterior of a population's location μ and scale S, under any model.

S is σ, or √(σ² + τ²) with batches. A derived quantity's density is an integral over S along the
boundary of a region lower(S) < μ < upper(S).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.half_line import integrate_adaptively, integrate_gaussian
from bayesnorm.numerics.panels import MIN_EXPONENT, InitialEstimate
from bayesnorm.numerics.rules import Rule
from bayesnorm.posterior.derived.regions import NO_LIMIT, Boundary, Region
from bayesnorm.posterior.distributions import noise
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVariance
from bayesnorm.posterior.distributions.tabulated import Tabulated, TabulatedScale
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Posterior
from bayesnorm.posterior.solvers.base import JointDensity, NumericalPosterior
from bayesnorm.posterior.solvers.mixture_density import MixtureDensity

# Lines are traced up to this many sds from μ; rounding errors grow with the distance.
_MAX_RESOLVED_DISTANCE = 1e9
# Where the sd of S moves a line this many times as far as the sd of μ, the latter is negligible.
_MAX_SD_RATIO = 1e6
# A heavy tail of S widens the integrand less than one of μ/S. These values need the fewest nodes.
_SCALE_TAIL_WEIGHT, _MAX_WIDENING = 0.1, 4


@array_dataclass
class Population(ABC):
    """The posterior of (μ − location)/unit and S/unit, which is about N-Inv-χ²(0, κ, ν, 1).

    Attributes
    ----------
    ratio_tail_index
        The α with which the tails of μ/S decay as |value|^(−α).
    narrow_peak_mass
        The probability of the parts of p(μ | S) that are so narrow that a fixed rule may miss them.
    df
        The population is μ + S·t(df); infinity denotes the normal.
    has_batches
        Whether the model has batches, under which the density costs the most.
    """

    location: DoubleFloat
    unit: Floats
    kappa: Floats
    nu: Floats
    ratio_tail_index: Floats
    narrow_peak_mass: Floats
    df: float
    has_batches: bool

    _rule: ClassVar[Rule]

    def __len__(self) -> int:
        return len(self.unit)

    def standardize(self, values: DoubleFloat | float) -> Floats:
        """Return (values − location)/unit."""
        return -(self.location - values).high / self.unit

    def limit_resolution(self, distance: Floats) -> Self:
        """Widen μ until lines at `distance` can be traced. Its sd is still negligible there."""
        max_distance = np.minimum(_MAX_RESOLVED_DISTANCE, _MAX_SD_RATIO * np.sqrt(self.nu))
        return replace(self, kappa=np.minimum(self.kappa, (max_distance / distance) ** 2))

    def integrate_boundary(
        self,
        rows: Ints,
        region: Region,
        compute_log_jacobian: Callable[[Ints, Boundary], Floats],
        log_floor: Floats,
        distance: Floats,
        max_missed_mass: float,
    ) -> Floats:
        """Return log ∫ (p(lower, log S) + p(upper, log S))·jacobian dt, as a density requires.

        `distance` is about how many sds from the posterior's mode each boundary lies. A group with
        over `max_missed_mass` in narrow peaks is integrated adaptively.
        """

        def compute_log_integrand(integrals: Ints, t: Floats) -> Floats:
            boundary = region[integrals[:, None]].trace_boundary(t)
            log_pdf = self._compute_boundary_log_pdf(rows[integrals], boundary)
            return log_pdf + compute_log_jacobian(integrals[:, None], boundary)

        estimate = self._estimate_parameter(rows, region, distance)
        is_irregular = self.narrow_peak_mass[rows] > max_missed_mass
        return integrate_gaussian(
            compute_log_integrand, estimate, log_floor, self._rule, is_irregular
        )

    def _estimate_parameter(self, rows: Ints, region: Region, distance: Floats) -> InitialEstimate:
        """Return the integrand's mode and width on boundaries `distance` sds from the mode."""
        return region.estimate_parameter(self.kappa[rows], self.nu[rows])

    @abstractmethod
    def _compute_boundary_log_pdf(self, rows: Ints, boundary: Boundary) -> Floats:
        """Return log(p(lower, log S) + p(upper, log S))."""


class NormalPopulation(Population):
    """The conjugate posterior, in which μ | S ~ N(0, S²/κ) and S² ~ Inv-χ²(ν, 1)."""

    _rule = Rule(order=24, radius=6.2, linear_range=30)

    @cached_property
    def _log_normalizer(self) -> Floats:
        return float(np.log(2)) + LogVariance(self.nu).log_pdf(np.zeros(len(self)))

    def _compute_scale_log_pdf(self, rows: Ints, boundary: Boundary) -> Floats:
        scale = boundary.scale
        kernel = (1 - scale) / scale * (0.5 / scale + 0.5) + boundary.log_scale
        return self._log_normalizer[rows, None] - self.nu[rows, None] * kernel

    def _compute_boundary_log_pdf(self, rows: Ints, boundary: Boundary) -> Floats:
        kappa = self.kappa[rows, None]
        factor = -kappa / 2 / boundary.scale**2
        logs = _add_logs(factor * boundary.lower**2, factor * boundary.upper**2)
        logs += np.log(kappa / (2 * np.pi)) / 2 - boundary.log_scale
        return logs + self._compute_scale_log_pdf(rows, boundary)

    def compute_probability(self, rows: Ints, region: Region, is_inside: bool) -> Floats:
        """Return P(lower(S) < μ < upper(S)) or its complement in region i, for group `rows[i]`."""

        def compute_log_integrand(integrals: Ints, t: Floats) -> Floats:
            boundary = region[integrals[:, None]].trace_boundary(t)
            factor = np.sqrt(self.kappa[rows[integrals], None]) / boundary.scale
            lower, upper = factor * boundary.lower, factor * boundary.upper
            if is_inside:
                start = np.maximum(lower, -upper)
                logs = noise.compute_log_interval_mass(start, (upper - lower) / 2, np.inf)
            else:
                logs = _add_logs(noise.log_cdf(lower, np.inf), noise.log_cdf(-upper, np.inf))
            logs += self._compute_scale_log_pdf(rows[integrals], boundary)
            return logs + np.log(boundary.slope)

        estimate = region.estimate_parameter(self.kappa[rows], self.nu[rows])
        # At a small S, μ may concentrate anywhere within its marginal and not at the location.
        scale = region.trace_boundary(np.maximum(estimate.center, estimate.width)).scale
        estimate = replace(estimate, width=estimate.width / np.minimum(scale, 1))
        probability = np.exp(integrate_adaptively(compute_log_integrand, estimate, MIN_EXPONENT))
        if not is_inside:
            probability += LogVariance(self.nu[rows]).sf(2 * np.log(region.max_scale))
        return np.minimum(probability, 1)


@array_dataclass
class _NumericalPopulation(Population):
    """The rows `joint_rows` of a solver's `joint` density, in whose unit S is about `typical`."""

    joint: JointDensity
    joint_rows: Ints
    typical: Floats

    _rule = Rule(order=24, radius=12, linear_range=3)

    def _estimate_parameter(self, rows: Ints, region: Region, distance: Floats) -> InitialEstimate:
        """As in a t distribution, a tail of index α multiplies the variance by 1 + z²/(α + 1)."""
        scale = self.joint.scale
        indices = np.broadcast_arrays(scale.lower_tail_index, scale.upper_tail_index)
        lower_index, scale_index = (index[self.joint_rows[rows]] for index in indices)
        ratio_index = self.ratio_tail_index[rows]
        # If S itself has a tail towards 0, that is the tail of μ/S, and μ has none given S.
        has_mu_tail = ratio_index < np.minimum(scale_index, lower_index)
        excess = distance**2 / (np.where(has_mu_tail, ratio_index, scale_index) + 1)
        factor = np.where(
            has_mu_tail, 1, np.minimum(1 + _SCALE_TAIL_WEIGHT * excess, _MAX_WIDENING)
        )
        kappa = self.kappa[rows] / np.where(has_mu_tail, 1 + excess, factor)
        nu = self.nu[rows] / factor
        estimate = region.estimate_parameter(kappa, nu)
        if np.isinf(lower_index).all():
            return estimate
        # At a small S, log p(log S) has the slope ν/S² − ν under N-Inv-χ², but at most
        # `lower_index` here. μ is then concentrated in a peak that a larger ν would miss.
        mode = region.trace_boundary(np.maximum(estimate.center, estimate.width)).scale
        return region.estimate_parameter(kappa, np.fmin(nu, (lower_index + nu) * mode**2))

    def _compute_boundary_log_pdf(self, rows: Ints, boundary: Boundary) -> Floats:
        joint, joint_rows = self.joint, self.joint_rows[rows]
        # The derivative of the solver's μ with respect to the standardised μ.
        factor = joint.mu_width[joint_rows, None] * np.sqrt(self.kappa[rows, None])
        log_scale = boundary.log_scale + np.log(self.typical[rows, None])
        logs = np.full((2, *log_scale.shape), -np.inf)
        for side, end in enumerate([boundary.lower, boundary.upper]):
            mu = joint.center[joint_rows, None] + factor * end
            is_near = (np.abs(end) < NO_LIMIT / 2).any(axis=1)
            logs[side, is_near] = joint.compute_log_pdf(
                joint_rows[is_near], mu[is_near], log_scale[is_near]
            )
        return _add_logs(*logs) + np.log(factor)


def create_population(posterior: Posterior, is_within_batch: bool = False) -> Population:
    """Return the posterior of μ and S. With `is_within_batch`, S is σ even with batches."""
    if isinstance(posterior, NormalInvChi2):
        return NormalPopulation(
            posterior.location,
            posterior.scale,
            posterior.kappa,
            posterior.nu,
            ratio_tail_index=np.full(len(posterior), np.inf),
            narrow_peak_mass=np.zeros(len(posterior)),
            df=np.inf,
            has_batches=False,
        )
    posterior = cast(NumericalPosterior, posterior)
    joint, rows = posterior.solver.get_joint_density(is_within_batch), posterior.rows
    log_scale = Tabulated.from_density(joint.scale.density)[rows]
    typical = np.exp(log_scale.median)
    return _NumericalPopulation(
        location=posterior.location,
        unit=posterior.unit * typical,
        kappa=(typical / joint.mu_width[rows]) ** 2,
        nu=1 / (2 * log_scale.width**2),
        ratio_tail_index=joint.ratio_tail_index[rows],
        narrow_peak_mass=joint.narrow_peak_mass[rows],
        df=joint.df,
        has_batches=isinstance(joint, MixtureDensity) and joint.mixture.has_extra_variance,
        joint=joint,
        joint_rows=rows,
        typical=typical,
    )


def tabulate_scale(posterior: Posterior, is_within_batch: bool) -> tuple[TabulatedScale, Ints]:
    """Return a table of S, or of σ if `is_within_batch`, and the posterior's row indices in it."""
    if isinstance(posterior, NumericalPosterior):
        solver = posterior.solver
        scale = solver.scale if is_within_batch else solver.get_joint_density(False).scale
        return scale, posterior.rows
    posterior = cast(NormalInvChi2, posterior)
    nu = posterior.nu
    density = Density.from_log_function(
        lambda rows, log_sigma: LogVariance(nu[rows, None]).relative_log_pdf(2 * log_sigma),
        InitialEstimate.from_center(np.zeros(len(nu)), 1 / np.sqrt(2 * nu)),
    )
    return TabulatedScale(posterior.scale, density, nu), np.arange(len(nu))


def _add_logs(first: Floats, second: Floats) -> Floats:
    """Return `np.logaddexp`, which is several times slower."""
    difference = np.fmax(-np.abs(first - second), -40)
    return np.asarray(np.maximum(first, second) + np.log(1 + np.exp(difference)))
