"""Values in batches: y ~ N(θⱼ, σ²) and θⱼ ~ N(μ, τ²) (BDA3 §5.4).

Given λ = τ/σ, batch j's mean has the variance σ²/wⱼ, where 1/wⱼ = 1/nⱼ + λ². For N values in J
batches the posterior is then N-Inv-χ² with

    κ = Σwⱼ,  location = Σwⱼȳⱼ/κ,  νs² = Σ(y − ȳⱼ)² + Σwⱼ(ȳⱼ − location)²,
    p(λ | y) ∝ p(λ)·√(Πwⱼ/κ)·s^(−ν).

    tau_prior   p(λ)       ν       p(λ | y) near 0   for large λ
    jeffreys    λ·√Σwⱼ²    N − 1   λ                 λ^(−J)
    uniform     1          N − 2   1                 λ^(1 − J)

Jeffreys' prior is flat in (μ, log σ); a flat prior on τ is σ times one on λ. The mixture is over
x = log λ. Since s is bounded, σ and θⱼ have tails of index ν. τ, μ and y_new have that of λ,
which is J − 1 or J − 2, and must be positive.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from bayesnorm.data.dataset import Batches, Dataset
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.adaptive import LOG_SCALE_ACCURACY, marginalize
from bayesnorm.numerics.arrays import Floats, Ints, Segments, argsort_within_rows
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.numerics.terms import Terms
from bayesnorm.posterior.distributions.tabulated import Tabulated, TabulatedScale
from bayesnorm.posterior.distributions.transformed import LocationScale
from bayesnorm.posterior.models import JEFFREYS, UNIFORM
from bayesnorm.posterior.models.base import Model, ModelFit
from bayesnorm.posterior.models.validation import require_finite_squares
from bayesnorm.posterior.protocol import Distribution, Posterior
from bayesnorm.posterior.solvers.base import NumericalPosterior
from bayesnorm.posterior.solvers.conjugate_mixture import ConjugateMixture
from bayesnorm.posterior.solvers.mixture import Component, compute_log_sigma_kernel


def fit_batches(
    model: Model, data: Dataset, _prior: object, solver_type: "type[HierarchicalMixture]"
) -> ModelFit:
    batches = cast(Batches, data.batches)
    group_count = len(data.groups)
    reasons = np.full(group_count, None, dtype=object)
    has_variation = np.bincount(batches.group, batches.statistics.sd > 0, group_count) > 0
    reasons[~has_variation & model.has_sigma] = "no batch that holds two different values"
    batch_counts = np.bincount(batches.group, minlength=group_count)
    reasons[batch_counts == 0] = "no values"
    reasons[batch_counts == 1] = "only one batch"
    if model.tau_prior == UNIFORM:
        reasons[batch_counts == 2] = "only two batches, too few for the uniform prior on tau"
    is_proper = ~reasons.astype(np.bool_)
    batches = batches[is_proper[batches.group]]
    batches = replace(batches, group=(np.cumsum(is_proper) - 1)[batches.group])
    origin = data.groups.statistics.mean[is_proper]
    solver = solver_type(batches, origin, is_jeffreys=model.tau_prior == JEFFREYS)
    return ModelFit(NumericalPosterior.from_solver(solver, origin), reasons)


def compute_batch_means(posterior: Posterior) -> tuple[Batches, Distribution]:
    """Return the batches of the posterior's groups, and the distribution of each batch's θⱼ."""
    posterior = cast(NumericalPosterior, posterior)
    solver = cast(HierarchicalMixture, posterior.solver)
    group, index = solver.segments.get_entry_indices(posterior.rows)
    means = LocationScale(posterior.origin[group], posterior.unit[group], solver.theta[index])
    return replace(solver.batches[index], group=group), means


def _compute_jeffreys_log_prior(terms: Terms, rows: Ints, x: Floats) -> Floats:
    """Return log(λ·√Σwⱼ²) at x = log λ, where 1/wⱼ is λ² plus the first parameter of `terms`."""

    def compute_square(lambda2: Floats, variance: Floats, *_: Floats) -> Floats:
        """Return (λ²wⱼ)², because wⱼ² underflows for a large λ."""
        return (lambda2 / (variance + lambda2)) ** 2

    return np.log(terms.sum_kernel(compute_square, rows, np.exp(2 * x))) / 2 - x


def compute_batch_residuals(posterior: Posterior) -> SampleStatistics:
    """Return each group's statistics of y − θ̂ⱼ, at the posterior median of λ.

    With shrinkage B = 1/(1 + nⱼλ²), a residual has the variance σ²(1 − 1/nⱼ + B/nⱼ). It is divided
    by the root of that factor, or batches of unequal size would look like heavy tails.
    """
    posterior = cast(NumericalPosterior, posterior)
    solver = cast(HierarchicalMixture, posterior.solver)
    group, index = solver.segments.get_entry_indices(posterior.rows)
    component, rows = solver.median_component, posterior.rows[group]
    batches = solver.batches.statistics[index]
    shrinkage = 1 / (1 + solver.n[index] * component.extra_variance[rows, 0])
    offset = shrinkage * (solver.means[index] - component.location[rows, 0]) * solver.unit[rows]
    factor = 1 / np.sqrt(1 - 1 / batches.n + shrinkage / solver.n[index])
    shape = batches.shape_statistics
    residuals = SampleStatistics(
        replace(
            batches.moments,
            mean=DoubleFloat.from_value(factor * offset),
            scale=factor * batches.moments.scale,
        ),
        replace(
            shape,
            min_deviation=factor * shape.min_deviation,
            max_deviation=factor * shape.max_deviation,
        ),
    )
    return residuals.merge(Segments.from_rows(group))


class HierarchicalMixture(ConjugateMixture):
    """The mixture over x = log λ. The unit is the pooled sd, so that Σ(y − ȳⱼ)² = N − J."""

    quantities: tuple[str, ...] = (*ConjugateMixture.quantities, "tau")
    has_extra_variance = True

    def __init__(self, batches: Batches, origin: DoubleFloat, is_jeffreys: bool) -> None:
        group = batches.group
        self.batches = batches
        self.segments = segments = Segments.from_rows(group)
        self.is_jeffreys = self.has_odd_density = is_jeffreys
        lost_df = 1.0 if is_jeffreys else 2.0
        self.unit, n, self.within_df = self.estimate_noise()
        self.n = n
        self.mu_tail_index = segments.lengths - lost_df
        self.nu = self.sigma_tail_index = self.within_df + self.mu_tail_index
        self.means = (batches.statistics.mean - origin[group]).high / self.unit[group]
        require_finite_squares(np.abs(self.means), 1)

        # Batches of equal size have equal wⱼ, so each size is one term: 1/nⱼ, and the mean and
        # the variance of those batches' means.
        order = argsort_within_rows(group, n)
        sizes = Segments.from_keys(group[order], n[order])
        mean = sizes.sum(self.means[order]) / sizes.lengths
        variance = sizes.sum((self.means[order] - sizes.broadcast(mean)) ** 2) / sizes.lengths
        first = order[sizes.starts]
        self.terms = Terms(
            len(origin), group[first], sizes.lengths.astype(float), (1 / n[first], mean, variance)
        )

        # Batches of very different sizes can give p(λ) several modes.
        low = self.log_saturation = -np.log(segments.max(n)) / 2
        high = np.log(segments.sum(self.means**2 + 1 / n) / segments.lengths) / 2
        self.estimate = InitialEstimate(high, np.sqrt(2 / segments.lengths), low, high)

    def estimate_noise(self) -> tuple[Floats, Floats, Floats]:
        """Return the estimate of σ, each batch's nⱼ, and the degrees of freedom of the estimate."""
        n, sd, segments = self.batches.statistics.n, self.batches.statistics.sd, self.segments
        df = segments.sum(n - 1)
        root_sum_squares = np.where(n > 1, sd * np.sqrt(n - 1), 0.0)
        return np.hypot.reduceat(root_sum_squares, segments.starts) / np.sqrt(df), n, df

    def compute_component(self, rows: Ints, x: Floats) -> Component:
        def compute_weights(lambda2: Floats, inverse_n: Floats, mean: Floats, _: Floats) -> Floats:
            w = 1 / (inverse_n + lambda2)
            return np.stack([w, w * mean, np.log(w)])

        def compute_squares(
            lambda2: Floats, location: Floats, inverse_n: Floats, mean: Floats, variance: Floats
        ) -> Floats:
            return (variance + (mean - location) ** 2) / (inverse_n + lambda2)

        lambda2 = np.exp(2 * x)
        nu, within = self.nu[rows, None], self.within_df[rows, None]
        sums = self.terms.sum_kernel(compute_weights, rows, lambda2)
        kappa, weighted_sum, log_product = np.broadcast_to(sums, (3, *x.shape))
        location = weighted_sum / kappa
        between = self.terms.sum_kernel(compute_squares, rows, lambda2, location)
        log_weight = x + (log_product - np.log(kappa) - nu * np.log1p(between / within)) / 2
        if self.is_jeffreys:
            log_weight += _compute_jeffreys_log_prior(self.terms, rows, x)
        scale = np.sqrt((within + between) / nu)
        return Component(log_weight, location, kappa, scale, extra_variance=lambda2)

    @cached_property
    def tau(self) -> Distribution:
        """The marginal of τ = λσ.

        Given τ, only λ near τ/s contributes, which is a narrow range if N is large. So each τ has
        separate nodes of x, centred there.
        """

        def compute_log_joint(rows: Ints, log_tau: Floats, x: Floats) -> Floats:
            component = self.compute_component(rows, x)
            log_ratio = log_tau - x - np.log(component.scale)
            return component.log_weight + compute_log_sigma_kernel(log_ratio, self.nu[rows, None])

        width = self.parameter.width
        log_sigma_sd = 1 / np.sqrt(2 * self.nu)
        log_median_scale = np.log(self.median_component.scale[:, 0])
        estimate = InitialEstimate.from_center(
            self.parameter.median + log_median_scale, np.hypot(width, log_sigma_sd)
        )
        conditional_sd = width * log_sigma_sd / estimate.width

        def estimate_x(rows: Ints, log_tau: Floats) -> InitialEstimate:
            return InitialEstimate.from_center(
                log_tau - log_median_scale[rows], conditional_sd[rows]
            )

        density = Density.from_log_function(
            marginalize(compute_log_joint, estimate_x, is_smooth=True), estimate, LOG_SCALE_ACCURACY
        )
        return TabulatedScale(self.unit, density, self.mu_tail_index).to_distribution()

    def compute_extra_draws(self, row: int, x: Floats, sigma: Floats) -> dict[str, Floats]:
        return {"tau": self.unit[row] * sigma * np.exp(x)}

    @cached_property
    def theta(self) -> Tabulated:
        """Given λ, θⱼ ~ t(ν, ȳⱼ + B(location − ȳⱼ), s²(λ²B + B²/κ)), with shrinkage B = wⱼ/nⱼ."""

        def get_location_scale(component: Component, batch: Ints) -> tuple[Floats, Floats]:
            mean, lambda2 = self.means[batch], component.extra_variance
            shrinkage = 1 / (1 + self.n[batch] * lambda2)
            scale = component.scale * np.sqrt(shrinkage * (lambda2 + shrinkage / component.kappa))
            return mean + shrinkage * (component.location - mean), scale

        group = self.batches.group
        return self.tabulate_t_mixture(group, get_location_scale, self.nu[group])


BATCHES = Model(
    name="batches",
    fit_function=partial(fit_batches, solver_type=HierarchicalMixture),
    description_template="normal within batches, whose means are normal too",
    citation="§5.4",
    data_requirement="two batches or more, and two different values within one",
    quantities={"tau": "the sd τ between batches"},
    answered_warnings=("autocorrelation",),
    scale_name="within-batch sd",
    tau_prior=JEFFREYS,
    is_refittable=True,
    accepts_summaries=True,
)
