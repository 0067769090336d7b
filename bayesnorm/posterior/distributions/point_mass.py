"""A quantity that is known exactly, and quantities whose rows have different distributions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self, cast

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Selection, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.links import Link
from bayesnorm.posterior.distributions.transformed import LocationScale, Transformed
from bayesnorm.posterior.protocol import Distribution, Estimates


@array_dataclass
class PointMass(ColumnarRecord):
    """All the probability is at `value`. NaN marks a quantity that cannot be computed."""

    value: Floats

    def _propagate_nan(self, result: Floats) -> Floats:
        return np.where(np.isnan(self.value), np.nan, result)

    def pdf(self, x: DoubleFloat | Floats) -> Floats:
        return self._propagate_nan(
            np.where(self.value == DoubleFloat.from_value(x).high, np.inf, 0.0)
        )

    def compute_tails(self, x: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        """P(X <= x) and P(X > x)."""
        below = self._propagate_nan((self.value <= DoubleFloat.from_value(x).high).astype(float))
        return below, 1 - below

    def compute_quantile(self, p: Floats | float) -> Floats:
        return np.asarray(self.value + np.zeros_like(p))

    def compute_estimates(self, level: float) -> Estimates:
        return Estimates(self.value, self._propagate_nan(np.zeros(len(self))), *[self.value] * 6)


@array_dataclass
class StackedDistribution:
    """A `Distribution` made of parts. Each part has the indices of the rows that it supplies."""

    parts: Sequence[tuple[Ints, Distribution]]

    def __len__(self) -> int:
        return sum(len(rows) for rows, _ in self.parts)

    def __getitem__(self, rows: Selection) -> Self:
        selected = np.arange(len(self))[rows]
        parts = []
        for part_rows, quantity in self.parts:
            if len(new_rows := np.flatnonzero(np.isin(selected, part_rows))):
                parts.append((new_rows, quantity[np.searchsorted(part_rows, selected[new_rows])]))
        return type(self)(parts)

    def _evaluate_parts(
        self, method: Callable[[Distribution, DoubleFloat], Floats], x: DoubleFloat | Floats | float
    ) -> Floats:
        x = DoubleFloat.from_value(x)
        high, low, _ = np.broadcast_arrays(x.high, x.low, np.empty(len(self)))
        return self.merge_results(
            method(quantity, DoubleFloat(high[..., rows], low[..., rows]))
            for rows, quantity in self.parts
        )

    @property
    def _order(self) -> Ints:
        """Each row's index in the concatenation of the parts."""
        return np.argsort(np.concatenate([rows for rows, _ in self.parts]))

    def merge_results(self, results: Iterable[Floats]) -> Floats:
        return np.concatenate(list(results), axis=-1)[..., self._order]

    def pdf(self, x: DoubleFloat | Floats) -> Floats:
        return self._evaluate_parts(lambda quantity, x: quantity.pdf(x), x)

    def compute_tails(self, x: DoubleFloat | Floats | float) -> tuple[Floats, Floats]:
        below, above = self._evaluate_parts(
            lambda quantity, x: np.stack(quantity.compute_tails(x)), x
        )
        return below, above

    def compute_quantile(self, p: Floats | float) -> Floats:
        return self._evaluate_parts(lambda quantity, p: quantity.compute_quantile(p.high), p)

    def compute_estimates(self, level: float) -> Estimates:
        return Estimates.concatenate([part.compute_estimates(level) for _, part in self.parts])[
            self._order
        ]


def stack_distributions(parts: Iterable[tuple[Ints, Distribution]]) -> Distribution:
    """Combine (rows, quantity) parts, whose ascending row indices together cover all rows."""
    parts = [part for part in parts if len(part[0])]
    return parts[0][1] if len(parts) == 1 else StackedDistribution(parts)


def get_exact_values(quantity: Distribution) -> Floats:
    """Return the value of each row that is a point mass, and NaN for the other rows."""
    if isinstance(quantity, StackedDistribution):
        return quantity.merge_results(get_exact_values(part) for _, part in quantity.parts)
    return quantity.value if isinstance(quantity, PointMass) else np.full(len(quantity), np.nan)


def exponentiate_quantity(quantity: Distribution) -> Distribution:
    """Return the distribution of exp(X), which has no finite moments because X is heavy-tailed.

    A point mass is rounded to 14 digits, which removes the rounding error of exp(log y).
    """
    if isinstance(quantity, StackedDistribution):
        return StackedDistribution(
            [(rows, exponentiate_quantity(part)) for rows, part in quantity.parts]
        )
    if isinstance(quantity, PointMass):
        return PointMass(np.array([float(f"{value:.14g}") for value in np.exp(quantity.value)]))
    return Transformed.from_base(cast(LocationScale, quantity), Link.EXP)
