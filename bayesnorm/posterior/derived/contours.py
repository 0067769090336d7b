"""Contours of the joint density of (μ, σ) that enclose a stated probability."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats
from bayesnorm.numerics.roots import solve_increasing
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVariance
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Posterior

_ANGLES = np.linspace(0, np.pi, 161)
_SCORES = np.linspace(-5.5, 5.5, 181)
_QUANTILES, _SCORE_DENSITY = special.ndtr(_SCORES), np.exp(-(_SCORES**2) / 2)


def compute_contours(posterior: Posterior, masses: Sequence[float]) -> list[tuple[Floats, Floats]]:
    """Return the closed curve (μ − location, σ) around each mass, for one group.

    NaN separates the components of a curve.
    """
    if isinstance(posterior, NormalInvChi2):
        return _compute_conjugate_contours(posterior, masses)
    return _compute_grid_contours(posterior.shift_to_origin(), masses)


def _compute_grid_contours(
    posterior: Posterior, masses: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """Use the level above which the cells of a grid of quantiles sum to each mass."""
    mu, sigma = (
        posterior.mu.compute_quantile(_QUANTILES),
        posterior.sigma.compute_quantile(_QUANTILES),
    )
    density = posterior.joint_pdf(mu[:, None], sigma)
    # The grid is uniform in normal scores, so these are proportional to the cells' side lengths.
    side_lengths = [
        _SCORE_DENSITY / marginal.pdf(x)
        for marginal, x in ((posterior.mu, mu), (posterior.sigma, sigma))
    ]
    order = np.argsort(-density, axis=None)
    cell_masses = (density * np.outer(*side_lengths)).ravel()[order]
    logs = np.log(density)
    cumulative_mass = (np.cumsum(cell_masses) - cell_masses / 2) / cell_masses.sum()
    return [
        _trace_contour(mu, sigma, logs, level)
        for level in np.interp(masses, cumulative_mass, logs.ravel()[order])
    ]


def _trace_contour(x: Floats, y: Floats, heights: Floats, level: float) -> tuple[Floats, Floats]:
    """Return closed curves, separated by NaN, around (x[i], y[j]) where heights[i, j] > level."""
    import contourpy

    # A border of zero width closes the curves that reach the edge of the grid.
    excess = np.pad(np.fmax(heights - level, -1e6), 1, constant_values=-1)
    x, y = np.pad(x, 1, mode="edge"), np.pad(y, 1, mode="edge")
    generator = contourpy.contour_generator(x, y, excess.T, line_type="ChunkCombinedNan")
    x, y = np.asarray(generator.lines(0)[0][0]).T
    return x, y


def _compute_conjugate_contours(
    posterior: NormalInvChi2, masses: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """With W = log(σ²/s²) and Z = √κ(μ − μₙ)/σ, the log density lies below its peak by

        depth = (ν/2 + 1)(e^(−V) − 1 + V) + Z²/2,   where V = W + log(1 + 2/ν).

    Z is standard normal and independent of W, so the mass inside a contour is one integral over W
    and depends on ν alone.
    """
    nu, target_masses = posterior.nu, np.array(masses)
    # The depth of V is that of a log variance with two more degrees of freedom.
    v_distribution = LogVariance(np.repeat(nu + 2, len(masses)))

    def trace_half_contour(v_max: Floats) -> tuple[Floats, Floats, Floats]:
        """W, Z and dW/d(angle) along half of the contours whose top is at V = v_max."""
        depth = -v_distribution.relative_log_pdf(v_max)
        v_min = -_solve_equal_depth(v_max)
        v = (v_min + v_max) / 2 - (v_max - v_min) / 2 * np.cos(_ANGLES)[:, None]
        z = np.sqrt(2 * np.maximum(depth + v_distribution.relative_log_pdf(v), 0))
        return v - np.log1p(2 / nu), z, (v_max - v_min) / 2 * np.sin(_ANGLES)[:, None]

    def compute_residual(log_v_max: Floats) -> Floats:
        w, z, slope = trace_half_contour(np.exp(log_v_max))
        inside = np.exp(LogVariance(nu).log_pdf(w)) * special.erf(z / np.sqrt(2)) * slope
        return np.asarray(inside.sum(axis=0) * _ANGLES[1] - target_masses)

    w, z, _ = trace_half_contour(
        np.exp(solve_increasing(compute_residual, np.log(2 * v_distribution.width), 0.7))
    )
    sigma = posterior.scale * np.exp(w / 2)
    mu_offset = z * sigma / np.sqrt(posterior.kappa)
    return [
        (np.concatenate([x, -x[::-1]]), np.concatenate([y, y[::-1]]))
        for x, y in zip(mu_offset.T, sigma.T, strict=True)
    ]


def _solve_equal_depth(v_max: Floats) -> Floats:
    """Solve for u > 0: eᵘ − 1 − u = e^(−v_max) − 1 + v_max, by Newton's method from above."""
    target = np.expm1(-v_max) + v_max
    u = np.minimum(v_max, np.log1p(target + v_max))
    for _ in range(6):
        u = u - (np.expm1(u) - u - target) / np.expm1(u)
    return u
