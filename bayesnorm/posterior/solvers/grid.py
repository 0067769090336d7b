"""The posterior of any likelihood of (μ, log σ). A prior that is not flat is one of its factors.

Each marginal density is an adaptive integral of the likelihood over the other parameter, so every
line of the grid has its own range and spacing.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesnorm.numerics.adaptive import (
    DENSITY_ACCURACY,
    INTEGRAL_ACCURACY,
    LOG_SCALE_ACCURACY,
    Accuracy,
    marginalize,
)
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass, map_chunks
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate, LogFunction
from bayesnorm.numerics.terms import Terms
from bayesnorm.posterior.distributions.student_t import (
    StudentT,
    choose_panel_width,
    compute_t_kernel,
)
from bayesnorm.posterior.distributions.tabulated import Tabulated, TabulatedScale
from bayesnorm.posterior.solvers.base import JointDensity, Solver, draw_uniform

_ESTIMATE_ACCURACY = Accuracy(tolerance=1e-2, depth=10)
_MAX_ESTIMATE_ITERATIONS = 12
_LOG_WIDTH_TOLERANCE = 0.7  # an initial estimate within a factor of 2 is good enough
_MIN_NODE_WEIGHT = 1e-13
# For normal noise. A heavy-tailed density is analytic in a strip of log σ up to twice as wide.
_LOG_SIGMA_PER_PANEL = 3
_HEAVY_TAIL_INDEX = 10  # with a larger index, σ is negligibly often 100 times below its median
# The table of σ grows slowly, because the integrals far below its range are the most expensive.
_SCALE_ACCURACY = replace(LOG_SCALE_ACCURACY, max_growth=0.5)
# Of log σ from its center, as far as the most distant value that is accepted.
_PROBE_OFFSETS = np.arange(0.0, 250, 2)
_MAX_MOMENT_ORDER = 4  # of σ, for the sd of σ²
_MOMENT_TOLERANCE = 1e-6
_DEPTH_MARGIN = 5
# Nodes with a tiny σ cause oscillations in the density, which cancel in any probability.
_Y_NEW_ACCURACY = replace(DENSITY_ACCURACY, panel_soft_limit=24)


@array_dataclass
class Grid(Solver):
    """The solver for a likelihood in which μ and σ are in multiples of `unit` from an origin.

    If the posterior can concentrate at one μ as σ → 0, the origin must be exactly that μ.

    Attributes
    ----------
    log_likelihood
        Takes m row indices, and μ and log σ that broadcast to the shape (m, k).
    df
        (ỹ − μ)/σ is t(df); infinity denotes the normal.
    nu
        The approximate degrees of freedom of σ², for initial estimates.
    mu_tail_index, sigma_tail_index
        The α with which the tails of μ and the upper tail of σ decay as |value|^(−α).
    lower_tail_index
        The α with which P(σ < s) decays as s^α.
    mode_range
        The lowest and highest μ, on the first axis, between which p(μ | σ) may have several modes.
    """

    log_likelihood: Callable[[Ints, Floats, Floats], Floats]
    unit: Floats
    df: float
    nu: Floats
    mu_tail_index: Floats
    sigma_tail_index: Floats
    lower_tail_index: Floats
    mode_range: Floats

    @property
    def center(self) -> Floats:
        """A central value of μ, which is the origin if μ may concentrate there as σ → 0."""
        return np.where(self.lower_tail_index < _HEAVY_TAIL_INDEX, 0, self._estimates[0].center)

    @cached_property
    def _estimates(self) -> tuple[InitialEstimate, InitialEstimate]:
        """Estimates of μ and log σ, from alternating between their conditional distributions."""
        rows = np.arange(len(self.unit))
        width = 1 / np.sqrt(self.nu + 1)
        mu = InitialEstimate(0 * width, width, *self.mode_range)
        log_sigma = InitialEstimate.from_center(0 * width, width)
        for iteration in range(_MAX_ESTIMATE_ITERATIONS):
            previous_width = mu.width
            # μ is offset by one width, because at a tied value the integral over σ may diverge.
            log_sigma = _match_moments(self._condition_on_mu(mu.center + mu.width), log_sigma)
            mu = _match_moments(self._condition_on_sigma(rows, log_sigma.center), mu)
            if (
                iteration
                and (np.abs(np.log(mu.width / previous_width)) < _LOG_WIDTH_TOLERANCE).all()
            ):
                break
        return mu, log_sigma

    def _estimate_mu(self, rows: Ints, log_sigma: Floats) -> InitialEstimate:
        """Estimate μ given σ: its distance from the origin and its width are proportional to σ."""
        mu, typical = (estimate[rows] for estimate in self._estimates)
        factor = np.exp(log_sigma - typical.center)
        return replace(mu, center=mu.center * factor, width=mu.width * factor)

    def _estimate_log_sigma(self, rows: Ints, mu: Floats) -> InitialEstimate:
        """Estimate log σ given μ, as in the normal model."""
        typical, log_sigma = (estimate[rows] for estimate in self._estimates)
        z_squared = ((mu - typical.center) / typical.width) ** 2
        center = log_sigma.center + np.log1p(z_squared / (self.nu[rows] + 1)) / 2
        return InitialEstimate.from_center(center, log_sigma.width)

    def _condition_on_sigma(self, rows: Ints, log_sigma: Floats) -> LogFunction:
        return lambda indices, mu: self.log_likelihood(rows[indices], mu, log_sigma[indices, None])

    def _condition_on_mu(self, mu: Floats) -> LogFunction:
        return lambda rows, log_sigma: self.log_likelihood(rows, mu[rows, None], log_sigma)

    @cached_property
    def _moment_depth(self) -> float:
        """The depth beyond which the tails have their final index, or do not affect the moments.

        Up to an outlier under t noise, the index is df + 1 below the final α. So a negligible
        probability can dominate the highest moment, of order k < α, and `compute_moments` would
        extrapolate it wrongly. At a large σ, p(log σ) is about σ times the likelihood at any μ.
        """
        mu, log_sigma = (estimate.center[:, None] for estimate in self._estimates)
        logs = self.log_likelihood(np.arange(len(mu)), mu, log_sigma + _PROBE_OFFSETS)
        depth = logs[:, :1] - logs - _PROBE_OFFSETS
        index = self.sigma_tail_index[:, None]
        log_moment = np.minimum(np.ceil(index) - 1, _MAX_MOMENT_ORDER) * _PROBE_OFFSETS - depth
        index_error = np.minimum(np.abs(np.gradient(depth, _PROBE_OFFSETS, axis=1) - index), 1)
        error = index_error * np.exp(log_moment - np.nanmax(log_moment, axis=1, keepdims=True))
        return float(depth.max(initial=0, where=error > _MOMENT_TOLERANCE)) + _DEPTH_MARGIN

    def _deepen(self, accuracy: Accuracy) -> Accuracy:
        """Return `accuracy`, or one that is equally accurate everywhere down to `_moment_depth`."""
        if self._moment_depth <= accuracy.depth:
            return accuracy
        return replace(accuracy, depth=self._moment_depth, height_exponent=0)

    @cached_property
    def mu(self) -> Tabulated:
        estimate = self._estimates[0]
        estimate = replace(estimate, width=estimate.width * choose_panel_width(self.nu))
        log_pdf = marginalize(self.log_likelihood, self._estimate_log_sigma, is_smooth=True)
        return Tabulated.from_tail_index(
            Density.from_log_function(log_pdf, estimate, self._deepen(DENSITY_ACCURACY)),
            self.mu_tail_index,
        )

    @cached_property
    def scale(self) -> TabulatedScale:
        log_pdf = marginalize(
            lambda rows, log_sigma, mu: self.log_likelihood(rows, mu, log_sigma),
            self._estimate_mu,
            is_smooth=True,
        )
        density = Density.from_log_function(
            log_pdf, self._estimates[1], self._deepen(_SCALE_ACCURACY)
        )
        return TabulatedScale(self.unit, density, self.sigma_tail_index, self.lower_tail_index)

    @cached_property
    def y_new(self) -> Tabulated:
        """p(ỹ) is the posterior mean of p(ỹ | μ, σ), and Var ỹ = Var μ + E σ²·df/(df − 2)."""
        panel_length = _LOG_SIGMA_PER_PANEL * (1 + self.df**-0.5)
        row, log_sigma, weights = self.scale.density.make_quadrature_rule(
            lambda _, log_sigma: log_sigma / panel_length, _MIN_NODE_WEIGHT
        )

        df = np.full((len(self.unit), 1), self.df)

        def make_log_pdf(groups: Ints) -> LogFunction:
            is_selected = np.isin(row, groups)
            terms = self._make_predictive_terms(
                row[is_selected], log_sigma[is_selected], weights[is_selected]
            )
            return lambda rows, y: np.log(
                terms.sum_kernel(compute_t_kernel, groups[rows], y, df[rows])
            )

        mu, typical = self._estimates
        width = np.hypot(mu.width, np.exp(typical.center)) * choose_panel_width(
            np.minimum(self.df, self.nu)
        )
        density = Density.from_factory(
            make_log_pdf, InitialEstimate.from_center(mu.center, width), _Y_NEW_ACCURACY
        )
        mu_mean, mu_sd = self.mu.moments
        noise_mean, noise_sd = StudentT(np.array([min(self.df, 1e300)])).moments
        sd = np.hypot(mu_sd, noise_sd * np.hypot(*self.scale.compute_moments(1)))
        return Tabulated.from_density(density, np.stack([mu_mean + noise_mean, sd]))

    def _make_predictive_terms(self, row: Ints, log_sigma: Floats, weights: Floats) -> Terms:
        """Extend a quadrature rule over log σ to nodes (μ, 1/σ), each weighted by its mass/σ."""
        is_significant = weights > _MIN_NODE_WEIGHT
        row = np.broadcast_to(row[:, None], weights.shape)[is_significant]
        log_sigma, weights = log_sigma[is_significant], weights[is_significant]
        panel_row, mu, masses = self._tabulate_mu(row, log_sigma).make_quadrature_rule()
        masses *= weights[panel_row, None]
        is_significant = masses > _MIN_NODE_WEIGHT
        sigma_index = np.broadcast_to(panel_row[:, None], masses.shape)[is_significant]
        inverse_sigma = np.exp(-log_sigma)[sigma_index]
        parameters = mu[is_significant], inverse_sigma
        return Terms(
            len(self.unit), row[sigma_index], masses[is_significant] * inverse_sigma, parameters
        )

    def get_joint_density(self, is_within_batch: bool) -> JointDensity:
        return self

    @property
    def mu_width(self) -> Floats:
        return self._estimates[0].width

    @property
    def ratio_tail_index(self) -> Floats:
        return self.lower_tail_index

    @property
    def narrow_peak_mass(self) -> Floats:
        return np.zeros(len(self.unit))

    def compute_log_pdf(self, rows: Ints, mu: Floats, log_scale: Floats) -> Floats:
        return self.log_likelihood(rows, mu, log_scale) - self.scale.density.log_total[rows, None]

    def _tabulate_mu(self, rows: Ints, log_sigma: Floats) -> Density:
        """Return the density of μ given each σ."""
        estimate = self._estimate_mu(rows, log_sigma)
        return Density.from_log_function(
            self._condition_on_sigma(rows, log_sigma), estimate, INTEGRAL_ACCURACY
        )

    def generate_draws(
        self, row: int, count: int, generator: "np.random.RandomState"
    ) -> dict[str, Floats]:
        """Draw σ from its marginal, and then μ given σ, each by inverting a cdf."""

        def invert_conditional_cdf(log_sigma: Floats, mass: Floats) -> Floats:
            density = self._tabulate_mu(np.full(len(mass), row), log_sigma)
            return density.invert_tail(np.arange(len(mass)), mass, -1)

        log_sigma = self.scale.density.invert_tail(
            np.array([row]), draw_uniform(generator, count), -1
        )
        mu = map_chunks(
            invert_conditional_cdf, log_sigma, draw_uniform(generator, count), threaded=True
        )
        noise = (
            generator.randn(count) if np.isinf(self.df) else generator.standard_t(self.df, count)
        )
        sigma = np.exp(log_sigma)
        return {"mu": mu, "sigma": sigma, "y_new": mu + sigma * noise}


def _match_moments(f: LogFunction, estimate: InitialEstimate) -> InitialEstimate:
    """Return `estimate` with the mean and sd of the density that is proportional to exp `f`."""
    density = Density.from_log_function(f, estimate, _ESTIMATE_ACCURACY)
    mean, sd = Tabulated.from_tail_index(density, np.full(len(estimate), np.inf)).moments
    return replace(estimate, center=mean, width=sd)
