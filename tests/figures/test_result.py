"""The result figure, read back from its Axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import bayesnorm
from tests.figures.support import (
    find_marks,
    find_vertical_lines,
    fit_groups,
    get_annotations,
    get_artist_xy,
    get_mu_posterior,
    get_predictive,
    get_ticks,
    make_table,
)
from tests.support import DEMO_VALUES


def test_small_sample_shows_intervals_limits_and_thresholds():
    options = {"level": 0.9, "lsl": 70, "usl": 160, "coverage": 0.9}
    fit = bayesnorm.fit(
        {"mass": [f"{value} g" for value in DEMO_VALUES]},
        prob=["mu > 110", "sigma < 30"],
        **options,
    )
    [axes] = fit.figure().axes
    assert_allclose(get_artist_xy(axes, "data")[0], np.sort(DEMO_VALUES))
    x, y = get_artist_xy(axes, "predictive density")
    assert_allclose(y, get_predictive(DEMO_VALUES).pdf(x))
    assert_allclose(
        get_artist_xy(axes, "90% interval of μ")[0], get_mu_posterior(DEMO_VALUES).interval(0.9)
    )
    assert_allclose(
        get_artist_xy(axes, "two-sided tolerance limits for 90%")[0], fit.tolerance["interval"]
    )
    assert find_vertical_lines(axes) == pytest.approx([70, 110, 160])
    positions = {text: x for text, (x, _) in get_annotations(axes).items()}
    assert positions == pytest.approx({"LSL 70": 70, "mu > 110": 110, "USL 160": 160})
    (low, _), (high, y) = find_marks(axes, "out of spec")
    assert (low.max(), high.min()) == pytest.approx((70, 160))
    assert_allclose(y[1:-2], get_predictive(DEMO_VALUES).pdf(high[1:-2]))
    assert axes.get_xlabel() == "mass (g)"
    assert axes.get_title("left") == "μ = 118.0 g, 90% interval 107.7 to 128.3"


def test_equal_values_are_stacked():
    [axes] = bayesnorm.fit([1, 2, 2, 2, 3]).figure().axes
    assert len({tuple(dot) for dot in get_artist_xy(axes, "data").T}) == 5


@pytest.mark.parametrize(("n", "step"), [(500, 0), (500, 0.5), (200_000, 0)])
def test_many_values_make_a_histogram_of_density(n, step):
    values = np.random.default_rng(0).normal(10, 1, n)
    values = np.round(values / step) * step if step else values
    [axes] = bayesnorm.fit(values).figure().axes
    x, y = get_artist_xy(axes, "data")[:, 1:-2]
    expected, _ = np.histogram(values, np.r_[x[::2], x[-1]] - 1e-12, density=True)
    assert_allclose(y[::2], expected, atol=0.01 if n > 2000 else 1e-9)
    assert (y[abs(x - 10) < 2] > 0).all()


def test_logs_are_shown_in_the_units_of_the_data():
    values = np.random.default_rng(0).lognormal(-3, 1, 20)
    statements = ["mu > -3.5", "geometric_mean < 0.1", "y_new > -1"]
    [axes] = bayesnorm.fit(values, log=True, prob=statements, usl=0.5).figure().axes
    assert axes.get_xscale() == "log"
    assert_allclose(get_artist_xy(axes, "data")[0], np.sort(values))
    x, y = get_artist_xy(axes, "predictive density")
    assert_allclose(y, get_predictive(np.log(values)).pdf(np.log(x)))
    assert_allclose(
        get_artist_xy(axes, "95% interval")[0],
        np.exp(get_mu_posterior(np.log(values)).interval(0.95)),
    )
    assert find_vertical_lines(axes) == pytest.approx([np.exp(-3.5), 0.1, 0.5])
    assert get_ticks(axes.xaxis)["0.01"] == 0.01 and "◀ y_new > -1" in get_annotations(axes)


def test_summary_statistics_show_the_predictive_interval():
    fit = bayesnorm.fit(n=len(DEMO_VALUES), mean=DEMO_VALUES.mean(), sd=DEMO_VALUES.std(ddof=1))
    [axes] = fit.figure().axes
    x, _ = get_artist_xy(axes, "95% of new values")
    assert_allclose([x.min(), x.max()], get_predictive(DEMO_VALUES).interval(0.95))
    assert not find_marks(axes, "data")


def test_a_far_limit_or_value_is_named_at_the_edge():
    values = np.r_[np.random.default_rng(0).normal(size=200), 1000]
    [axes] = bayesnorm.fit(values, usl=1e6).figure().axes
    assert axes.get_xlim()[1] < 1000 and not find_vertical_lines(axes)
    assert set(get_annotations(axes)) == {"USL 1000000 ▶", "1 value: 1000"}


def test_groups_on_one_scale_share_an_axis():
    samples = [DEMO_VALUES, DEMO_VALUES[:5] + 20]
    table = make_table(samples, upper=[160, np.nan])
    [axes] = bayesnorm.fit(table, column="y", by="group", usl="upper").figure().axes
    x, y = get_artist_xy(axes, "95% interval")
    assert_allclose(x, np.ravel([get_mu_posterior(sample).interval(0.95) for sample in samples]))
    assert list(y.round()) == [0, 0, 1, 1]
    x, y = get_artist_xy(axes, "data")
    assert_allclose(x[y.round() == 1], np.sort(samples[1]))
    assert_allclose(get_artist_xy(axes, "spec limit"), [[160, 160], [0.5, -0.5]])
    x, y = get_artist_xy(axes, "predictive density")
    x, y = x[y > 0.5], y[y > 0.5]
    assert stats.pearsonr(y, get_predictive(samples[1]).pdf(x))[0] == pytest.approx(-1)


def test_groups_on_different_scales_get_an_axis_each():
    samples = [DEMO_VALUES * scale for scale in (1e-9, 1, 1e9)]
    for axes, sample in zip(fit_groups(samples).figure().axes, samples, strict=True):
        assert_allclose(get_artist_xy(axes, "data")[0], np.sort(sample))
        assert np.ptp(sample) > np.ptp(axes.get_xlim()) / 3
        for text, coordinate in get_ticks(axes.xaxis).items():
            literal = text.replace("×10", "e").translate(
                str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
            )
            assert float(literal) == pytest.approx(coordinate, rel=1e-9, abs=0)


def test_autocorrelated_data_show_the_ar1_interval():
    values = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=60))
    [axes] = bayesnorm.fit(values).figure("result").axes
    drawn_ends = get_artist_xy(axes, "the mean's interval if autocorrelated")[0]
    assert_allclose(drawn_ends, bayesnorm.fit(values, model="ar1").mu.eti, rtol=1e-6)


def test_tested_arithmetic_mean_replaces_the_geometric_mean_and_has_its_threshold():
    samples = np.random.RandomState(0).lognormal(1, 0.8, (2, 20))
    fit = fit_groups(samples, log=True, require="arithmetic_mean < 10")
    [axes] = fit.figure("result").axes
    x, _ = get_artist_xy(axes, "95% interval of the arithmetic mean")
    assert_allclose(x, np.transpose(fit.arithmetic_mean.eti).ravel(), rtol=1e-6)
    assert_allclose(get_artist_xy(axes, "arithmetic_mean < 10")[0], 10)
