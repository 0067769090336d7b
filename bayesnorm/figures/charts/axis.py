"""An axis, and the choice of its range."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np

from bayesnorm.numerics.arrays import Floats, Mask, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat

Span = tuple[float, float]

CURVE_POINT_COUNT = 201
MAX_POSITION = 1e300  # stands for infinity, and leaves room for padding


@array_dataclass
class Axis:
    """An axis on which a position is a distance from `origin`, on the scale of the model.

    Positions keep their precision beside a large offset.

    Attributes
    ----------
    is_log
        Whether positions and `origin` are logarithms. Tick labels are in the data's units.
    has_standalone_labels
        Whether each tick label is the full value, with no offset or factor in the title.
    row_labels
        The labels of the positions 0, 1, 2, ..., which replace numeric ticks.
    """

    title: str = ""
    unit: str = ""
    is_log: bool = False
    low: float = 0.0
    high: float = 1.0
    origin: DoubleFloat = field(default_factory=lambda: DoubleFloat.from_value(0))
    has_ticks: bool = True
    has_standalone_labels: bool = False
    row_labels: tuple[str, ...] = ()

    @property
    def unlabeled(self) -> Self:
        """The same range without text, for a panel that shares the axis of its neighbor."""
        return replace(self, title="", unit="", has_ticks=False, row_labels=())

    @property
    def bounds(self) -> Floats:
        return np.array([self.low, self.high])

    @property
    def length(self) -> float:
        return self.high - self.low

    def replace_range(self, span: Span, origin: DoubleFloat | None = None) -> Self:
        """Return a copy that covers `span`, measured from `origin` if that is given."""
        origin = self.origin if origin is None else origin
        return replace(self, low=float(span[0]), high=float(span[1]), origin=origin)

    def apply_user_range(self, limits: Span | None) -> Self:
        """Return a copy that covers `limits`, which are values on the scale of the model."""
        if limits is None:
            return self
        low, high = self.to_position(np.array(limits))
        return self.replace_range((low, high) if low < high else pad_span([low]))

    def to_position(self, value: DoubleFloat | Floats) -> Floats:
        """Convert values on the scale of the model to positions."""
        return (DoubleFloat.from_value(value) - self.origin).high

    def to_fraction(self, positions: Floats | float) -> Floats:
        """Convert positions to fractions of the range: 0 at `low` and 1 at `high`."""
        return np.asarray((positions - self.low) / self.length)

    def contains_positions(self, positions: Floats) -> Mask:
        """Return which positions lie within the range."""
        return (positions >= self.low) & (positions <= self.high)

    def make_grid(self, *dense_spans: Span) -> Floats:
        """Return positions across the range, with as many again within each of `dense_spans`."""
        spans = [(self.low, self.high), *dense_spans]
        grid = np.concatenate([np.linspace(*span, CURVE_POINT_COUNT) for span in spans])
        return np.unique(grid[self.contains_positions(grid)])


def merge_axes(axes: Sequence[Axis]) -> Axis:
    """Return the first axis, extended to cover the ranges of all."""
    bounds = np.array([axis.bounds + axes[0].to_position(axis.origin) for axis in axes])
    return axes[0].replace_range((bounds.min(), bounds.max()))


def pad_span(positions: Sequence[float] | Floats, fraction: float = 0.05) -> Span:
    """Return the range of `positions` plus `fraction` of it on each side. It is never empty."""
    low, high = np.min(positions), np.max(positions)
    margin = fraction * (high - low) or abs(low) * 1e-3 or 1.0
    return float(low - margin), float(high + margin)


def extend_span(span: Span, positions: Iterable[float], max_lengths: float) -> Span:
    """Extend `span` to those `positions` that lie within `max_lengths` times its length of it."""
    low, high = span
    max_distance = max_lengths * (high - low) or math.inf
    included = [*span, *(x for x in positions if low - max_distance < x < high + max_distance)]
    return min(included), max(included)


def make_density_axis(peak: float, title: str = "", bottom: float = 0, top: float = 1.08) -> Axis:
    """Return an axis without ticks, from `bottom` to `top` times the density `peak`."""
    peak = float(peak) if 0 < peak < math.inf else 1.0
    return Axis(title, has_ticks=False, low=bottom * peak, high=top * peak)
