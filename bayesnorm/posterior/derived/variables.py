"""Variables X for which X < x, or X > x, holds exactly in a region lower(S) < μ < upper(S).

Estimates and probabilities come from a table of the density, which is built on first use. Under the
conjugate model a probability is one integral over the region, which is fast enough for `plan`.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bayesnorm.numerics.adaptive import Accuracy
from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Floats,
    Ints,
    Mask,
    array_dataclass,
    map_chunks,
)
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.population import NormalPopulation, Population
from bayesnorm.posterior.derived.regions import Boundary, Region
from bayesnorm.posterior.distributions.student_t import complete_tails
from bayesnorm.posterior.distributions.tabulated import LazilyTabulated, Tabulated

# A table grows slowly, because the integrals far beyond its end are the most expensive.
_ACCURACY = Accuracy(tolerance=5e-6, depth=21, height_exponent=0.7, max_growth=0.5)
_SHALLOW_ACCURACY = replace(_ACCURACY, tolerance=1e-4, depth=13)
_FLOOR_MARGIN = 5  # within this depth of a table's end, its values need only absolute accuracy
_CHUNK_SIZE = 4096  # integrals at a time; with fewer, threads mostly wait for the GIL


@array_dataclass
class Variable(ABC):
    """A function X of the standardised μ and S, for each group of `population`."""

    population: Population

    # Whether the region is where X < x, and not where X > x.
    is_region_below: ClassVar[bool] = True
    # With this many tolerances of probability in narrow peaks of μ, a fixed rule may be too wrong.
    max_narrow_peak_ratio: ClassVar[float] = 0.8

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

    def tabulate_density(self, accuracy: Accuracy) -> Density:
        """Tabulate the density of X, which is an integral along the boundary at each x."""
        estimate, log_floor = self.estimate, _FLOOR_MARGIN - accuracy.depth

        def integrate_chunk(rows: Ints, x: Floats) -> Floats:
            return self.population.integrate_boundary(
                rows,
                self.create_region(rows, x),
                lambda index, boundary: self.compute_log_jacobian(rows[index], x[index], boundary),
                log_floor - np.log(np.hypot(estimate.width[rows], x - estimate.center[rows])),
                (x - estimate.center[rows]) / estimate.width[rows],
                self.max_narrow_peak_ratio * accuracy.tolerance,
            )

        return Density.from_log_function(
            lambda rows, x: map_chunks(integrate_chunk, rows[:, None], x, size=_CHUNK_SIZE),
            estimate,
            accuracy,
        )

    def tabulate(self, accuracy: Accuracy) -> Tabulated:
        """Return the marginal of X. A subclass adds the moments if they are reported."""
        return Tabulated.from_density(self.tabulate_density(accuracy))

    def to_standard(self) -> "VariableDistribution":
        return VariableDistribution(np.arange(len(self.population)), self, {})


@array_dataclass
class VariableDistribution(ColumnarRecord, LazilyTabulated):
    """The `StandardDistribution` of `rows` of a variable, whose `tables` all slices share."""

    rows: Ints
    variable: Variable
    tables: dict[Accuracy, Tabulated]

    shared_fields = ("variable", "tables")

    def get_table(self, is_deep: bool) -> Tabulated:
        is_shallow = self.variable.population.has_batches and not is_deep
        accuracy = _SHALLOW_ACCURACY if is_shallow else _ACCURACY
        if accuracy not in self.tables:
            self.tables[accuracy] = self.variable.tabulate(accuracy)
        return self.tables[accuracy][self.rows]

    @property
    def moments(self) -> Floats:
        return self.get_table(is_deep=False).moments

    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]:
        """Use the table, or at one bound for each conjugate group, integrate the smaller tail."""
        variable, population = self.variable, self.variable.population
        if z.size > len(self) or not isinstance(population, NormalPopulation):
            return super().compute_tails(z)

        def integrate_chunk(rows: Ints, x: Floats, is_lower: Mask) -> Floats:
            tail = np.where(np.isnan(x), np.nan, 0.0)
            is_tail_inside = is_lower == variable.is_region_below
            for is_inside in (True, False):
                if (mask := np.isfinite(x) & (is_tail_inside == is_inside)).any():
                    region = variable.create_region(rows[mask], x[mask])
                    tail[mask] = population.compute_probability(rows[mask], region, is_inside)
            return tail

        is_lower = z < variable.estimate.center[self.rows]
        tail = map_chunks(
            integrate_chunk, self.rows, z, is_lower, size=_CHUNK_SIZE // 4, threaded=True
        )
        return complete_tails(tail, is_lower)
