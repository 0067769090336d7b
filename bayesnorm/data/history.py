"""The statistics by which data that a prior already holds are recognised."""

from typing import Self

import numpy as np

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Mask, Texts, array_dataclass

# Relative to the sd. It is far above the rounding error, and far below a sampling error.
_MATCH_TOLERANCE = 1e-8


@array_dataclass
class SeriesStatistics(ColumnarRecord):
    """n, ȳ, s and Σ(yᵢ − ȳ)(yᵢ₋₁ − ȳ) of each series. What is not known is NaN."""

    n: Floats
    mean: Floats
    sd: Floats
    lag_one_sum: Floats

    @classmethod
    def from_statistics(cls, statistics: SampleStatistics) -> Self:
        lag_one_sum = statistics.autocorrelation * statistics.sd**2 * (statistics.n - 1)
        return cls(statistics.n, statistics.mean.high, statistics.sd, lag_one_sum)

    def is_equal_to(self, other: Self) -> Mask:
        """Compare series of equal n, row by row. A statistic that one side lacks is not tested."""
        tolerance = _MATCH_TOLERANCE * np.nan_to_num(self.sd) + 4 * np.spacing(np.abs(self.mean))
        differs = np.abs(self.mean - other.mean) > tolerance
        differs |= np.abs(self.sd - other.sd) > tolerance
        differs |= np.abs(self.lag_one_sum - other.lag_one_sum) > tolerance * self.sd * self.n
        return np.asarray(~differs)


@array_dataclass
class Prefixes(ColumnarRecord):
    """The statistics of the first n values of each group, for some n."""

    group: Ints
    statistics: SeriesStatistics


@array_dataclass
class BatchHistory(ColumnarRecord):
    """The data of a chain of runs: a row for each run and each group that had values in it."""

    batch: Ints  # the run's number, from 1
    label: Texts
    statistics: SeriesStatistics

    @classmethod
    def from_statistics(cls, batch: int, labels: Texts, statistics: SampleStatistics) -> Self:
        history = cls(
            np.full(len(statistics), batch), labels, SeriesStatistics.from_statistics(statistics)
        )
        return history[statistics.n > 0]
