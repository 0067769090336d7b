"""Contours of the joint density of (μ, σ) that enclose a stated probability."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.protocol import Posterior

_SCORES = np.linspace(-6.5, 6.5, 213)
_QUANTILES, _SCORE_DENSITY = special.ndtr(_SCORES), np.exp(-(_SCORES**2) / 2)


def compute_contours(posterior: Posterior, masses: Sequence[float]) -> list[tuple[Floats, Floats]]:
    """Return the closed curve (μ − location, σ) around each mass, for one group.

    NaN separates the components of a curve. Its level is the one above which the cells of a grid
    of quantiles sum to the mass.
    """
    posterior = posterior.shift_to_origin()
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
