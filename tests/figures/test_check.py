"""The figures of `check`, read back from their Axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesnorm
from tests.figures.support import (
    TABLE_OPTIONS,
    find_marks,
    get_annotations,
    get_artist_xy,
    get_predictive,
    make_table,
)

VALUES = np.random.default_rng(0).gamma(9, size=40)


def compute_statistics(y):
    residuals = y - y.mean(axis=0)
    autocorrelation = (residuals[1:] * residuals[:-1]).sum(axis=0) / (residuals**2).sum(axis=0)
    return y.min(axis=0), y.max(axis=0), stats.skew(y), stats.kurtosis(y), autocorrelation


def simulate_replicates(y, count=20_000):
    generator, n = np.random.default_rng(1), len(y)
    sigma = y.std(ddof=1) * np.sqrt((n - 1) / generator.chisquare(n - 1, count))
    return generator.normal(generator.normal(y.mean(), sigma / n**0.5), sigma, (n, count))


def test_single_group_panels_match_scipy_and_simulation():
    histogram_axes, qq_axes, run_order_axes, *panels = bayesnorm.check(VALUES).figure().axes
    x, y = get_artist_xy(histogram_axes, "predictive density")
    assert_allclose(y, get_predictive(VALUES).pdf(x))
    x, y = get_artist_xy(histogram_axes, "data")[:, 1:-2]
    assert_allclose(y[::2], np.histogram(VALUES, np.r_[x[::2], x[-1]] - 1e-12, density=True)[0])
    scores = stats.norm.ppf((np.arange(1, 41) - 0.375) / 40.25)
    assert_allclose(qq_axes.lines[1].get_xydata().T, [scores, np.sort(VALUES)])
    line = np.interp(stats.norm.ppf([0.25, 0.75]), *get_artist_xy(qq_axes, "line through"))
    assert_allclose(line, np.quantile(VALUES, [0.25, 0.75], method="normal_unbiased"), rtol=1e-3)
    for line in run_order_axes.lines:
        x, y = line.get_xydata().T
        assert_allclose(y, VALUES[x.astype(int) - 1])
        assert len(x) == 40
    for axes, observed, simulated in zip(
        panels,
        compute_statistics(VALUES),
        compute_statistics(simulate_replicates(VALUES)),
        strict=True,
    ):
        assert_allclose(get_artist_xy(axes, "observed")[0], observed)
        x, y = get_artist_xy(axes, "replicates")[:, 1:-2]
        fractions = np.histogram(simulated, np.r_[x[::2], x[-1]])[0] / len(simulated)
        assert_allclose(y[::2], fractions, atol=0.01)
        relation, _, tail = axes.get_title("left").split()
        below = np.mean(simulated <= observed)
        assert float(tail) == pytest.approx(below if "≤" in relation else 1 - below, abs=0.015)


def test_extreme_outlier_does_not_collapse_the_histogram():
    histogram_axes, qq_axes, run_order_axes, *_ = bayesnorm.check(np.r_[VALUES, 1e6]).figure().axes
    assert np.count_nonzero(get_artist_xy(histogram_axes, "data")[1][1:-2:2]) >= 5
    assert "1 value: 1000000" in get_annotations(histogram_axes)
    assert_allclose(
        get_artist_xy(run_order_axes, "values off").ravel(), [41, run_order_axes.get_ylim()[1]]
    )
    assert qq_axes.get_ylim()[1] < 2 * VALUES.max()


def test_an_outlier_is_marked_in_each_view():
    histogram_axes, qq_axes, run_order_axes, *_ = (
        bayesnorm.check(np.r_[VALUES[:9], 35, VALUES[9:]]).figure().axes
    )
    assert (
        get_artist_xy(histogram_axes, "outliers")[0]
        == get_artist_xy(qq_axes, "outliers")[1]
        == pytest.approx(35)
    )
    assert_allclose(get_artist_xy(run_order_axes, "outliers").ravel(), [10, 35])


def test_run_order_subsample_is_unbiased():
    values = np.random.default_rng(0).normal(size=100_000)
    x, y = bayesnorm.check(values).figure().axes[2].lines[0].get_xydata().T
    assert_allclose(y, values[x.astype(int) - 1])
    assert stats.kstest(y, "norm").statistic < 0.01


def test_groups_show_their_tail_probabilities():
    samples = [VALUES, np.r_[VALUES[:20], 60]]
    panels = bayesnorm.check(make_table(samples), **TABLE_OPTIONS).figure().axes
    for row, y in enumerate(samples):
        for axes, observed, simulated in zip(
            panels, compute_statistics(y), compute_statistics(simulate_replicates(y)), strict=True
        ):
            x, rows = np.hstack(find_marks(axes, "P(") + find_marks(axes, "within"))
            assert x[rows == row] == pytest.approx(np.mean(simulated <= observed), abs=0.015)
    assert list(get_artist_xy(panels[2], "within")[1]) == [1]
