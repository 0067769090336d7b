"""Outlier tests for normal samples: Grubbs's test and Rosner's generalized ESD test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesnorm.data.sketch import EXTREME_ROW_COUNT, Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Ints

# The significance level: this test's part of the 2% false-alarm rate of all the warnings.
OUTLIER_LEVEL = 0.006
# At most one value in this many is tested. More would be a second population, not outliers.
_VALUES_PER_CANDIDATE = 5
# Below this proportion of its initial value, the remaining sum of squares is rounding error.
_MIN_REMAINING_PROPORTION = 1e-12


@dataclass(frozen=True)
class Outlier:
    """A value in data units, with its line in the input and the p-value of its test."""

    line: int
    value: float
    p_value: float


def compute_outlier_p_value(
    distance: Floats, sum_squares: Floats, n: Floats, step: Floats, sd_factor: Floats | float = 1
) -> Floats:
    """Compute Grubbs's bound on the probability that any of `n` normal values is this extreme.

    Standardized by the other values, the candidate is t(n − 2).

    Parameters
    ----------
    distance
        The candidate's distance from the mean of all `n` values.
    sum_squares
        Σ(y − ȳ)² over all `n` values.
    step
        The rounding step. To be conservative, step/2 is subtracted from the distance, and step²/12
        is added to the variance.
    sd_factor
        Multiplies the sd of the other values.
    """
    step = np.where(np.isfinite(step), step, 0.0)
    distance_from_others = distance * n / (n - 1)
    variance = np.maximum(sum_squares - distance * distance_from_others, 0) / (n - 2) + step**2 / 12
    t = (distance_from_others - step / 2) / np.sqrt(variance * n / (n - 1))
    return np.asarray(np.minimum(2 * n * special.stdtr(n - 2, -t / sd_factor), 1))


def find_outliers(
    statistics: SampleStatistics, sketch: Sketch, group_indices: Ints
) -> list[list[Outlier]]:
    """Return each group's outliers, most extreme first. `group_indices` refer to `sketch`.

    The most extreme value is repeatedly tested and removed. All values up to the last significant
    one are outliers, so that they cannot mask each other (Rosner's generalized ESD test).
    """
    iterations = list(_test_candidates(statistics, sketch, group_indices))
    outlier_counts = np.zeros(len(statistics), dtype=int)
    for iteration, (groups, _, p_values) in enumerate(iterations):
        outlier_counts[groups[p_values < OUTLIER_LEVEL]] = iteration + 1
    outliers: list[list[Outlier]] = [[] for _ in outlier_counts]
    for iteration, (groups, rows, p_values) in enumerate(iterations):
        for index in np.flatnonzero(outlier_counts[groups] > iteration):
            row = rows[index]
            outlier = Outlier(
                int(sketch.line[row]), float(sketch.reading[row]), float(p_values[index])
            )
            outliers[groups[index]].append(outlier)
    return outliers


def _test_candidates(
    statistics: SampleStatistics, sketch: Sketch, group_indices: Ints
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield, for each iteration, the active groups, their candidates' rows and the p-values."""
    scale, initial_sum_squares = statistics.moments.scale, statistics.moments.m2
    min_rows = np.searchsorted(sketch.group, group_indices)
    max_rows = np.searchsorted(sketch.group, group_indices, side="right") - 1
    n = statistics.n.copy()
    sum_squares = initial_sum_squares.copy()
    mean_shift = np.zeros(len(n))
    min_n = n - np.clip(n // _VALUES_PER_CANDIDATE, 1, EXTREME_ROW_COUNT)
    active = np.flatnonzero((n >= 3) & (statistics.sd > 0))
    while len(active):
        min_deviation, max_deviation = (
            (sketch.value[rows[active]] - statistics.mean[active]).high / scale[active]
            - mean_shift[active]
            for rows in (min_rows, max_rows)
        )
        is_minimum = -min_deviation > max_deviation
        deviation = np.where(is_minimum, min_deviation, max_deviation)
        step = statistics.shape_statistics.min_step[active] / scale[active]
        p_values = compute_outlier_p_value(np.abs(deviation), sum_squares[active], n[active], step)
        yield active, np.where(is_minimum, min_rows[active], max_rows[active]), p_values
        min_rows[active[is_minimum]] += 1
        max_rows[active[~is_minimum]] -= 1
        sum_squares[active] -= deviation**2 * n[active] / (n[active] - 1)
        mean_shift[active] -= deviation / (n[active] - 1)
        n[active] -= 1
        has_precision = sum_squares >= _MIN_REMAINING_PROPORTION * initial_sum_squares
        active = active[((n > min_n) & has_precision)[active]]
