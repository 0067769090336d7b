"""The classical capability estimates, which a customer can recompute from the values."""

import numpy as np
from scipy import special

from bayesnorm.analysis.bounds import SpecLimits
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.data.dataset import Batches, Observations
from bayesnorm.data.sketch import EXTREME_ROW_COUNT, Sketch
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, array_dataclass, map_distinct

# The trapezoid rule on these nodes gives d₂ to 9 digits, for up to 10¹² values.
_RANGE_NODES = np.linspace(-12, 12, 601)


@array_dataclass
class SampleCapability(ColumnarRecord):
    """Each group's indices, on the model's scale, and its observed count; NaN where unknown.

    pp and ppk use the sample mean and sd. cp and cpk use the mean of range/d₂ over the batches.
    """

    pp: Floats
    ppk: Floats
    cp: Floats
    cpk: Floats
    out_of_spec_count: Floats


def compute_sample_capability(fitted: FittedGroups, spec: SpecLimits) -> SampleCapability:
    """Return the estimates. A group with censored values has no sample mean, and so no indices."""
    groups, data = fitted.groups, fitted.data
    mean = groups.statistics.mean.where(groups.statistics.n == groups.size, np.nan)
    below = (mean - spec.lsl.to_model_scale(fitted.log)).high
    above = (spec.usl.to_model_scale(fitted.log) - mean).high
    within_sd = np.full(len(fitted), np.nan)
    if data.batches is not None:
        within_sd = _estimate_within_sd(data.batches, len(data.groups))[fitted.group_indices]

    def compute_indices(sd: Floats) -> tuple[Floats, Floats]:
        half_spread = 3 * np.where(sd > 0, sd, np.nan)
        return (below + above) / (2 * half_spread), np.fmin(below, above) / half_spread

    return SampleCapability(
        *compute_indices(groups.statistics.sd),
        *compute_indices(within_sd),
        _count_out_of_spec(fitted, spec),
    )


def compute_expected_range(n: Floats) -> Floats:
    """Return d₂ = ∫ 1 − Φ(x)ⁿ − Φ(−x)ⁿ dx, the expected range of n standard normal values."""
    below = np.exp(n[:, None] * special.log_ndtr(_RANGE_NODES))
    return np.asarray(np.trapezoid(1 - below - below[:, ::-1], _RANGE_NODES))


def _estimate_within_sd(batches: Batches, group_count: int) -> Floats:
    batches = batches[batches.statistics.n > 1]
    if not len(batches):
        return np.full(group_count, np.nan)
    shape = batches.statistics.shape_statistics
    expected_range = map_distinct(compute_expected_range, batches.statistics.n)
    sds = (shape.max_deviation - shape.min_deviation) / expected_range
    total = np.bincount(batches.group, sds, group_count)
    return total / np.bincount(batches.group, minlength=group_count)


def _count_out_of_spec(fitted: FittedGroups, spec: SpecLimits) -> Floats:
    """Count the values beyond a limit, or return NaN where what was kept does not determine it."""
    data, counts = fitted.data, fitted.groups.out_of_spec
    lsl, usl = np.full((2, len(data.groups)), np.nan)
    lsl[fitted.group_indices] = spec.lsl.high
    usl[fitted.group_indices] = spec.usl.high
    # The scan has no count for pairs, or for limits that are given to an existing fit.
    if np.isnan(counts).all() and data.sketch is not None:
        counts = _count_sketch_rows(data.sketch, data.groups.statistics.n, lsl, usl)
        counts = counts[fitted.group_indices]
    if data.observations is None:
        return counts
    return counts + _count_censored(data.observations, lsl, usl)[fitted.group_indices]


def _count_sketch_rows(sketch: Sketch, n: Floats, lsl: Floats, usl: Floats) -> Floats:
    """A sketch has all of a small group's values, and only the extremes of a large one's."""
    below = np.bincount(sketch.group, sketch.reading < lsl[sketch.group], len(n))
    above = np.bincount(sketch.group, sketch.reading > usl[sketch.group], len(n))
    row_count = np.bincount(sketch.group, minlength=len(n))
    is_within_extremes = (row_count > 0) & (np.maximum(below, above) < EXTREME_ROW_COUNT)
    return np.where((row_count == n) | is_within_extremes, below + above, np.nan)


def _count_censored(observations: Observations, lsl: Floats, usl: Floats) -> Floats:
    """A censored value is determined if its whole interval is on one side of each limit."""
    censored = observations[observations.side != 0]
    reading, low, high = censored.reading.high, lsl[censored.group], usl[censored.group]
    start = np.where(censored.side < 0, -np.inf, reading)
    end = np.where(censored.side > 0, np.inf, reading)
    is_outside = (end <= low) | (start >= high)
    may_be_outside = (start < low) | (end > high)
    counts = np.select([is_outside, may_be_outside], [censored.count, np.nan], 0.0)
    return np.bincount(censored.group, counts, len(lsl)).astype(float)
