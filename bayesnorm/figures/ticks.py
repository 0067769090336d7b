"""Coordinates and tick labels for values of any magnitude and offset.

matplotlib's locators choose the ticks. Its formatters are not used: they round the offset to a
float of ten digits, and depend on the rcParams.
"""

from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from typing import Self

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from bayesnorm.figures.charts.axis import Axis
from bayesnorm.figures.fonts import measure_width
from bayesnorm.figures.style import LABEL_SIZE
from bayesnorm.numerics.arrays import Floats

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CONTEXT = Context(prec=60)  # holds a DoubleFloat, whatever the caller's decimal context is
# Below this (high - low) / |low|, float64 cannot resolve the axis, so an offset is subtracted.
_MIN_RELATIVE_RANGE = Decimal("1e-11")
_MAX_LOG = 708  # exp overflows above 709
# Points further outside the axis would overflow the renderer's coordinates.
_CLIP_DISTANCE_IN_AXIS_LENGTHS = 1e3
_MIN_RATIO_FOR_LOG_TICKS = 6  # of high to low; below it, ticks are evenly spaced
_MAX_STEPS_FROM_ZERO = 10**5  # if |offset| / step reaches this, labels are relative to the offset
_PLAIN_EXPONENTS = range(-3, 6)  # written without a power of ten
_MIN_BIN_COUNT, _MAX_BIN_COUNT = 6, 10
# In inches: the preferred distance between ticks, and the smallest gap between their labels.
_X_SPACING, _Y_SPACING = 0.53, 0.39
_X_GAP, _Y_GAP = 0.1, 0.2


@dataclass(frozen=True)
class Ticks:
    """The ticks of an axis, and its title with the unit and any offset or factor."""

    coordinates: list[float]
    labels: list[str]
    title: str


