"""A posterior whose marginals a solver computes by quadrature."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.tabulated import Tabulated, TabulatedScale
from bayesnorm.posterior.distributions.transformed import LocationScale
from bayesnorm.posterior.protocol import Distribution


class JointDensity(Protocol):
    """The posterior of μ and the population's scale S, in a solver's unit.

    Methods take m row indices and arrays of the shape (m, k).
    """

    @property
    def df(self) -> float:
        """The population is μ + S·t(df); infinity denotes the normal."""

    @property
    def center(self) -> Floats:
        """A central value of μ."""

    @property
    def mu_width(self) -> Floats:
        """The approximate sd of μ given a central value of S."""

    @property
    def scale(self) -> TabulatedScale:
        """The marginal of S."""

    @property
    def ratio_tail_index(self) -> Floats:
        """The α with which the tails of μ/S and of 1/S decay as |value|^(−α)."""

    @property
    def narrow_peak_mass(self) -> Floats:
        """The probability of the parts of p(μ | S) that are far narrower than `mu_width`."""

    def compute_log_pdf(self, rows: Ints, mu: Floats, log_scale: Floats) -> Floats:
        """Return log p(μ, log S)."""


class Solver(ABC):
    """Computes each marginal for all groups, on first use.

    Attributes
    ----------
    unit
        The solver works with (y − origin)/unit, for the `origin` of a `NumericalPosterior`.
    quantities
        The model's quantities. Each is an attribute that holds a `Distribution`.
    """

    unit: Floats
    quantities: tuple[str, ...] = ("mu", "sigma", "sigma2", "y_new")

    @property
    @abstractmethod
    def center(self) -> Floats:
        """A central value of μ."""

    @property
    @abstractmethod
    def mu(self) -> Tabulated: ...

    @property
    @abstractmethod
    def scale(self) -> TabulatedScale:
        """The marginal of σ."""

    @property
    @abstractmethod
    def y_new(self) -> Tabulated: ...

    @abstractmethod
    def get_joint_density(self, is_within_batch: bool) -> JointDensity:
        """Return the posterior of μ and S. With `is_within_batch`, S is σ even with batches."""

    @abstractmethod
    def generate_draws(
        self, row: int, count: int, generator: "np.random.RandomState"
    ) -> dict[str, Floats]:
        """Draw mu, sigma and y_new in multiples of `unit`, and any other quantity as reported."""

    @cached_property
    def sigma(self) -> Distribution:
        return self.scale.to_distribution()

    @cached_property
    def sigma2(self) -> Distribution:
        return self.scale.to_distribution(power=2)


@array_dataclass
class NumericalPosterior(ColumnarRecord):
    """The `Posterior` of `rows` of a solver, which all slices share."""

    rows: Ints
    solver: Solver
    origin: DoubleFloat

    shared_fields = ("solver",)

    @classmethod
    def from_solver(cls, solver: Solver, origin: DoubleFloat) -> Self:
        return cls(np.arange(len(origin)), solver, origin)

    @property
    def unit(self) -> Floats:
        return self.solver.unit[self.rows]

    @property
    def location(self) -> DoubleFloat:
        return self.origin + self.unit * self.solver.center[self.rows]

    def shift_to_origin(self) -> Self:
        return replace(
            self, origin=DoubleFloat.from_value(-self.unit * self.solver.center[self.rows])
        )

    @property
    def mu(self) -> Distribution:
        return self._get_quantity("mu")

    @property
    def sigma(self) -> Distribution:
        return self._get_quantity("sigma")

    def _get_quantity(self, name: str) -> Distribution:
        marginal = getattr(self.solver, name)[self.rows]
        return (
            LocationScale(self.origin, self.unit, marginal) if name in ("mu", "y_new") else marginal
        )

    def get_quantities(self) -> Mapping[str, Distribution]:
        return LazyMapping(self.solver.quantities, self._get_quantity)

    def generate_draws(
        self, count: int, generator: "np.random.RandomState"
    ) -> Iterator[dict[str, Floats]]:
        for index, (row, unit) in enumerate(zip(self.rows, self.unit, strict=True)):
            draws = self.solver.generate_draws(row, count, generator)
            mu, y_new = (
                (self.origin[[index]] + unit * draws.pop(name)).high for name in ("mu", "y_new")
            )
            sigma = unit * draws.pop("sigma")
            draws |= {"mu": mu, "sigma": sigma, "sigma2": sigma**2, "y_new": y_new}
            yield {name: draws[name] for name in self.solver.quantities}

    def joint_pdf(self, mu: Floats, sigma: Floats) -> Floats:
        z, sigma = np.broadcast_arrays(-(self.origin - mu).high / self.unit, sigma)
        logs = self.solver.get_joint_density(is_within_batch=True).compute_log_pdf(
            self.rows.repeat(z.size), z.reshape(-1, 1), np.log(sigma.reshape(-1, 1) / self.unit)
        )
        return np.where(sigma > 0, np.exp(logs.reshape(sigma.shape)) / (sigma * self.unit), 0.0)


def draw_uniform(generator: "np.random.RandomState", count: int) -> Floats:
    """Draw from the open interval (0, 1), so that every quantile is finite."""
    return np.maximum(generator.random_sample(count), 2.0**-54)
