"""Variables X for which X < x, or X > x, holds exactly in a region lower(S) < μ < upper(S).

A probability is one integral over that region. Estimates come from a table of the density, which
is built on first use.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import Floats, Ints, Selection, map_chunks
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.population import Population
from bayesnorm.posterior.derived.regions import Boundary, Region
from bayesnorm.posterior.distributions.student_t import complete_tails
from bayesnorm.posterior.distributions.tabulated import Tabulated

# A table grows slowly, because the integrals far beyond its end are the most expensive.
_ACCURACY = Accuracy(tolerance=5e-6, depth=21, height_exponent=0.8, max_growth=0.5)
_LOG_FLOOR = -16  # of the density times its width; below this, only absolute accuracy is needed
_CHUNK_SIZE = 4096  # integrals at a time; with fewer, threads mostly wait for the GIL


@dataclass(frozen=True, eq=False, repr=False)
class Variable(ABC):
    """A function X of the standardised μ and S, for each group of `population`."""

    population: Population

    # Whether the region is where X < x, and not where X > x.
    is_region_below: ClassVar[bool] = True
    # With more probability in narrow peaks of μ, a fixed rule may be wrong by 10⁻⁶.
    max_narrow_peak_mass: ClassVar[float] = 4e-6

    @property
    @abstractmethod
    def estimate(self) -> InitialEstimate:
        """The approximate location and scale of X."""

    @abstractmethod
    def create_region(self, rows: Ints, x: Floats) -> Region:
        """Return the regions on whose boundaries X equals `x`."""

    @abstractmethod
    def compute_log_jacobian(self, rows: Ints, x: Floats, boundary: Boundary) -> Floats:
        """Return log |∂(μ, log S)/∂(x, t)|."""

    def compute_tails(self, rows: Ints, x: Floats) -> tuple[Floats, Floats]:
        """Return P(X ≤ x) and P(X > x), by integrating the one that is likely the smaller."""
        center = self.estimate.center

        def integrate_chunk(rows: Ints, x: Floats) -> Floats:
            tail = np.where(np.isnan(x), np.nan, 0.0)
            is_tail_inside = (x < center[rows]) == self.is_region_below
            for is_inside in (True, False):
                if (mask := np.isfinite(x) & (is_tail_inside == is_inside)).any():
                    region = self.create_region(rows[mask], x[mask])
                    tail[mask] = self.population.compute_probability(rows[mask], region, is_inside)
            return tail

        tail = map_chunks(integrate_chunk, rows, x, size=_CHUNK_SIZE // 4, threaded=True)
        return complete_tails(tail, is_lower=x < center[rows])

    def tabulate_density(
        self, accuracy: Accuracy = _ACCURACY, log_floor: float = _LOG_FLOOR
    ) -> Density:
        """Tabulate the density of X, which is an integral along the boundary at each x."""
        estimate = self.estimate

        def integrate_chunk(rows: Ints, x: Floats) -> Floats:
            return self.population.integrate_boundary(
                rows,
                self.create_region(rows, x),
                lambda index, boundary: self.compute_log_jacobian(rows[index], x[index], boundary),
                log_floor - np.log(np.hypot(estimate.width[rows], x - estimate.center[rows])),
                (x - estimate.center[rows]) / estimate.width[rows],
                self.max_narrow_peak_mass,
            )

        return Density.from_log_function(
            lambda rows, x: map_chunks(integrate_chunk, rows[:, None], x, size=_CHUNK_SIZE),
            estimate,
            accuracy,
        )

    @cached_property
    def table(self) -> Tabulated:
        """The marginal of X. A subclass adds the moments if they are reported."""
        return Tabulated.from_density(self.tabulate_density())

    def to_standard(self) -> "VariableDistribution":
        return VariableDistribution(self, np.arange(len(self.population)))


@dataclass(frozen=True, eq=False, repr=False)
class VariableDistribution:
    """The `StandardDistribution` of `rows` of a variable, whose table all slices share."""

    variable: Variable
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Selection) -> Self:
        return replace(self, rows=self.rows[rows])

    @property
    def _table(self) -> Tabulated:
        return self.variable.table[self.rows]

    @property
    def moments(self) -> Floats:
        return self._table.moments

    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]:
        """Integrate at one bound for each group, and use the table for an array of bounds."""
        if z.size > len(self):
            return self._table.compute_tails(z)
        return self.variable.compute_tails(self.rows, z)

    def log_pdf(self, z: Floats) -> Floats:
        return self._table.log_pdf(z)

    def invert_tail(self, mass: Floats, side: Ints) -> Floats:
        return self._table.invert_tail(mass, side)

    def to_differentiable(self, level: float) -> Tabulated:
        return self._table
