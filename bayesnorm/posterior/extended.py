"""A model's posterior, extended with groups for which only μ can be given."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Self, cast

import numpy as np

from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Floats, Ints, Mask, Selection, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.point_mass import PointMass, stack_distributions
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior


@array_dataclass
class ExtendedPosterior:
    """The rows marked `is_fallback` take μ from `fallback`, and their other quantities are NaN.

    A fallback with scale 0 is the limit σ → 0, in which μ is a point mass at its location.
    """

    regular: Posterior
    fallback: NormalInvChi2
    is_fallback: Mask

    def __len__(self) -> int:
        return len(self.is_fallback)

    @property
    def order(self) -> Ints:
        """Each row's index in the concatenation of `regular` and `fallback`."""
        return np.argsort(np.argsort(self.is_fallback, kind="stable"))

    def __getitem__(self, rows: Selection) -> Self:
        """Select rows; without any fallback row, the result is the regular posterior."""
        indices, is_fallback = self.order[rows], self.is_fallback[rows]
        regular = self.regular[indices[~is_fallback]]
        if not is_fallback.any():
            return cast(Self, regular)
        fallback = self.fallback[indices[is_fallback] - len(self.regular)]
        return type(self)(regular, fallback, is_fallback)

    @property
    def location(self) -> DoubleFloat:
        parts = [part.location for part in (self.regular, self.fallback) if len(part)]
        return DoubleFloat.concatenate(parts)[self.order]

    @property
    def mu(self) -> Distribution:
        return stack_distributions(
            (rows, PointMass(part.location.high) if is_exact else part.mu)
            for rows, part, is_exact in split_posterior(self)
        )

    @property
    def sigma(self) -> Distribution:
        return self.get_quantities()["sigma"]

    def shift_to_origin(self) -> Self:
        regular = self.regular.shift_to_origin() if len(self.regular) else self.regular
        return replace(self, regular=regular, fallback=self.fallback.shift_to_origin())

    def get_quantities(self) -> Mapping[str, Distribution]:
        regular = self.regular.get_quantities()

        def get_quantity(name: str) -> Distribution:
            if name == "mu":
                return self.mu
            return pad_quantity(lambda _: regular[name], ~self.is_fallback)

        return LazyMapping(regular, get_quantity)

    def generate_draws(
        self, count: int, generator: "np.random.RandomState"
    ) -> Iterator[dict[str, Floats]]:
        regular, fallback = (
            part.generate_draws(count, generator) for part in (self.regular, self.fallback)
        )
        unknown = {name: np.full(count, np.nan) for name in self.regular.get_quantities()}
        for is_fallback in self.is_fallback:
            yield unknown | {"mu": next(fallback)["mu"]} if is_fallback else next(regular)

    def joint_pdf(self, mu: Floats, sigma: Floats) -> Floats:
        return np.full(np.broadcast(mu, sigma).shape, np.nan)


def split_posterior(posterior: Posterior) -> list[tuple[Ints, Posterior, bool]]:
    """Return (row indices, posterior, whether μ is exact) for each non-empty kind of row."""
    if not isinstance(posterior, ExtendedPosterior):
        return [(np.arange(len(posterior)), posterior, False)]
    rows, is_exact = np.flatnonzero(posterior.is_fallback), posterior.fallback.scale == 0
    parts: list[tuple[Ints, Posterior, bool]] = [
        (np.flatnonzero(~posterior.is_fallback), posterior.regular, False),
        (rows[~is_exact], posterior.fallback[~is_exact], False),
        (rows[is_exact], posterior.fallback[is_exact], True),
    ]
    return [part for part in parts if len(part[0])]


def pad_quantity(compute: Callable[[Ints], Distribution], is_known: Mask) -> Distribution:
    """Return compute(rows) in the rows marked `is_known`, and NaN in the others."""
    known, unknown = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    parts: list[tuple[Ints, Distribution]] = [(known, compute(known))] if len(known) else []
    return stack_distributions([*parts, (unknown, PointMass(np.full(len(unknown), np.nan)))])
