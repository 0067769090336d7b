"""Each reported quantity's `Distribution`, as a transformation of a standardised variable."""

from typing import Self

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.hdi import SIDES, HdiSearch
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogScaleDistribution
from bayesnorm.posterior.distributions.student_t import SymmetricDistribution
from bayesnorm.posterior.protocol import Estimates, StandardDistribution


@array_dataclass
class LocationScale(ColumnarRecord):
    """X = location + scale·Z, where Z has the distribution `standard`. `scale` may be negative."""

    location: DoubleFloat
    scale: Floats
    standard: StandardDistribution

    @classmethod
    def from_scale(cls, scale: Floats, standard: StandardDistribution) -> Self:
        return cls(DoubleFloat.from_value(np.zeros(len(scale))), scale, standard)

    def to_x(self, z: Floats) -> Floats:
        return (self.location + self.scale * z).high

    def to_z(self, x: DoubleFloat | Floats | float) -> Floats:
        return -(self.location - x).high / self.scale

    def pdf(self, x: DoubleFloat | Floats) -> Floats:
        return np.exp(self.standard.log_pdf(self.to_z(x))) / np.abs(self.scale)

    def compute_tails(self, x: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        tails = self.standard.compute_tails(self.to_z(x))
        below, above = np.where(self.scale < 0, tails[::-1], tails)
        return below, above

    def compute_quantile(self, p: Floats | float) -> Floats:
        side = np.where((p > 0.5) == (self.scale > 0), 1, -1)
        return self.to_x(self.standard.invert_tail(np.minimum(p, 1 - p), side))

    def compute_estimates(self, level: float) -> Estimates:
        mean, sd = self.standard.moments
        points = self.locate_estimates(level, Link.IDENTITY)
        return Estimates(self.to_x(mean), np.abs(self.scale) * sd, *points)

    def locate_estimates(self, level: float, link: Link) -> Floats:
        """Return the median, the mode, the ETI's ends and the HDI's ends of link(X)."""
        if isinstance(self.standard, SymmetricDistribution):
            eti = SIDES * self.standard.compute_half_width(level)
            median: Floats = np.zeros(len(self))
        else:
            median = self.standard.invert_tail(np.array(0.5), np.array(1))
            eti = self.standard.invert_tail(np.array((1 - level) / 2), SIDES)
        if link is Link.IDENTITY and isinstance(self.standard, SymmetricDistribution):
            z = np.stack([median, median, *eti, *eti])
        else:
            # Under the identity the location is irrelevant, and a large one would cost precision.
            location = np.zeros(len(self)) if link is Link.IDENTITY else self.location.high
            search = HdiSearch(location, self.scale, self.standard.to_differentiable(level), link)
            mode, *hdi = search.find_mode_and_hdi(level, median)
            z = np.stack([median, mode, *eti, *hdi])
        # A negative scale exchanges the two ends of each interval.
        return link.forward(self.to_x(np.where(self.scale < 0, z[[0, 1, 3, 2, 5, 4]], z)))


@array_dataclass
class ScaleDistribution(ColumnarRecord):
    """X = (scale·e^(W/2))^power, where W has the distribution `standard`.

    `power` is 1 for σ or a ratio of two σ, and 2 for σ².
    """

    scale: Floats
    standard: LogScaleDistribution
    power: int = 1

    shared_fields = ("power",)

    def _to_x(self, w: Floats) -> Floats:
        return (self.scale * np.exp(w / 2)) ** self.power

    def _to_w(self, x: Floats) -> Floats:
        unit = self.scale**self.power
        ratio = np.maximum(x, 0) / unit
        return 2 / self.power * np.where(ratio > 0.5, np.log1p((x - unit) / unit), np.log(ratio))

    def pdf(self, x: DoubleFloat | Floats) -> Floats:
        """Return the density of W times dW/dx = 2/(power·x)."""
        x = DoubleFloat.from_value(x).high
        density = np.exp(self.standard.log_pdf(self._to_w(x))) * 2 / (self.power * x)
        return np.where(x <= 0, 0.0, density)

    def compute_tails(self, x: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        w = self._to_w(DoubleFloat.from_value(x).high)
        return self.standard.cdf(w), self.standard.sf(w)

    def compute_quantile(self, p: Floats | float) -> Floats:
        mass = np.minimum(p, 1 - p)
        upper, lower = (self.standard.invert_tail(mass, side) for side in (1, -1))
        return self._to_x(np.where(p > 0.5, upper, lower))

    def compute_estimates(self, level: float) -> Estimates:
        mean, sd = self.scale**self.power * np.stack(self.standard.compute_moments(self.power))
        mode = self._to_x(self.standard.find_mode(self.power))
        hdi = self._to_x(self.standard.find_hdi(level, self.power))
        tail = (1 - level) / 2
        median, lower = self._to_x(self.standard.invert_tail(np.array([[0.5], [tail]]), -1))
        upper = self._to_x(self.standard.invert_tail(tail, 1))
        return Estimates(mean, sd, median, mode, lower, upper, *hdi)


@array_dataclass
class Transformed(ColumnarRecord):
    """Y = link(X), where X has the distribution `base`.

    `mean` and `sd` are those of Y, and NaN where they do not exist.
    """

    base: LocationScale
    link: Link
    mean: Floats
    sd: Floats

    shared_fields = ("link",)

    @classmethod
    def from_base(cls, base: LocationScale, link: Link) -> Self:
        """Create a Y that has no moments."""
        return cls(base, link, *np.full((2, len(base)), np.nan))

    def pdf(self, y: DoubleFloat | Floats) -> Floats:
        x = self.link.inverse(DoubleFloat.from_value(y).high)
        log_pdf = self.base.standard.log_pdf(self.base.to_z(x)) - self.link.log_jacobian(x)
        return np.where(np.isinf(x), 0.0, np.exp(log_pdf) / np.abs(self.base.scale))

    def compute_tails(self, y: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        return self.base.compute_tails(self.link.inverse(DoubleFloat.from_value(y).high))

    def compute_quantile(self, p: Floats | float) -> Floats:
        return self.link.forward(self.base.compute_quantile(p))

    def compute_estimates(self, level: float) -> Estimates:
        points = self.base.locate_estimates(level, self.link)
        return Estimates(self.mean, self.sd, *points)
