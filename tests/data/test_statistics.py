import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Segments
from tests.support import compute_sample_statistics


def merge_parts(values, cuts):
    lengths = np.diff([0, *sorted(cuts), len(values)])
    parts = SampleStatistics.from_values(
        values, None, np.arange(len(values)) + 1, Segments.from_lengths(lengths)
    )
    return parts.merge(Segments.from_lengths(np.array([len(parts)])))


@given(
    st.integers(0, 2**31), st.sets(st.integers(1, 39)), st.sampled_from([1e-300, 1e-20, 1, 1e300])
)
def test_merged_parts_match_scipy_at_any_scale(seed, cuts, unit):
    y = np.random.default_rng(seed).gamma(2, size=40)
    statistics, d = merge_parts(y * unit, cuts), y - y.mean()
    assert_allclose(
        np.r_[statistics.mean.high, statistics.sd] / unit, [y.mean(), y.std(ddof=1)], rtol=1e-13
    )
    shape = [stats.skew(y), stats.kurtosis(y), d[1:] @ d[:-1] / (d @ d)]
    assert_allclose(
        np.r_[statistics.skewness, statistics.kurtosis, statistics.autocorrelation],
        shape,
        atol=1e-12,
    )
    assert (statistics.shape_statistics.min_line[0], statistics.shape_statistics.max_line[0]) == (
        y.argmin() + 1,
        y.argmax() + 1,
    )
    assert statistics.shape_statistics.min_step[0] / unit == pytest.approx(
        np.abs(np.diff(y)).min(), rel=1e-6
    )


@given(st.floats(-1e300, 1e300), st.sets(st.integers(1, 9)))
def test_constant_values_have_no_spread(value, cuts):
    statistics = merge_parts(np.full(10, value), cuts)
    assert (statistics.mean.high[0], statistics.sd[0]) == (value, 0)


@given(st.sets(st.integers(1, 7)))
def test_merging_preserves_is_sorted_with_ties(cuts):
    values = np.array([0.1, 0.1, 0.3, 0.3, 0.3, 0.7, 0.7, 1.1])
    assert merge_parts(values, cuts).shape_statistics.is_sorted[0]
    assert not compute_sample_statistics(np.roll(values, 1)).shape_statistics.is_sorted[0]
