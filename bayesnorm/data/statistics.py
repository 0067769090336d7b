"""Each group's moments and shape statistics."""

from typing import Self

import numpy as np

from bayesnorm.data.moments import Moments, choose_origin, replace_zeros, round_to_power_of_two
from bayesnorm.data.shape_statistics import (
    ShapeStatistics,
    find_extremes,
    sum_products,
    summarize_differences,
)
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Mask, Segments, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat


@array_dataclass
class SampleStatistics(ColumnarRecord):
    """The statistics of each group, block, shard or file. They merge. Below, d = y − ȳ."""

    moments: Moments
    shape_statistics: ShapeStatistics

    @classmethod
    def from_values(
        cls, values: Floats, residuals: Floats | None, lines: Ints | int, segments: Segments
    ) -> Self:
        """Summarize each segment of y = value + residual, in two passes about an estimated mean.

        `lines` has each value's line number, or only the first of consecutive ones.
        """
        n = segments.lengths.astype(float)
        origin = choose_origin(values, segments.sum(values) / n, segments)
        d, squares = np.empty((2, len(values)))
        np.subtract(values, segments.broadcast(origin), out=d)
        if residuals is not None:
            d += residuals
        extremes = np.array(find_extremes(d, d, segments))
        lowest, highest = d[extremes]
        offset = np.minimum(np.maximum(segments.sum(d) / n, lowest), highest)
        d -= segments.broadcast(offset)
        first, last = d[segments.starts], d[segments.last_indices]
        scale = round_to_power_of_two(highest - lowest)
        d /= segments.broadcast(replace_zeros(scale))
        np.multiply(d, d, out=squares)
        moments = Moments(n, DoubleFloat.from_sum(origin, offset), scale, segments.sum(squares))
        m3, m4 = sum_products(squares, d, segments), sum_products(squares, squares, segments)
        differences = squares  # The buffer is reused.
        np.subtract(d[1:], d[:-1], out=differences[1:])
        minimum, maximum = values[extremes] + (0 if residuals is None else residuals[extremes])
        min_line, max_line = 1.0 * (extremes + lines if isinstance(lines, int) else lines[extremes])
        shape_statistics = ShapeStatistics(
            m3=m3,
            m4=m4,
            **summarize_differences(differences, scale, segments),
            first_deviation=first,
            last_deviation=last,
            min_deviation=lowest - offset,
            max_deviation=highest - offset,
            min=minimum,
            max=maximum,
            min_line=min_line,
            max_line=max_line,
        )
        return cls(moments, shape_statistics)

    @classmethod
    def from_summaries(cls, n: Floats, mean: DoubleFloat, sd: Floats) -> Self:
        """Build the statistics of values known only by their count, mean and sd (divisor n − 1)."""
        return cls(Moments.from_summaries(n, mean, sd), ShapeStatistics.create_unknown(len(n)))

    @classmethod
    def create_empty(cls, group_count: int) -> Self:
        """Return the statistics of groups without values."""
        unknown = np.full(group_count, np.nan)
        return cls.from_summaries(np.zeros(group_count), DoubleFloat.from_value(unknown), unknown)

    def scatter(self, is_present: Mask) -> Self:
        """Return these rows at the indices where `is_present` holds, and empty ones elsewhere."""
        if is_present.all():
            return self
        padded = self.concatenate([self, self.create_empty(1)])
        return padded[np.where(is_present, np.cumsum(is_present) - 1, len(self))]

    def merge(self, segments: Segments) -> Self:
        """Merge each segment of consecutive, non-empty rows into one row."""
        merged = self.moments.merge(segments)
        return type(self)(merged, self.shape_statistics.merge(self.moments, merged, segments))

    @property
    def n(self) -> Floats:
        return self.moments.n

    @property
    def mean(self) -> DoubleFloat:
        return self.moments.mean

    @property
    def sd(self) -> Floats:
        return self.moments.sd

    @property
    def skewness(self) -> Floats:
        """√n Σd³/(Σd²)^(3/2)."""
        return np.sqrt(self.n) * self.shape_statistics.m3 / self.moments.m2**1.5

    @property
    def kurtosis(self) -> Floats:
        """The excess kurtosis, n Σd⁴/(Σd²)² − 3."""
        return self.n * self.shape_statistics.m4 / self.moments.m2**2 - 3

    @property
    def autocorrelation(self) -> Floats:
        """Σdᵢdᵢ₋₁/Σd², from Σ(dᵢ − dᵢ₋₁)² = 2Σd² − d₁² − dₙ² − 2Σdᵢdᵢ₋₁."""
        shape, scale = self.shape_statistics, self.moments.scale
        ends = (shape.first_deviation / scale) ** 2 + (shape.last_deviation / scale) ** 2
        return 1 - (shape.squared_differences + ends) / (2 * self.moments.m2)
