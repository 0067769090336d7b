"""The joint density of μ and the population's scale S under a conjugate mixture.

The integral over x is taken by the midpoint rule in y, where x = x₀ + log sinh y. That rule needs
only one node for each sd of the integrand. It converges geometrically although y starts at 0,
because the integrand is either even in y or negligible there. An odd integrand is made negligible:
y/step = log(1 + eᵏ), with nodes at equal steps of k that start below 0.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesnorm.numerics.adaptive import LOG_SCALE_ACCURACY
from bayesnorm.numerics.arrays import Floats, Ints, Segments, argsort_within_rows, make_sort_keys
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import LOG_ZERO, MIN_EXPONENT, InitialEstimate
from bayesnorm.numerics.terms import Terms, iterate_padded_chunks
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVariance
from bayesnorm.posterior.distributions.tabulated import ONE_SD_LEVEL, TabulatedScale
from bayesnorm.posterior.solvers.mixture import (
    Component,
    Mixture,
    compute_log_sigma_kernel,
)

_LINEAR_DISTANCE = 10  # this far from x₀, y is linear in x or in eˣ
_ODD_NODE_COUNT = 9  # the nodes below k = 0, where an odd integrand decays as e^(2k)
_PILOT_NODE_COUNT = 96  # the nodes at which the integrand's width is measured
# The rule needs a node for each sd of log S given x, and ν is reduced to bound their count.
_MAX_NODE_COUNT = 1e6
# Added to the curvature of the log integrand. They limit the step where the integrand is wide but
# has a complex singularity nearby: of the weight, the kernel of log S, and the kernel of μ.
_WEIGHT_CURVATURE, _LOG_SCALE_CURVATURE, _LOG_KAPPA_CURVATURE = 10, 16, 4
# A component is ignored where its density of log S is below its peak by the factor exp(this).
_KERNEL_DEPTH = 30.0
# With more components than this in a group, each point selects the significant ones.
_MAX_SHARED_TERM_COUNT = 1500
_NARROW_PEAK_RATIO = 10  # a component is a narrow peak if its √κ is this many times the median's
_MIN_SINGLE_EXPONENT = -80  # exp is slow where single precision underflows


class MixtureDensity(Mixture):
    """The `JointDensity` of `mixture`, as a mixture over the same x whose σ is S."""

    df = np.inf

    def __init__(self, mixture: Mixture, is_within_batch: bool) -> None:
        self.mixture = mixture
        self.is_within_batch = is_within_batch
        self.unit = mixture.unit
        self.parameter = mixture.parameter
        self.sigma_tail_index = mixture.mu_tail_index
        self.ratio_tail_index = np.full(len(self.unit), np.inf)
        if is_within_batch:
            self.sigma_tail_index = mixture.sigma_tail_index
        if is_within_batch and mixture.has_extra_variance:
            self.ratio_tail_index = mixture.mu_tail_index
        median = self.median_component
        self.mu_width = median.mu_scale[:, 0]
        self._log_median_scale = np.log(median.scale[:, 0])
        low, high = self.parameter.density.support
        self._x0 = np.maximum(mixture.log_saturation, low - _LINEAR_DISTANCE)
        y_low, y_high = np.arcsinh(np.exp([low - self._x0, high - self._x0]))
        self._y_low = np.where(low < self._x0 - _LINEAR_DISTANCE, 0, y_low)
        self._y_range = y_high - self._y_low
        self.nu, node_counts = self._choose_resolution()
        self._terms = self._make_terms(node_counts)

    def compute_component(self, rows: Ints, x: Floats) -> Component:
        component = self.mixture.compute_component(rows, x)
        if self.is_within_batch:
            return component
        ratio = 1 + component.extra_variance
        return replace(
            component, kappa=component.kappa * ratio, scale=component.scale * np.sqrt(ratio)
        )

    def _compute_nodes(self, rows: Ints, fraction: Floats) -> Component:
        """Return the components at each `fraction` of the range of y, weighted by its density."""
        y = self._y_low[rows, None] + fraction * self._y_range[rows, None]
        component = self.compute_component(rows, self._x0[rows, None] + np.log(np.sinh(y)))
        log_factor = (np.log(self._y_range) - self.parameter.density.log_total)[rows, None]
        return replace(component, log_weight=component.log_weight + log_factor - np.log(np.tanh(y)))

    def _choose_resolution(self) -> tuple[Floats, Ints]:
        """Return ν, and the range of y in multiples of the integrand's smallest sd."""
        fraction = (np.arange(_PILOT_NODE_COUNT) + 0.5) / _PILOT_NODE_COUNT
        pilot = self._compute_nodes(self.parameter.rows, fraction)
        coordinates = [np.log(pilot.scale), np.log(pilot.kappa), pilot.location]
        scale_rate, kappa_rate, location_rate = (_PILOT_NODE_COUNT * np.diff(coordinates)) ** 2
        log_weight = pilot.log_weight
        if self.mixture.has_odd_density:
            # The zero at y = 0 needs no smaller step.
            log_weight = log_weight - np.log(
                self._y_low[:, None] / self._y_range[:, None] + fraction
            )
        nu = np.minimum(self.mixture.nu, _MAX_NODE_COUNT**2 / (2 * scale_rate.max(axis=1)))
        curvature = (
            (2 * nu[:, None] + _LOG_SCALE_CURVATURE) * scale_rate
            + _LOG_KAPPA_CURVATURE * kappa_rate
            + (pilot.kappa / pilot.scale**2)[:, 1:] * location_rate
        )[:, 1:] + _PILOT_NODE_COUNT**2 * np.abs(np.diff(log_weight, 2))
        max_curvature = curvature.max(axis=1) + _WEIGHT_CURVATURE * self._y_range**2
        return nu, np.ceil(np.sqrt(max_curvature)).astype(int)

    def _make_terms(self, node_counts: Ints) -> Terms:
        """Return the components as (log scale, location, √κ), sorted by scale within each group."""
        extra_count = _ODD_NODE_COUNT * self.mixture.has_odd_density
        segments = Segments.from_lengths(node_counts + extra_count)
        row, index = segments.get_entry_indices(self.parameter.rows)
        k = (index - segments.starts[row] + 0.5 - extra_count)[:, None]
        position = np.logaddexp(0, k) if extra_count else k
        nodes = self._compute_nodes(row, position / node_counts[row, None])
        # The derivative of `position` with respect to k is exp(k − position).
        nodes = replace(nodes, log_weight=nodes.log_weight + (k - position))
        nodes = nodes[argsort_within_rows(row, nodes.scale[:, 0])]
        log_peak = LogVariance(self.nu).log_pdf(np.zeros(len(self.nu)))
        weights = np.exp(nodes.log_weight + (log_peak + np.log(2 / node_counts))[row, None])
        parameters = np.log(nodes.scale), nodes.location, np.sqrt(nodes.kappa)
        return Terms.from_matrices(len(node_counts), row, weights, *parameters)

    @cached_property
    def scale(self) -> TabulatedScale:
        ends = self.compute_component(
            self.parameter.rows, self.parameter.compute_eti(ONE_SD_LEVEL).T
        )
        low, high = np.log(ends.scale).T
        width = np.hypot((high - low) / 2, 1 / np.sqrt(2 * self.nu))
        density = Density.from_log_function(
            self._compute_scale_log_pdf,
            InitialEstimate.from_center((low + high) / 2, width),
            LOG_SCALE_ACCURACY,
        )
        return TabulatedScale(self.unit, density, self.sigma_tail_index)

    @cached_property
    def narrow_peak_mass(self) -> Floats:
        terms, median = self._terms, np.sqrt(self.median_component.kappa[:, 0])
        is_narrow = terms.parameters[2] > _NARROW_PEAK_RATIO * median[terms.row]
        return terms.segments.sum(terms.weight * is_narrow) / terms.segments.sum(terms.weight)

    @cached_property
    def _search_keys(self) -> Floats:
        return make_sort_keys(self._terms.row, self._terms.parameters[0])

    @cached_property
    def _kernel_support(self) -> Floats:
        """The lowest and highest log(S/scale) at which a component is significant."""
        return np.stack(LogVariance(self.nu).find_support(_KERNEL_DEPTH)) / 2

    def _select_terms(self, rows: Ints, *points: Floats) -> tuple[Ints, Segments, list[Floats]]:
        """Return the rows, their significant terms, and `points`, of which the first is log S.

        Beyond all scales the outermost terms are kept, so that a negligible sum has a true slope.
        """
        segments = self._terms.segments
        if segments.lengths[rows].max(initial=0) > _MAX_SHARED_TERM_COUNT:
            rows = np.repeat(rows, points[0].shape[1])
            points = tuple(point.reshape(-1, 1) for point in points)
        low, high = self._kernel_support[:, rows]
        bounds = self._terms.parameters[0][[segments.starts[rows], segments.last_indices[rows]]]
        first, last = np.nan_to_num([points[0].min(axis=1), points[0].max(axis=1)]).clip(*bounds)
        window = np.stack([first - high, last - low])
        start, stop = np.searchsorted(self._search_keys, make_sort_keys(rows, window))
        return rows, Segments(start, stop - start), list(points)

    def _compute_scale_log_pdf(self, rows: Ints, log_scale: Floats) -> Floats:
        rows, segments, points = self._select_terms(rows, log_scale)
        sums = self._terms.sum_segments(
            _compute_scale_kernel, segments, self.nu[rows, None], *points
        )
        return np.log(sums).reshape(log_scale.shape)

    @cached_property
    def _shift(self) -> Floats:
        """The c of `compute_log_pdf`: 1 if a group's scales are close together, and else 0."""
        log_scale, segments = self._terms.parameters[0], self._terms.segments
        return (log_scale[segments.last_indices] - log_scale[segments.starts] < 1).astype(float)

    def _split_scale_kernel(self, rows: Ints, log_square: Floats) -> tuple[Floats, Floats]:
        """Return a − c and −(ν/2)·(c(a − 1) − log a − (1 − c)/2), for a = exp(`log_square`)."""
        shift, square = self._shift[rows], np.exp(log_square)
        remainder = (shift - 1) / 2 - log_square
        if shift.any():
            remainder += shift * np.expm1(log_square)
        return square - shift, -self.nu[rows] / 2 * remainder

    @cached_property
    def _coefficients(self) -> Floats:
        """Each term's coefficients of the five features in `compute_log_pdf`."""
        row, (log_scale, location, root_kappa) = self._terms.row, self._terms.parameters
        square, remainder = self._split_scale_kernel(
            row, 2 * (log_scale - self._log_median_scale[row])
        )
        kappa, location = root_kappa**2, location - self.center[row]
        constant = np.log(self._terms.weight * root_kappa) + remainder
        columns = constant, -self.nu[row] / 2 * square, -kappa * location**2 / 2
        return np.stack([*columns, kappa * location, -kappa / 2], axis=1)

    def compute_log_pdf(self, rows: Ints, mu: Floats, log_scale: Floats) -> Floats:
        """Sum the terms' kernels, whose logarithms are one matrix product.

        With a = (scale/median scale)² and b = (median scale/S)², a log kernel is

            −(ν/2)(ab − 1 − log ab) − κ(μ − location)²/2S².

        Expanding ab around a = b = c avoids cancellation at a large ν. The exponentials of the
        differences from the largest term need only single precision, which is 4 times as fast.
        """
        shape = log_scale.shape
        rows, segments, (log_scale, mu) = self._select_terms(rows, log_scale, mu)
        square, logs = self._split_scale_kernel(
            rows[:, None], 2 * (self._log_median_scale[rows, None] - log_scale)
        )
        precision, mu = np.exp(-2 * log_scale), mu - self.center[rows, None]
        features = [np.ones_like(mu), square, precision, precision * mu, precision * mu * mu]
        matrix = np.stack(features, axis=1)
        for chunk, term, is_term in iterate_padded_chunks(segments, mu.shape[1]):
            coefficients = self._coefficients.take(term, axis=0)
            coefficients[~is_term, 0] = LOG_ZERO
            # With the terms on the first axis, numpy's inner loops are long.
            exponents = np.empty((term.shape[1], len(chunk), mu.shape[1]))
            np.matmul(coefficients, matrix[chunk], out=exponents.swapaxes(0, 1))
            largest = exponents.max(axis=0)
            values = np.subtract(exponents, largest, out=exponents).astype(np.float32)
            np.exp(values.clip(_MIN_SINGLE_EXPONENT, 0, out=values), out=values)
            logs[chunk] += largest + np.log(values.sum(axis=0), dtype=float)
        return (np.fmax(logs, -np.inf) - log_scale - float(np.log(2 * np.pi)) / 2).reshape(shape)


def _compute_scale_kernel(nu: Floats, log_scale: Floats, *component: Floats) -> Floats:
    """Return the kernel of log S."""
    logs = compute_log_sigma_kernel(log_scale - component[0], nu)
    return np.exp(np.maximum(logs, MIN_EXPONENT, out=logs), out=logs)
