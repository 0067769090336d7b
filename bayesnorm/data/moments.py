"""The sufficient statistics of the normal model. They merge exactly."""

from functools import cached_property
from typing import Self

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Segments, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat

MAX_SAMPLE_SIZE = 10**15

# Double floats have about 32 digits, so a smaller sd relative to the mean is rounding error.
_MIN_RELATIVE_SD = 1e-27


@array_dataclass
class Moments(ColumnarRecord):
    """Each group's count n, mean ȳ and m2 = Σ((y − ȳ)/scale)².

    `scale` is near the spread, so that sums of powers neither overflow nor underflow.
    """

    n: Floats
    mean: DoubleFloat
    scale: Floats
    m2: Floats

    @classmethod
    def from_summaries(cls, n: Floats, mean: DoubleFloat, sd: Floats) -> Self:
        """Build the moments from a count, a mean and an sd with divisor n − 1."""
        return cls(n, mean, np.where(n > 1, sd, 0.0), np.maximum(n - 1, 0))

    @cached_property
    def sd(self) -> Floats:
        """The sample standard deviation, with divisor n − 1."""
        sd = np.where(self.n > 1, self.scale * np.sqrt(self.m2 / (self.n - 1)), np.nan)
        return np.where(sd < _MIN_RELATIVE_SD * np.abs(self.mean.high), 0.0, sd)

    def merge(self, segments: Segments) -> Self:
        """Merge each segment of non-empty parts. A part whose mean lies δ off adds Σd² + nδ²."""
        n = segments.sum(self.n)
        weights = self.n / segments.broadcast(n)
        origin = choose_origin(self.mean.high, segments.sum(weights * self.mean.high), segments)
        shift = (self.mean - segments.broadcast(origin)).high
        offset = np.clip(segments.sum(weights * shift), segments.min(shift), segments.max(shift))
        shift = shift - segments.broadcast(offset)
        scale = round_to_power_of_two(segments.max(np.maximum(self.scale, np.abs(shift))))
        divisor = segments.broadcast(replace_zeros(scale))
        m2 = segments.sum(self.m2 * (self.scale / divisor) ** 2 + self.n * (shift / divisor) ** 2)
        return type(self)(n, DoubleFloat.from_sum(origin, offset), scale, m2)

    def compute_within_share(self, segments: Segments) -> Floats:
        """Return SS_within/SS_total of the one-way ANOVA of each segment of parts."""
        merged = self.merge(segments)
        within = segments.sum(self.m2 * (self.scale / segments.broadcast(merged.scale)) ** 2)
        return within / merged.m2


def choose_origin(values: Floats, approximate_mean: Floats, segments: Segments) -> Floats:
    """Return `approximate_mean` or, where its sum overflowed, the segment's first value."""
    return np.where(np.isfinite(approximate_mean), approximate_mean, values[segments.starts])


def round_to_power_of_two(magnitude: Floats) -> Floats:
    """Round `magnitude` down to a power of two, which divides without rounding error."""
    return np.where(magnitude > 0, np.ldexp(0.5, np.frexp(magnitude)[1]), 0.0)


def replace_zeros(scale: Floats) -> Floats:
    """Return `scale` with 1 in place of 0, for use as a divisor."""
    return np.where(scale > 0, scale, 1.0)
