"""Numerical search for the mode and the highest-density interval (HDI) of a quantity."""

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass, map_chunks
from bayesnorm.numerics.roots import add_derivative, solve_newton
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.protocol import DifferentiableDistribution

_SCAN_EXPONENTS = np.linspace(0, 1, 32)[:, None]
SIDES = np.array([[-1], [1]])
_MAX_LOG_ODDS = 36.0  # beyond this, the smaller probability is below the machine epsilon
# A smaller change of slope, per width, is the rounding error of a flat density and not a mode.
_MIN_SLOPE_CHANGE = 1e-4


@array_dataclass
class HdiSearch(ColumnarRecord):
    """The search for Y = link(location + scale·Z).

    Results are values of Z, in which ∓∞ denotes an end of the range of Y.
    """

    location: Floats
    scale: Floats
    standard: DifferentiableDistribution
    link: Link

    shared_fields = ("link",)

    def find_mode_and_hdi(self, level: float, median: Floats) -> Floats:
        """Return the mode and the two ends of the HDI, on the first axis."""

        def search_chunk(rows: Ints) -> Floats:
            search = self[rows]
            mode = search._find_mode(median[rows])
            return np.stack([mode, *search._find_hdi(level, mode)])

        return map_chunks(
            search_chunk, np.arange(len(median)), size=1024, min_size=128, threaded=True
        )

    def _find_mode(self, median: Floats) -> Floats:
        """Return the highest local maximum, or else the end towards which the density increases.

        Maxima are bracketed on a geometric grid on each side of `median`. The pole that a log-t
        density has at 0 does not count as one.
        """

        @add_derivative
        def compute_residual(
            fraction: Floats, search: HdiSearch, left: Floats, length: Floats
        ) -> Floats:
            return -search._differentiate_log_pdf(left + fraction * length)

        width = self.standard.width
        offsets = width / 8 * (16 * (8 + np.abs(self.scale) * width)) ** _SCAN_EXPONENTS
        z = median + np.concatenate([-offsets[::-1], offsets])
        slope = self._differentiate_log_pdf(z)
        has_maximum = (slope[:-1] > 0) & (slope[1:] <= 0)
        has_maximum &= (slope[:-1] - slope[1:]) * width > _MIN_SLOPE_CHANGE
        index, rows = np.nonzero(has_maximum)
        search = self[rows]
        left, length = z[index, rows], np.diff(z, axis=0)[index, rows]
        fraction = solve_newton(
            compute_residual, np.full(len(rows), 0.5), search, left, length, bracket=(0, 1)
        )
        roots = left + fraction * length
        heights, maxima = np.full((2, *has_maximum.shape), -np.inf)
        maxima[has_maximum] = roots
        heights[has_maximum] = search.standard.log_pdf(roots) - self.link.log_jacobian(
            search._to_x(roots)
        )
        highest = maxima[heights.argmax(axis=0), np.arange(len(median))]
        end: Floats = np.copysign(np.inf, slope[len(offsets)])
        return np.where(has_maximum.any(axis=0), highest, end)

    def _find_hdi(self, level: float, mode: Floats) -> Floats:
        """Return the interval with equal densities at its ends, or a shorter one-sided interval.

        The unknown is log(mass below the interval / mass above it). Starting at the mode's log
        odds puts the mode inside the interval.
        """

        def compute_residual(log_odds: Floats, search: HdiSearch) -> tuple[Floats, Floats]:
            ends = search._compute_ends(level, log_odds)
            log_pdf = search.standard.log_pdf(ends)
            low, high = log_pdf - self.link.log_jacobian(search._to_x(ends))
            mass_derivative = (1 - level) * special.expit(log_odds) * special.expit(-log_odds)
            low_rate, high_rate = search._differentiate_log_pdf(ends) * (
                mass_derivative / np.exp(log_pdf)
            )
            return np.where(np.abs(log_odds) < _MAX_LOG_ODDS, low - high, 0), low_rate - high_rate

        initial = np.subtract(*np.log(self.standard.compute_tails(mode)))
        initial = np.nan_to_num(np.clip(initial, -_MAX_LOG_ODDS, _MAX_LOG_ODDS))
        log_odds = solve_newton(compute_residual, initial, self)
        log_odds = np.where(np.abs(log_odds) < _MAX_LOG_ODDS, log_odds, log_odds * np.inf)
        odds = np.stack(np.broadcast_arrays(log_odds, -np.inf, np.inf))
        candidates = self._compute_ends(level, odds[:, None])
        lengths = np.fmin(
            np.abs(np.diff(self.link.forward(self._to_x(candidates)), axis=1)), np.inf
        )
        return np.asarray(np.take_along_axis(candidates, lengths.argmin(axis=0)[None], axis=0)[0])

    def _compute_ends(self, level: float, log_odds: Floats) -> Floats:
        return self.standard.invert_tail((1 - level) * special.expit(-SIDES * log_odds), SIDES)

    def _to_x(self, z: Floats) -> Floats:
        return self.location + self.scale * z

    def _differentiate_log_pdf(self, z: Floats) -> Floats:
        """Return the derivative of the log density of Y with respect to z."""
        return self.standard.differentiate_log_pdf(z) - self.scale * self.link.log_jacobian_slope(
            self._to_x(z)
        )
