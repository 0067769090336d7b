"""Distributions that are computed by quadrature."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.hdi import SIDES
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.student_t import complete_tails
from bayesnorm.posterior.distributions.transformed import LocationScale, Transformed

ONE_SD_LEVEL = 0.68
_MIN_SHALLOW_TAIL = 0.004


@array_dataclass
class Tabulated(ColumnarRecord):
    """A `DifferentiableDistribution` for `rows` of a `Density`, which all slices share."""

    rows: Ints
    density: Density
    density_moments: Floats

    shared_fields = ("density", "density_moments")

    @classmethod
    def from_density(cls, density: Density, moments: Floats | None = None) -> Self:
        count = len(density.estimate)
        return cls(
            np.arange(count), density, np.full((2, count), np.nan) if moments is None else moments
        )

    @classmethod
    def from_tail_index(cls, density: Density, tail_index: Floats) -> Self:
        """Include the moments of a variable whose tails decay as |x|^(−`tail_index`)."""
        moments = compute_moments(density, Link.IDENTITY, 1, np.stack([tail_index, tail_index]))
        return cls.from_density(density, moments)

    @property
    def moments(self) -> Floats:
        return self.density_moments[:, self.rows]

    @cached_property
    def width(self) -> Floats:
        low, high = self.compute_eti(ONE_SD_LEVEL)
        return np.asarray((high - low) / 2)

    @property
    def median(self) -> Floats:
        return self.density.medians[self.rows]

    def log_pdf(self, z: Floats) -> Floats:
        return self.density.log_pdf(self.rows, z)

    def differentiate_log_pdf(self, z: Floats) -> Floats:
        return self.density.differentiate_log_pdf(self.rows, z)

    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]:
        is_upper = z > self.median
        return complete_tails(
            self.density.compute_tail(self.rows, z, np.where(is_upper, 1, -1)), ~is_upper
        )

    def invert_tail(self, mass: Floats, side: Ints) -> Floats:
        return self.density.invert_tail(self.rows, mass, side)

    def compute_eti(self, level: float) -> Floats:
        return self.density.invert_tail(self.rows, (1 - level) / 2, SIDES)

    def to_differentiable(self, level: float) -> Self:
        return self


class LazilyTabulated(ABC):
    """The part of a `StandardDistribution` that needs a table, which is built on first use.

    The far tails are most of a table's cost, so the usual levels may get a shallower table.
    """

    @abstractmethod
    def get_table(self, is_deep: bool) -> Tabulated: ...

    def log_pdf(self, z: Floats) -> Floats:
        return self.get_table(is_deep=True).log_pdf(z)

    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]:
        return self.get_table(is_deep=True).compute_tails(z)

    def invert_tail(self, mass: Floats, side: Ints) -> Floats:
        is_deep = bool(np.min(np.minimum(mass, 1 - mass)) < _MIN_SHALLOW_TAIL)
        return self.get_table(is_deep).invert_tail(mass, side)

    def to_differentiable(self, level: float) -> Tabulated:
        return self.get_table(is_deep=(1 - level) / 2 < _MIN_SHALLOW_TAIL)


@array_dataclass
class TabulatedScale:
    """A scale parameter S = unit·e^X, where X has the tabulated `density`.

    P(S > s) decays as s^(−upper_tail_index) for large s, and P(S < s) as s^lower_tail_index for
    small s.
    """

    unit: Floats
    density: Density
    upper_tail_index: Floats
    lower_tail_index: Floats | float = np.inf

    def compute_moments(self, power: int) -> Floats:
        """Return the mean and sd of (S/unit)^`power`."""
        tail_indices = np.full((2, len(self.unit)), np.inf)
        if power > 0:
            tail_indices[1] = self.upper_tail_index / power
        else:
            tail_indices[0] = self.lower_tail_index / -power
        return compute_moments(self.density, Link.EXP, power, tail_indices)

    def to_log_distribution(self, power: int = 1) -> LocationScale:
        """Return the distribution of log S^`power`."""
        location = DoubleFloat.from_value(power * np.log(self.unit))
        scale = np.full(len(self.unit), float(power))
        return LocationScale(location, scale, Tabulated.from_density(self.density))

    def to_distribution(self, power: int = 1) -> Transformed:
        """Return the distribution of S^`power`."""
        moments = self.unit**power * self.compute_moments(power)
        return Transformed(self.to_log_distribution(power), Link.EXP, *moments)


def compute_moments(density: Density, link: Link, factor: float, tail_indices: Floats) -> Floats:
    """Return the mean and sd of Y = link(factor·X), where X has `density`.

    `tail_indices` holds, for low X and for high X, the α with which Y's tail decays as |y|^(−α).
    It is known from theory, and E Yᵏ exists if α > k. Beyond the table's end at y, the tail adds
    p(y)·|y|·yᵏ/(α − k) to E Yᵏ.
    """
    row, x, weights = density.make_quadrature_rule()
    ends = density.support
    y, y_ends = link.forward(factor * x), link.forward(factor * ends)
    log_pdf = density.log_pdf(np.arange(len(density.estimate)), ends)
    end_pdf = np.exp(log_pdf - link.log_jacobian(factor * ends)) / abs(factor)

    def compute_moment(center: Floats, k: int) -> Floats:
        interior = np.bincount(row, (weights * (y - center[row, None]) ** k).sum(axis=1))
        tails = end_pdf * np.abs(y_ends - center) * (y_ends - center) ** k / (tail_indices - k)
        total = interior + np.where(np.isinf(tail_indices), 0.0, tails).sum(axis=0)
        return np.where(tail_indices.min(axis=0) > k, total, np.nan)

    center = link.forward(factor * density.estimate.center)
    mean = center + compute_moment(center, 1)
    return np.stack([mean, np.sqrt(compute_moment(mean, 2))])
