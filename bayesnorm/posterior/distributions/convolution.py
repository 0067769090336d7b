"""The difference of any two independent quantities, by numerical convolution."""

from functools import cached_property

import numpy as np

from bayesnorm.numerics.adaptive import Accuracy, marginalize
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.distributions.tabulated import LazilyTabulated, Tabulated
from bayesnorm.posterior.distributions.transformed import LocationScale
from bayesnorm.posterior.protocol import StandardDistribution

# The depth is less than that of the operands' tables.
_ACCURACY = Accuracy(tolerance=2e-6, depth=22, height_exponent=0.5)
# Integrals within this of a table's depth need absolute accuracy only.
_FLOOR_MARGIN = 10
_UPPER_TAILS = np.array([[0.84], [0.5], [0.16]])  # the median, and one sd on each side


def subtract_independent(x: LocationScale, y: LocationScale) -> LocationScale:
    """Return the distribution of X − Y for independent X and Y."""
    x_low, x_median, x_high = x.standard.invert_tail(_UPPER_TAILS, np.array(1))
    y_low, y_median, y_high = y.standard.invert_tail(_UPPER_TAILS, np.array(1))
    x_width = x.scale * (x_high - x_low) / 2
    y_width = y.scale * (y_high - y_low) / 2
    scale = np.hypot(x_width, y_width)
    first = _Operand(x.standard, x_median, scale / x.scale, (x_width / scale) ** 2)
    second = _Operand(y.standard, y_median, scale / y.scale, (y_width / scale) ** 2)
    location = (x.location + x.scale * x_median) - (y.location + y.scale * y_median)
    return LocationScale(location, scale, _Convolution(first, second))


@array_dataclass
class _Operand(ColumnarRecord):
    """(Z − median)/divisor, which contributes `variance_fraction` of the difference's variance."""

    standard: StandardDistribution
    median: Floats
    divisor: Floats
    variance_fraction: Floats

    @property
    def moments(self) -> tuple[Floats, Floats]:
        mean, sd = self.standard.moments
        return (mean - self.median) / self.divisor, sd / self.divisor

    def log_pdf(self, v: Floats, d: Floats) -> Floats:
        """Return the log density at v + variance_fraction·d, with rows on the first axis."""
        z = self.median + self.divisor * (v + self.variance_fraction[:, None] * d).T
        return (self.standard.log_pdf(z) + np.log(self.divisor)).T


@array_dataclass
class _Convolution(ColumnarRecord, LazilyTabulated):
    """The `StandardDistribution` of X − Y, with density ∫ p_X(v + a·d)·p_Y(v − (1 − a)·d) dv at d.

    This holds for any a. With X's `variance_fraction` as a, the integrand's mode is near v = 0, or
    in heavy tails at either operand's mode.
    """

    x: _Operand
    y: _Operand

    @property
    def moments(self) -> Floats:
        x_mean, x_sd = self.x.moments
        y_mean, y_sd = self.y.moments
        return np.stack([x_mean - y_mean, np.hypot(x_sd, y_sd)])

    def _estimate_v(self, rows: Ints, d: Floats) -> InitialEstimate:
        a, b = self.x.variance_fraction[rows], self.y.variance_fraction[rows]
        return InitialEstimate(0 * d, np.sqrt(a * b), *np.sort([-a * d, b * d], axis=0))

    @cached_property
    def _table(self) -> Tabulated:
        log_pdf = marginalize(
            lambda rows, d, v: self.x[rows].log_pdf(v, d) + self.y[rows].log_pdf(v, -d),
            self._estimate_v,
            lambda d: _FLOOR_MARGIN - _ACCURACY.depth - np.log1p(np.abs(d)),
        )
        estimate = InitialEstimate.from_center(np.zeros(len(self)), np.ones(len(self)))
        return Tabulated.from_density(Density.from_log_function(log_pdf, estimate, _ACCURACY))

    def get_table(self, is_deep: bool) -> Tabulated:
        """Every comparison reports a probability, so a shallow table would save nothing."""
        return self._table
