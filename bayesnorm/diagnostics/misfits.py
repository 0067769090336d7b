"""Tests for departures from independent normal values, from each group's sample statistics.

A departure must be both statistically significant and large enough to affect the results. Together
the tests flag about 2% of truly normal data sets.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.diagnostics.outliers import OUTLIER_LEVEL, compute_outlier_p_value
from bayesnorm.diagnostics.replicates import (
    compute_autocorrelation_score,
    compute_kurtosis_score,
    compute_skewness_score,
)
from bayesnorm.numerics.arrays import Floats, Mask

_CRITICAL_SCORE = 2.81  # two-sided p = 0.005
_DRIFT_CRITICAL_SCORE = 1.645  # one-sided p = 0.05

# The smallest samples for which each normal score is accurate.
_MIN_SKEWNESS_COUNT = 8
_MIN_KURTOSIS_COUNT = 20
_MIN_AUTOCORRELATION_COUNT = 4

# The smallest effect sizes that are reported. In a large sample, any departure is significant.
_MIN_SKEWNESS = 0.3
_MIN_KURTOSIS = 0.7
_MIN_AUTOCORRELATION = 0.1
_MIN_ROUNDING_INFLATION = 1.05  # the factor by which rounding inflates σ
# An outlier is reported if it contributes this proportion of the variance, or lies this many
# standard deviations from the mean.
_MIN_OUTLIER_VARIANCE_PROPORTION = 0.002
_EXTREME_OUTLIER_Z = 10

# With an sd below this many rounding steps, the shape statistics describe the rounding.
_MIN_SD_IN_STEPS = 0.7
# How far the range, in steps, may be from an integer, to allow for floating-point error.
_LATTICE_TOLERANCE = 1e-3
# The significance level at which the sd must be smaller than the step.
_ROUNDING_LEVEL = 0.05


def has_outlier(statistics: SampleStatistics, sd_factor: Floats | float = 1) -> Mask:
    """Test each group's most extreme value. `sd_factor` multiplies the sd of the other values."""
    shape, scale = statistics.shape_statistics, statistics.moments.scale
    distance = np.maximum(shape.max_deviation, -shape.min_deviation)
    p_value = compute_outlier_p_value(
        distance / scale,
        sum_squares=statistics.moments.m2,
        n=statistics.n,
        step=shape.min_step / scale,
        sd_factor=sd_factor,
    )
    z = distance / statistics.sd
    is_large = (z**2 > _MIN_OUTLIER_VARIANCE_PROPORTION * statistics.n) | (z > _EXTREME_OUTLIER_Z)
    return np.asarray((p_value < OUTLIER_LEVEL) & is_large & (statistics.sd > 0))


def is_skewed(statistics: SampleStatistics) -> Mask:
    """Test each group's skewness."""
    skewness = statistics.skewness
    is_large = (np.abs(skewness) > _MIN_SKEWNESS) & (statistics.n >= _MIN_SKEWNESS_COUNT)
    return _test_shape(statistics, is_large, partial(compute_skewness_score, skewness))


def has_non_normal_tails(statistics: SampleStatistics) -> Mask:
    """Test each group's excess kurtosis."""
    kurtosis = statistics.kurtosis
    is_large = (np.abs(kurtosis) > _MIN_KURTOSIS) & (statistics.n >= _MIN_KURTOSIS_COUNT)
    return _test_shape(statistics, is_large, partial(compute_kurtosis_score, kurtosis))


def _test_shape(
    statistics: SampleStatistics, is_large: Mask, compute_score: Callable[[Floats], Floats]
) -> Mask:
    """Return where a statistic that `is_large` is significant, given its score for a size n."""
    if not is_large.any():
        return is_large
    is_resolved = statistics.sd > _MIN_SD_IN_STEPS * statistics.shape_statistics.min_step
    return is_large & is_resolved & (np.abs(compute_score(statistics.n)) > _CRITICAL_SCORE)


def is_lognormal(statistics: SampleStatistics, logs: SampleStatistics) -> Mask:
    """Return whether each group's logarithms pass the outlier, skewness and kurtosis tests.

    `logs` may cover only the leading values, so the outlier test uses the extremes of `statistics`.
    """
    shape = statistics.shape_statistics
    extrapolated = SampleStatistics(
        replace(logs.moments, n=statistics.n, m2=logs.moments.m2 * (statistics.n / logs.n)),
        replace(
            logs.shape_statistics,
            min_deviation=np.log(shape.min) - logs.mean.high,
            max_deviation=np.log(shape.max) - logs.mean.high,
        ),
    )
    has_misfit = has_outlier(extrapolated) | is_skewed(logs) | has_non_normal_tails(logs)
    return (logs.sd > 0) & (shape.min > 0) & ~has_misfit


def is_autocorrelated(statistics: SampleStatistics) -> Mask:
    """Test each group's lag-1 autocorrelation, two-sided."""
    is_significant = np.abs(_score_autocorrelation(statistics)) > _CRITICAL_SCORE
    return is_significant & (np.abs(statistics.autocorrelation) > _MIN_AUTOCORRELATION)


def has_drift(statistics: SampleStatistics) -> Mask:
    """Test for positive lag-1 autocorrelation at p < 0.05, in groups that are not sorted."""
    is_significant = _score_autocorrelation(statistics) > _DRIFT_CRITICAL_SCORE
    return is_significant & ~statistics.shape_statistics.is_sorted


def _score_autocorrelation(statistics: SampleStatistics) -> Floats:
    """Return the normal score, or 0 for a group that is constant or too small to test."""
    score = compute_autocorrelation_score(statistics.autocorrelation, statistics.n)
    return np.where((statistics.n >= _MIN_AUTOCORRELATION_COUNT) & (statistics.sd > 0), score, 0)


def find_coarse_step(statistics: SampleStatistics, log: bool) -> Floats:
    """Return each group's rounding step in data units if it distorts σ, and otherwise NaN.

    Rounding adds step²/12 to the variance (Sheppard). The smallest gap between successive values
    counts as the step only if the range is an integer multiple of it, and there are more values
    than lattice points.
    """
    shape, n, sd = statistics.shape_statistics, statistics.n, statistics.sd
    step, value_range = shape.min_step, shape.max_deviation - shape.min_deviation
    if log:  # The smallest gap between logs is just below the maximum.
        maximum = np.exp(shape.max)
        step = -maximum * np.expm1(-step)
        value_range = -maximum * np.expm1(-value_range)
        sd = sd * maximum
    step_count = np.rint(value_range / step)
    is_lattice = (np.abs(value_range / step - step_count) < _LATTICE_TOLERANCE) & (
        n > step_count + 1
    )
    inflates_sigma = (step / sd) ** 2 / 12 > 1 - _MIN_ROUNDING_INFLATION**-2
    # A few values may lie close together by chance, however fine the step is.
    is_significant = special.chdtr(n - 1, (n - 1) * (sd / step) ** 2) < _ROUNDING_LEVEL
    return np.where(is_lattice & inflates_sigma & is_significant & (sd > 0), step, np.nan)
