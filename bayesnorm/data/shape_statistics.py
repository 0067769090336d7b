"""The statistics by which the model is checked: higher moments, extremes and serial order."""

from dataclasses import fields
from typing import Self

import numpy as np

from bayesnorm.data.moments import Moments, replace_zeros
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Mask, Segments, array_dataclass

# Equal values in adjacent parts differ by the rounding of the parts' means, relative to the scale.
_DIFFERENCE_TOLERANCE = 1e-11


@array_dataclass
class ShapeStatistics(ColumnarRecord):
    """Statistics of each group's deviations d = y − ȳ, where `scale` is that of its `Moments`.

    Attributes
    ----------
    m3, m4
        Σ(d/scale)³ and Σ(d/scale)⁴.
    squared_differences
        Σ((yᵢ − yᵢ₋₁)/scale)².
    max_difference, min_difference
        The largest and the smallest of 0 and the yᵢ − yᵢ₋₁.
    min_step
        The smallest nonzero |yᵢ − yᵢ₋₁|, an upper bound on the resolution of the values.
    first_deviation, last_deviation, min_deviation, max_deviation
        The d of those values.
    min_line, max_line
        The line numbers of `min` and `max`.
    """

    m3: Floats
    m4: Floats
    squared_differences: Floats
    max_difference: Floats
    min_difference: Floats
    min_step: Floats
    first_deviation: Floats
    last_deviation: Floats
    min_deviation: Floats
    max_deviation: Floats
    min: Floats
    max: Floats
    min_line: Floats
    max_line: Floats

    @classmethod
    def create_unknown(cls, group_count: int) -> Self:
        """Return statistics that are all NaN."""
        return cls(*np.full((len(fields(cls)), group_count), np.nan))

    @property
    def is_sorted(self) -> Mask:
        """Whether the values are monotonic, and not constant."""
        return np.asarray((self.max_difference == 0) != (self.min_difference == 0))

    def merge(self, parts: Moments, merged: Moments, segments: Segments) -> Self:
        """Merge each segment of parts. A part whose mean lies δ off adds Σ(d + δ)ᵏ, expanded."""
        shift = (parts.mean - merged.mean[np.repeat(np.arange(len(merged)), segments.lengths)]).high
        divisor = segments.broadcast(replace_zeros(merged.scale))
        ratio, delta = parts.scale / divisor, shift / divisor
        m2 = parts.m2 * ratio**2
        m3 = self.m3 * ratio**2 * ratio
        m4 = self.m4 * (ratio**2) ** 2
        first, last = self.first_deviation + shift, self.last_deviation + shift
        differences = (first - np.roll(last, 1)) / divisor
        differences[np.abs(differences) < _DIFFERENCE_TOLERANCE] = 0
        between = summarize_differences(differences, merged.scale, segments)
        lowest, highest = self.min_deviation + shift, self.max_deviation + shift
        min_index, max_index = find_extremes(lowest, highest, segments)
        return type(self)(
            m3=segments.sum(m3 + delta * (3 * m2 + parts.n * delta**2)),
            m4=segments.sum(m4 + delta * (4 * m3 + delta * (6 * m2 + parts.n * delta**2))),
            squared_differences=between["squared_differences"]
            + segments.sum(self.squared_differences * ratio**2),
            max_difference=np.maximum(between["max_difference"], segments.max(self.max_difference)),
            min_difference=np.minimum(between["min_difference"], segments.min(self.min_difference)),
            min_step=np.minimum(between["min_step"], segments.min(self.min_step)),
            first_deviation=first[segments.starts],
            last_deviation=last[segments.last_indices],
            min_deviation=lowest[min_index],
            max_deviation=highest[max_index],
            min=self.min[min_index],
            max=self.max[max_index],
            min_line=self.min_line[min_index],
            max_line=self.max_line[max_index],
        )


def summarize_differences(
    differences: Floats, scale: Floats, segments: Segments
) -> dict[str, Floats]:
    """Return the four fields on successive `differences`, given in `scale`s and overwritten."""
    differences[segments.starts] = 0
    statistics = {
        "squared_differences": sum_products(differences, differences, segments),
        "max_difference": segments.max(differences) * scale,
        "min_difference": segments.min(differences) * scale,
    }
    # Positive floats are ordered as their bits are. Subtracting 1 from those wraps 0 to the top.
    bits = np.abs(differences, out=differences).view(np.uint64)
    bits -= 1
    min_step = (np.minimum.reduceat(bits, segments.starts) + 1).view(float)
    return statistics | {
        "min_step": np.where(min_step == 0, np.inf, min_step) * replace_zeros(scale)
    }


def find_extremes(lowest: Floats, highest: Floats, segments: Segments) -> tuple[Ints, Ints]:
    """Return the index of each segment's minimum of `lowest`, and of its maximum of `highest`."""
    if len(segments.starts) == 1:
        return lowest.argmin(0, keepdims=True), highest.argmax(0, keepdims=True)
    return (
        segments.find_first(lowest, segments.min(lowest)),
        segments.find_first(highest, segments.max(highest)),
    )


def sum_products(a: Floats, b: Floats, segments: Segments) -> Floats:
    """Return Σab over each segment."""
    return np.einsum("i,i", a, b)[None] if len(segments.starts) == 1 else segments.sum(a * b)
