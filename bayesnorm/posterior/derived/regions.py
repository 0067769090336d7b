"""Regions lower(S) < μ < upper(S) of the plane of the location μ and the scale S.

Both are standardised as in `population.py`, so that the posterior lies around μ = 0 and S = 1.
A region's boundary is traced by a parameter t > 0, which starts where the interval of μ opens.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, array_dataclass
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.numerics.roots import add_derivative, solve_newton
from bayesnorm.posterior.distributions import noise

# An absent limit lies this many scales from μ, where it excludes no probability.
NO_LIMIT = 1e40
# A term that is smaller by the factor exp(this) is lost in a sum of floats.
_NEGLIGIBLE_DEPTH = 37.0
# Beyond this score, the farther limit changes A by about 1/score, which is 10⁻⁶ of A.
_MAX_TWO_SIDED_SCORE = 1e3
# With more degrees of freedom, a second mode at a very different S is negligible.
_MAX_BIMODAL_NU = 20
# A fixed rule misses a corner of the boundary that is this many times narrower than the integrand,
# which matters within this many widths of the mode.
_MAX_CORNER_RATIO, _MAX_CORNER_DISTANCE = 12, 4
# For a shorter interval, the density times its length is more accurate than a difference of cdfs.
_MIN_INTERVAL_LENGTH = 1e-7


@array_dataclass
class Boundary:
    """The interval of μ at the scale S, for some values of t.

    Attributes
    ----------
    slope
        |d log S/dt|.
    log_margin_pdf, density_ratio
        log f(A) and f(B)/f(A), for a `CoverageRegion`.
    """

    scale: Floats
    log_scale: Floats
    lower: Floats
    upper: Floats
    slope: Floats
    log_margin_pdf: Floats | float = 0.0
    density_ratio: Floats | float = 0.0


class Region(ColumnarRecord, ABC):
    """One region for each row."""

    @property
    def max_scale(self) -> Floats:
        """The S above which the interval of μ is empty."""
        return np.full(len(self), np.inf)

    @abstractmethod
    def trace_boundary(self, t: Floats) -> Boundary:
        """Return the boundary at `t`, against which the fields broadcast."""

    @abstractmethod
    def estimate_parameter(self, kappa: Floats, nu: Floats) -> InitialEstimate:
        """Return the mode and width in t of N-Inv-χ²(0, κ, ν, 1) along the boundary."""


@array_dataclass
class MarginRegion(Region):
    """lower + margin·S < μ < upper − margin·S, with t = 1/S − 1/`max_scale`."""

    lower: Floats
    upper: Floats
    margin: Floats

    @property
    def max_scale(self) -> Floats:
        return np.where(self.margin > 0, (self.upper - self.lower) / (2 * self.margin), np.inf)

    def trace_boundary(self, t: Floats) -> Boundary:
        scale = 1 / (t + 1 / self.max_scale)
        inset = self.margin * scale
        return Boundary(scale, np.log(scale), self.lower + inset, self.upper - inset, slope=scale)

    def estimate_parameter(self, kappa: Floats, nu: Floats) -> InitialEstimate:
        mode, width = _estimate_line(np.minimum(-self.lower, self.upper), self.margin, kappa, nu)
        return InitialEstimate.from_center(mode - 1 / self.max_scale, width)


@array_dataclass
class ParabolicRegion(Region):
    """μ < upper − curvature·S², with t = 1/S."""

    upper: Floats
    curvature: Floats

    def trace_boundary(self, t: Floats) -> Boundary:
        scale = 1 / t
        upper = self.upper - self.curvature * scale**2
        return Boundary(scale, np.log(scale), np.full_like(t, -np.inf), upper, slope=scale)

    def estimate_parameter(self, kappa: Floats, nu: Floats) -> InitialEstimate:
        """The log density is ν log t − (a·t² + b/t²)/2, up to a constant."""
        a, b = nu + kappa * self.upper**2, kappa * self.curvature**2
        square = (nu + np.sqrt(nu**2 + 4 * a * b)) / (2 * a)
        return InitialEstimate.from_center(np.sqrt(square), 1 / np.sqrt(a + 3 * b / square**2))


@array_dataclass
class CoverageRegion(Region):
    """The (μ, S) at which less than Φ(−score) of the population is outside (lower, upper).

    Let F and f be the cdf and density of the noise, which is t(df), and let the nearer and the
    farther limit lie A and B scales from μ. On the boundary F(−A) + F(−B) = Φ(−score), which gives
    A for each B, and S = (upper − lower)/(A + B). The parameter is t = B − `min_distance`.

    Attributes
    ----------
    margin
        The limit of A as B → ∞.
    min_distance
        The B that equals A, when μ is midway between the limits. For a very negative score it is
        the B below which S is so large that it has no probability; otherwise the integrand's peak
        would be too narrow, relative to t, to be resolved. Beyond `_MAX_TWO_SIDED_SCORE` it is
        |`margin`|, so that A + B has no cancellation.
    """

    lower: Floats
    upper: Floats
    df: Floats
    score: Floats
    margin: Floats
    min_distance: Floats

    @classmethod
    def from_score(cls, lower: Floats, upper: Floats, score: Floats, df: float) -> "CoverageRegion":
        margin = noise.convert_from_normal_score(score, df)
        min_distance = -noise.invert_log_cdf(special.log_ndtr(-score) - np.log(2), df)
        cutoff = -noise.invert_log_cdf(special.log_ndtr(score) + _NEGLIGIBLE_DEPTH, df)
        min_distance = np.where(
            np.abs(score) < _MAX_TWO_SIDED_SCORE, np.fmax(min_distance, cutoff), np.abs(margin)
        )
        return cls(lower, upper, np.full(len(score), df), score, margin, min_distance)

    @property
    def max_scale(self) -> Floats:
        return (self.upper - self.lower) / np.abs(2 * self.min_distance)

    def trace_boundary(self, t: Floats) -> Boundary:
        df = float(self.df.flat[0])
        far = self.min_distance + t
        near = self._solve_near_distance(far, df)
        log_near_pdf, log_far_pdf = noise.log_pdf(near, df), noise.log_pdf(far, df)
        density_ratio = np.exp(np.clip(log_far_pdf - log_near_pdf, -_NEGLIGIBLE_DEPTH, 0))
        length = (near + self.min_distance) + t
        slope = (1 - density_ratio) / length
        if (is_short := length < _MIN_INTERVAL_LENGTH).any():
            decay_rate = far * (1 + 1 / df) / (1 + far * far / df)  # −d log f(B)/dB
            length = np.where(is_short, np.exp(special.log_ndtr(self.score) - log_far_pdf), length)
            slope = np.where(is_short, decay_rate, slope)
        scale = (self.upper - self.lower) / length
        return Boundary(
            scale,
            np.log(scale),
            self.lower + near * scale,
            self.upper - near * scale,
            slope=slope,
            log_margin_pdf=log_near_pdf,
            density_ratio=density_ratio,
        )

    def _solve_near_distance(self, far: Floats, df: float) -> Floats:
        """Solve F(−A) = Φ(−score) − F(−B), or for a negative score F(A) = Φ(score) + F(−B)."""
        sign = np.where(self.score > 0, -1.0, 1.0)
        if np.isinf(df) and np.abs(self.score).max() < noise.NORMAL_UNDERFLOW_Z:
            # This is three times as fast as with logarithms.
            tail = special.ndtr(sign * self.score) + sign * special.ndtr(-far)
            return np.asarray(sign * special.ndtri(tail))
        log_tail = special.log_ndtr(sign * self.score)
        log_ratio = noise.log_cdf(-far, df) - log_tail
        log_tail = log_tail + np.where(
            log_ratio > _NEGLIGIBLE_DEPTH, log_ratio, np.log1p(sign * np.exp(log_ratio))
        )
        near = sign * noise.invert_log_cdf(log_tail, df)
        return np.where(np.abs(self.score) < _MAX_TWO_SIDED_SCORE, near, self.margin)

    def estimate_parameter(self, kappa: Floats, nu: Floats) -> InitialEstimate:
        """Treat A as constant, and search the boundary where it is far from constant.

        Without the search, adaptive quadrature misses the integrand's peak at a large n.
        """
        df = float(self.df.flat[0])
        distance, span = np.minimum(-self.lower, self.upper), self.upper - self.lower
        near = self.margin
        for _ in range(2):
            previous = near
            mode, width = _estimate_line(distance, near, kappa, nu)
            far = span * mode - near
            near = self._solve_near_distance(np.maximum(far, self.min_distance), df)
        center, width = far - self.min_distance, span * width
        is_curved = (np.abs(near - previous) * np.sqrt(kappa) > 1) | (near + far < 1)
        if is_curved.any():
            parameters = self[is_curved], kappa[is_curved], nu[is_curved]
            initial = np.log(np.hypot(center, width)[is_curved])
            center[is_curved] = np.exp(solve_newton(_compute_mode_residual, initial, *parameters))
            width[is_curved] = _differentiate_objective(center[is_curved], *parameters)[1] ** -0.5
        # Few values are inside if S is large, or if μ is outside and S is small: two modes.
        is_bimodal = (
            (self.margin + self.min_distance < -1) & (distance < 0) & (nu < _MAX_BIMODAL_NU)
        )
        low, high = (np.where(is_bimodal, end, center) for end in (1, 2 - self.margin))
        # With normal noise, A reaches `margin` within t = 1/`min_distance` of the start.
        is_sharp = np.isinf(df) & (width * self.min_distance > _MAX_CORNER_RATIO)
        is_sharp &= np.abs(center) < _MAX_CORNER_DISTANCE * width
        low, high = np.where(is_sharp, [1 / self.min_distance, width], [low, high])
        return InitialEstimate(center, width, low, high)


def _differentiate_objective(
    t: Floats, region: CoverageRegion, kappa: Floats, nu: Floats
) -> tuple[Floats, Floats]:
    """Return the first derivative of log(t·v^ν·exp(−(νv² + κz²)/2)), and about minus the second.

    Here v = 1/S and z = μ/S at the nearer limit, on the boundary of `region`.
    """
    boundary = region.trace_boundary(t)
    v, slope = 1 / boundary.scale, boundary.slope
    z = np.minimum(-boundary.lower, boundary.upper) * v
    z_slope = np.minimum(-region.lower, region.upper) * v * slope + boundary.density_ratio
    gradient = 1 / t + nu * (1 - v * v) * slope - kappa * z * z_slope
    return gradient, t**-2 + nu * (1 + v * v) * slope**2 + kappa * z_slope**2


@add_derivative
def _compute_mode_residual(log_t: Floats, *parameters: Any) -> Floats:
    return -np.arcsinh(_differentiate_objective(np.exp(log_t), *parameters)[0] * np.exp(log_t))


def _estimate_line(
    distance: Floats, margin: Floats, kappa: Floats, nu: Floats
) -> tuple[Floats, Floats]:
    """Return the mode and width of v = 1/S on the line μ = distance − margin·S.

    The density there is v^ν times a Gaussian, whose sd is the width.
    """
    precision = nu + kappa * distance**2
    center = kappa * distance * margin / precision
    root = np.sqrt(center**2 + 4 * nu / precision)
    mode = np.where(center > 0, (center + root) / 2, 2 * nu / precision / (root - center))
    return mode, 1 / np.sqrt(precision)