@dataclass(frozen=True)
class AxisTransform:
    """The map from an axis's positions to matplotlib's data coordinates.

    Attributes
    ----------
    offset
        What is subtracted from values in the data's units. It is 0 unless the range is too narrow
        for floats to resolve; then the axis title states it.
    origin
        The coordinate of the axis's origin.
    """

    axis: Axis
    offset: Decimal
    origin: float

    @classmethod
    def from_axis(cls, axis: Axis) -> Self:
        """Choose the offset that `axis` needs."""
        with localcontext(_CONTEXT):
            origin = Decimal(axis.origin.high[0]) + Decimal(axis.origin.low[0])
            low, high = (origin + Decimal(bound) for bound in sorted(axis.bounds))
            if axis.is_log:
                origin, low, high = (log.min(_MAX_LOG).exp() for log in (origin, low, high))
            needs_offset = high - low < abs(low) * _MIN_RELATIVE_RANGE
            offset = _choose_offset(low, high) if needs_offset else Decimal(0)
            return cls(axis, offset, float(origin - offset))

    @property
    def is_log(self) -> bool:
        """Whether the scale is logarithmic. Over a range that needs an offset it is linear."""
        return self.axis.is_log and not self.offset

    def to_coordinates(self, positions: Floats) -> Floats:
        """Convert positions on the axis to data coordinates."""
        axis, max_distance = self.axis, _CLIP_DISTANCE_IN_AXIS_LENGTHS * abs(self.axis.length)
        positions = np.clip(positions, axis.low - max_distance, axis.low + max_distance)
        if self.is_log:
            return np.exp(np.clip(axis.origin.high + positions, -_MAX_LOG, _MAX_LOG))
        if axis.is_log:
            return self.origin + float(self.offset) * np.expm1(positions)
        return self.origin + positions

    @np.errstate(all="ignore")
    def compute_ticks(
        self, low: float, high: float, length_inches: float, is_horizontal: bool
    ) -> Ticks:
        """Return as many ticks between two coordinates as fit an axis of `length_inches`."""
        if not self.axis.has_ticks:
            return Ticks([], [], self._format_title())
        scale = np.log if self.is_log else np.asarray
        spacing = _X_SPACING if is_horizontal else _Y_SPACING
        max_bin_count = min(max(round(length_inches / spacing), _MIN_BIN_COUNT), _MAX_BIN_COUNT)
        has_decades = self.is_log and high > _MIN_RATIO_FOR_LOG_TICKS * low
        make_ticks = self._make_decade_ticks if has_decades else self._make_linear_ticks
        ticks = make_ticks(low, high, max_bin_count)
        for bin_count in range(max_bin_count - 1, 0, -1):
            step = np.diff(scale(ticks.coordinates)).min(initial=np.inf)
            min_inches = _Y_GAP
            if is_horizontal:
                longest_label = max(ticks.labels, key=len, default="0")
                min_inches = measure_width(longest_label, LABEL_SIZE) + _X_GAP
            if length_inches * step / (scale(high) - scale(low)) > min_inches:
                break
            if len((fewer_ticks := make_ticks(low, high, bin_count)).labels) > 1:
                ticks = fewer_ticks
            elif len(ticks.labels) > 2:  # The next round step would leave only one tick.
                ticks = Ticks(ticks.coordinates[::2], ticks.labels[::2], ticks.title)
        return ticks

    def _make_linear_ticks(self, low: float, high: float, bin_count: int) -> Ticks:
        is_standalone, title_suffixes = self.axis.has_standalone_labels, []
        with localcontext(_CONTEXT):
            start, end = self.offset + Decimal(low), self.offset + Decimal(high)
            offset = _choose_offset(start, end)
            locator = MaxNLocator(bin_count, steps=[1, 2, 5, 10])
            # MaxNLocator treats a range near the float minimum as empty, so it is rescaled.
            power_of_ten = Decimal(1).scaleb((end - start).adjusted())
            grid = locator.tick_values(
                float((start - offset) / power_of_ten), float((end - offset) / power_of_ten)
            )
            step = power_of_ten * Decimal(f"{grid[1] - grid[0]:.0e}")
            values = [offset + step * round(tick / float(step / power_of_ten)) for tick in grid]
            values = [value for value in values if start <= value <= end]
            coordinates = [float(value - self.offset) for value in values]
            if abs(offset) >= _MAX_STEPS_FROM_ZERO * step and not is_standalone:
                values = [value - offset for value in values]
                notation = "f" if -4 < offset.adjusted() < 20 else "e"
                title_suffixes.append(f"offset from {offset.normalize():{notation}}")
            exponent = max(map(abs, values), default=step).adjusted()
            # A power of ten would not shorten standalone labels with `step` < 1000.
            if exponent in _PLAIN_EXPONENTS or (is_standalone and exponent > 0 and step < 1000):
                exponent = 0
            decimals = max(exponent - step.adjusted(), 0)
            labels = [f"{value.scaleb(-exponent):z.{decimals}f}" for value in values]
        labels = [label.replace("-", "−") for label in labels]
        factor = f"×{_format_power(exponent)}" if exponent else ""
        if not is_standalone:
            return Ticks(coordinates, labels, self._format_title(*title_suffixes, factor))
        labels = [label + factor if label.strip("0.") else "0" for label in labels]
        return Ticks(coordinates, labels, self._format_title())

    def _make_decade_ticks(self, low: float, high: float, bin_count: int) -> Ticks:
        max_count = round(0.7 * bin_count) + 1  # they are unevenly spaced, so fewer fit
        for multiples in ((1, 2, 5), (1, 3), (1,)):
            grid = LogLocator(subs=multiples, numticks=max_count + 1).tick_values(low, high)
            values = [Decimal(f"{tick:.0e}") for tick in grid if low <= tick <= high]
            if 1 < len(values) <= max_count:
                break
        labels = list(map(_format_decade_tick, values))
        return Ticks(list(map(float, values)), labels, self._format_title())

    def _format_title(self, *title_suffixes: str) -> str:
        title, suffix = self.axis.title, ", ".join(filter(None, [self.axis.unit, *title_suffixes]))
        return f"{title} ({suffix})" if title and suffix else title


def _choose_offset(low: Decimal, high: Decimal) -> Decimal:
    """Return a round number near the range, from which its ticks differ by few digits."""
    power_of_ten = Decimal(1).scaleb((high - low).adjusted() + 1)
    return ((low + high) / 2 / power_of_ten).to_integral_value() * power_of_ten


def _format_decade_tick(value: Decimal) -> str:
    if Decimal("1e-4") <= value < 10**6:
        return f"{value:f}"
    digit, power = value.as_tuple().digits[0], _format_power(value.adjusted())
    return power if digit == 1 else f"{digit}×{power}"


def _format_power(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)
