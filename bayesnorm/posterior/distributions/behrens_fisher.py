"""The difference of two independent t variables."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import (
    Floats,
    Ints,
    Segments,
    array_dataclass,
    find_distinct,
    map_chunks,
)
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.numerics.roots import solve_newton
from bayesnorm.numerics.terms import Terms
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVarianceRatio
from bayesnorm.posterior.distributions.student_t import (
    StudentT,
    SymmetricDistribution,
    compute_t_kernel,
)
from bayesnorm.posterior.distributions.tabulated import Tabulated

# A tail's depth is −log of its probability. The rule covers log F this much deeper, for 10 digits.
_DEPTH_MARGIN = 22
_MIN_DEPTH = 4
_MAX_DEPTH = 700 - _DEPTH_MARGIN  # the weights must not underflow
_STEP_IN_WIDTHS = 0.8  # of the trapezoid rule, relative to the integrand's width


@array_dataclass
class BehrensFisher(SymmetricDistribution):
    """Z = c₁T₁ − c₂T₂, for independent T₁ ~ t(ν₁) and T₂ ~ t(ν₂), with c₁² + c₂² = 1.

    Write Tᵢ = Zᵢ/√(χᵢ²/νᵢ). The sum χ₁² + χ₂² is independent of F = (χ₁²/ν₁)/(χ₂²/ν₂), so given F
    the difference is a scaled t(ν₁ + ν₂), with

        scale² = (c₁²/F + c₂²)(ν₁F + ν₂)/(ν₁ + ν₂).

    The remaining integral over log F is smooth, and is computed by the trapezoid rule. That
    gives 10 digits in far tails, where a convolution's table gives 6 near the center only.
    """

    c1: Floats
    nu1: Floats
    c2: Floats
    nu2: Floats

    @property
    def moments(self) -> Floats:
        mean1, sd1 = StudentT(self.nu1).moments
        mean2, sd2 = StudentT(self.nu2).moments
        return np.stack([mean1 + mean2, np.hypot(self.c1 * sd1, self.c2 * sd2)])

    def sf(self, z: Floats) -> Floats:
        average = partial(self._average_over_f, _scaled_t_sf)
        return map_chunks(average, np.arange(len(self)), z, size=1024, threaded=True)

    def log_pdf(self, z: Floats) -> Floats:
        return np.log(
            map_chunks(partial(self._average_over_f, _scaled_t_pdf), np.arange(len(self)), z)
        )

    def isf(self, tail: Floats) -> Floats:
        def compute_residual(log_z: Floats, rows: Ints, target: Floats) -> tuple[Floats, Floats]:
            z = np.exp(log_z)
            sf, pdf = self._average_over_f(
                lambda *arguments: np.stack([_scaled_t_sf(*arguments), _scaled_t_pdf(*arguments)]),
                rows,
                z,
            )
            return np.log(target / sf), z * pdf / sf

        initial = np.hypot(
            self.c1 * StudentT(self.nu1).isf(tail), self.c2 * StudentT(self.nu2).isf(tail)
        )
        solve_chunk = partial(solve_newton, compute_residual)
        return np.exp(
            map_chunks(solve_chunk, np.log(initial), np.arange(len(self)), tail, threaded=True)
        )

    @cached_property
    def _half_width_cache(self) -> dict[float, Floats]:
        """The half-width at each level, which `difference` and `ratio` both need."""
        return {}

    def compute_half_width(self, level: float) -> Floats:
        if level not in self._half_width_cache:
            self._half_width_cache[level] = super().compute_half_width(level)
        return self._half_width_cache[level]

    def to_differentiable(self, level: float) -> Tabulated:
        """Tabulate the density, which costs a twentieth as much to evaluate as `sf`."""
        tail = min(level, 1 - level)
        rule = self._make_rule(np.full(len(self), 10 - np.log(tail)))
        [scale] = rule.parameters
        terms = replace(rule, weight=rule.weight / scale, parameters=(1 / scale,))
        nu = (self.nu1 + self.nu2)[:, None]
        density = Density.from_log_function(
            lambda rows, z: np.log(
                terms.sum_kernel(compute_t_kernel, rows, z, nu[rows], 0 * nu[rows])
            ),
            InitialEstimate.from_center(np.zeros(len(self)), self.width),
            Accuracy(
                tolerance=1e-10,
                depth=22 - np.log(tail),
                height_exponent=0.7 if tail > 0.005 else 0.2,
            ),
        )
        return Tabulated.from_density(density, self.moments)

    def _average_over_f(
        self, kernel: Callable[[Floats, Floats, Floats], Floats], rows: Ints, z: Floats
    ) -> Floats:
        """Return the expectation over F of kernel(z, ν₁ + ν₂, scale), for one z in each row."""
        selected = self[rows]
        # Half of either term's tail is a lower bound on the tail of Z.
        tail = np.maximum(
            StudentT(selected.nu1).sf(np.abs(z) / selected.c1),
            StudentT(selected.nu2).sf(np.abs(z) / selected.c2),
        )
        rule = selected._make_rule(np.fmin(np.fmax(-np.log(tail), _MIN_DEPTH), _MAX_DEPTH))
        nu = selected.nu1 + selected.nu2
        return rule.sum_kernel(kernel, np.arange(len(rows)), z[:, None], nu[:, None])[..., 0]

    def _make_rule(self, depth: Floats) -> Terms:
        """Return the weights and scales of a rule that is accurate for tails down to e^(−depth)."""
        cases = np.stack([self.nu1, self.nu2, np.ceil(depth)])
        first, inverse = find_distinct(cases)
        segments, weights, root_f, pooled = _make_f_rule(*cases[:, first])
        row, index = segments.get_entry_indices(inverse)
        scales = np.hypot(self.c1[row] / root_f[index], self.c2[row]) * pooled[index]
        return Terms(len(self), row, weights[index], (scales,))


def _make_f_rule(
    nu1: Floats, nu2: Floats, depth: Floats
) -> tuple[Segments, Floats, Floats, Floats]:
    """Return each row's nodes, with their weights, √F and √((ν₁F + ν₂)/(ν₁ + ν₂))."""
    log_f = LogVarianceRatio(nu1, nu2)
    left, right = log_f.find_support(depth + _DEPTH_MARGIN)
    curvature = log_f.width**-2 + np.minimum(depth, nu1 + nu2) / 4
    step_counts = np.ceil((right - left) * np.sqrt(curvature + 4) / _STEP_IN_WIDTHS).astype(int)
    segments = Segments.from_lengths(step_counts + 1)
    row, index = segments.get_entry_indices(np.arange(len(depth)))
    nodes = left[row] + ((right - left) / step_counts)[row] * (index - segments.starts[row])
    weights, root_f = np.exp(log_f[row].relative_log_pdf(nodes)), np.exp(nodes / 2)
    pooled = np.hypot(np.sqrt(nu1)[row] * root_f, np.sqrt(nu2)[row]) / np.sqrt(nu1 + nu2)[row]
    return segments, weights / segments.sum(weights)[row], root_f, pooled


def _scaled_t_sf(z: Floats, nu: Floats, scale: Floats) -> Floats:
    return StudentT(nu).sf(z / scale)


def _scaled_t_pdf(z: Floats, nu: Floats, scale: Floats) -> Floats:
    return compute_t_kernel(z, nu, 0.0, 1 / scale) * (np.exp(StudentT(nu).log_max_pdf) / scale)
