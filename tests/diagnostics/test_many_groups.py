"""Vectorized checks of many groups match the checks of each single group."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesnorm.diagnostics.outliers import OUTLIER_LEVEL
from bayesnorm.diagnostics.predictive import check_model
from bayesnorm.diagnostics.replicates import compute_maximum_tails
from tests.figures.support import fit_groups


def run_checks(samples):
    groups = fit_groups(samples).fitted
    return check_model(
        groups.posterior, groups.groups.statistics, groups.data.sketch, groups.group_indices, 0
    )


@pytest.mark.parametrize("n", [2, 3, 8, 30, 400])
def test_interpolated_extreme_tails_match_direct_quadrature(n):
    samples = np.random.default_rng(n).standard_t(2, (200, n))
    actual = run_checks(samples).statistics
    for row, y in enumerate(samples[:40]):
        t = np.array([y.mean() - y.min(), y.max() - y.mean()]) / y.std(ddof=1)
        less_extreme, more_extreme = compute_maximum_tails(t, n, n, n - 1)
        assert_allclose(
            [actual["min"].p_lower[row], actual["max"].p_upper[row]], more_extreme, rtol=1e-8
        )
        assert_allclose(
            [actual["min"].p_upper[row], actual["max"].p_lower[row]], less_extreme, rtol=1e-8
        )


def find_esd_outliers(y):
    """Run Rosner's test, comparing each candidate with the others by a two-sample t."""
    step = np.abs(np.diff(y)).min()
    remaining = list(range(len(y)))
    tested = []
    for _ in range(max(len(y) // 5, 1)):
        n = len(remaining)
        candidate = remaining[np.argmax(np.abs(y[remaining] - y[remaining].mean()))]
        remaining.remove(candidate)
        error = np.sqrt((y[remaining].var(ddof=1) + step**2 / 12) * n / (n - 1))
        t = (abs(y[candidate] - y[remaining].mean()) - step / 2) / error
        tested.append((y[candidate], min(2 * n * stats.t.sf(t, n - 2), 1)))
    while tested and tested[-1][1] >= OUTLIER_LEVEL:
        tested.pop()
    return tested


def test_outliers_match_rosner_test_for_all_group_sizes():
    generator = np.random.default_rng(0)
    samples = [generator.standard_t(1.5, n) for n in generator.integers(3, 60, 150)]
    actual = run_checks(samples).outliers
    assert {0, 1, 2, 3} <= set(map(len, actual))
    for outliers, y in zip(actual, samples, strict=True):
        assert_allclose(
            [(outlier.value, outlier.p_value) for outlier in outliers],
            find_esd_outliers(y),
            rtol=1e-6,
        )
