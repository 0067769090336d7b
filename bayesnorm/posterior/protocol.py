"""The interfaces through which reports, statements and figures use any model's posterior."""

from collections.abc import Iterator, Mapping
from typing import Protocol, Self

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Selection, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat


@array_dataclass
class Estimates(ColumnarRecord):
    """A quantity's point estimates, equal-tailed interval and highest-density interval."""

    mean: Floats
    sd: Floats
    median: Floats
    mode: Floats
    eti_lower: Floats
    eti_upper: Floats
    hdi_lower: Floats
    hdi_upper: Floats


class Vectorized(Protocol):
    """An object with one row for each group."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Selection) -> Self: ...


class Distribution(Vectorized, Protocol):
    """A quantity's distribution. Arguments broadcast against the groups, on their last axis."""

    def pdf(self, x: DoubleFloat | Floats) -> Floats: ...
    def compute_quantile(self, p: Floats | float) -> Floats: ...
    def compute_estimates(self, level: float) -> Estimates: ...

    def compute_tails(self, x: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        """Return P(X ≤ x) and P(X > x), each with full relative accuracy."""


class StandardDistribution(Vectorized, Protocol):
    """The distribution of a standardised variable Z, before a location and scale are applied."""

    def log_pdf(self, z: Floats) -> Floats: ...
    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]: ...

    @property
    def moments(self) -> Floats:
        """The mean and the sd, on the first axis."""

    def invert_tail(self, mass: Floats, side: Ints) -> Floats:
        """Return the z with P(Z < z) = `mass` where `side` is −1, or P(Z > z) where it is 1."""

    def to_differentiable(self, level: float) -> "DifferentiableDistribution":
        """Return a form that is fast enough to search for the mode and the HDI at `level`."""


class DifferentiableDistribution(StandardDistribution, Protocol):
    """A `StandardDistribution` with what the search in `hdi.py` needs."""

    @property
    def width(self) -> Floats:
        """The approximate half-width of the central 68% interval."""

    def differentiate_log_pdf(self, z: Floats) -> Floats:
        """Return d log p(z)/dz."""


class Posterior(Vectorized, Protocol):
    """The joint posterior of each group, on the scale of the model (log y under `--log`)."""

    @property
    def location(self) -> DoubleFloat:
        """A central value of μ."""

    @property
    def mu(self) -> Distribution: ...
    @property
    def sigma(self) -> Distribution: ...

    def shift_to_origin(self) -> Self:
        """Subtract `location` from μ, so that a large offset does not cost precision."""

    def get_quantities(self) -> Mapping[str, Distribution]:
        """Return mu, sigma, sigma2 and y_new, followed by the model's additional quantities."""

    def generate_draws(
        self, count: int, generator: "np.random.RandomState"
    ) -> Iterator[dict[str, Floats]]:
        """Yield `count` joint draws of the quantities for each group."""

    def joint_pdf(self, mu: Floats, sigma: Floats) -> Floats:
        """Return p(μ, σ). The posterior must have exactly one group."""
