"""The figures of `compare`, read back from their Axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.figures.support import (
    compare_groups,
    compare_suite,
    find_marks,
    find_vertical_lines,
    get_annotations,
    get_artist_xy,
    get_mu_posterior,
    get_ticks,
)
from tests.support import DEMO_VALUES

BEFORE = DEMO_VALUES
AFTER = BEFORE + np.random.default_rng(0).normal(2, 4, len(BEFORE))


def test_difference_density_matches_numerical_convolution():
    other = 1.1 * BEFORE[:7]
    data, change = compare_groups([BEFORE, other], prob="difference < 20").figure().axes
    for row, sample in enumerate((BEFORE, other)):
        x, y = find_marks(data, "data")[row]
        assert_allclose(x, np.sort(sample))
        assert (y.round() == row).all()
        assert_allclose(
            find_marks(data, "95% interval")[row][0], get_mu_posterior(sample).interval(0.95)
        )
    mu, step = np.linspace(-300, 500, 4001, retstep=True)
    x, y = change.lines[0].get_xydata()[::20].T
    convolved = (
        get_mu_posterior(other).pdf(mu + x[:, None]) @ get_mu_posterior(BEFORE).pdf(mu) * step
    )
    assert_allclose(y, convolved, rtol=1e-6)
    assert find_vertical_lines(change) == pytest.approx(
        [0, 20]
    ) and "difference < 20" in get_annotations(change)
    assert change.get_xlabel() == "difference of means, g1 − g0"


def test_pairs_are_connected_and_counted():
    figure = compare_groups([BEFORE, AFTER], paired=True).figure()
    data, change = figure.axes
    assert_allclose(
        get_artist_xy(data, "pair"), [np.c_[BEFORE, AFTER].ravel(), [0, 1] * len(BEFORE)]
    )
    assert any(" 10 pairs " in text.get_text() for text in figure.texts)
    difference = get_mu_posterior(AFTER - BEFORE)
    [bar] = [line for line in change.lines if line.get_linewidth() > 3]
    assert_allclose(bar.get_xdata(), difference.interval(0.95))
    for word, sign, probability in (
        ("lower", -1, difference.cdf(0)),
        ("higher", 1, difference.sf(0)),
    ):
        [area] = [patch for patch in change.patches if patch.get_label().startswith(word)]
        x, y = area.get_xy()[1:-2].T
        assert (sign * x >= 0).all()
        assert_allclose(y, difference.pdf(x))
        assert float(area.get_label().split()[-1]) == pytest.approx(probability, abs=1e-3)


def test_a_ratio_is_on_a_log_axis():
    comparison = compare_groups([BEFORE, AFTER], paired=True, log=True, prob="ratio < 1.02")
    data, change = comparison.figure().axes
    assert data.get_xscale() == change.get_xscale() == "log"
    assert_allclose(get_artist_xy(data, "pair")[0], np.c_[BEFORE, AFTER].ravel())
    x, y = change.lines[0].get_xydata().T
    assert_allclose(y, get_mu_posterior(np.log(AFTER / BEFORE)).pdf(np.log(x)))
    assert find_vertical_lines(change) == pytest.approx([1, 1.02])


def test_outliers_do_not_compress_the_data_axis():
    with_outliers = np.r_[np.tile(BEFORE, 3), 9e3, 8e3, 7e3]
    data, _ = compare_groups([with_outliers, AFTER], model="t").figure().axes
    assert data.get_xlim()[1] < 200
    assert_allclose(get_artist_xy(data, "values off")[0], data.get_xlim()[1])


def test_several_groups_have_a_row_each():
    others = [AFTER, 1.5 * AFTER]
    comparison = compare_groups([BEFORE, *others], paired=True, require="difference < 30")
    data, change = comparison.figure().axes
    assert list(get_ticks(data.yaxis)) == ["g0 (baseline)", "g1", "g2"]
    assert_allclose(get_artist_xy(data, "pair")[0], np.column_stack([BEFORE, *others]).ravel())
    ends = np.ravel([get_mu_posterior(sample - BEFORE).interval(0.95) for sample in others])
    assert_allclose(get_artist_xy(change, "95% interval"), [ends, [1, 1, 2, 2]])
    assert {text: y for text, (_, y) in get_annotations(change).items()} == {"met": 1, "failed": 2}


def test_a_suite_has_a_row_for_each_benchmark():
    samples = [BEFORE, AFTER, 1e6 * BEFORE, 2e6 * AFTER[:6]]
    benchmarks = {"sort": samples[:2], "parse": samples[2:]}
    runs, change = compare_suite(benchmarks, log=True, prob="ratio < 1.1").figure().axes
    assert get_ticks(runs.yaxis) == {"sort": 0, "parse": 1}
    relative = [
        np.sort(sample) / stats.gmean(samples[index // 2 * 2])
        for index, sample in enumerate(samples)
    ]
    assert_allclose(get_artist_xy(runs, "old")[0], np.concatenate(relative[::2]))
    assert_allclose(get_artist_xy(runs, "new")[0], np.concatenate(relative[1::2]))
    logs = [
        get_mu_posterior(np.log(sample)).rvs(200_000, random_state=index)
        for index, sample in enumerate(samples)
    ]
    ends = np.quantile(np.exp([logs[1] - logs[0], logs[3] - logs[2]]), [0.025, 0.975], axis=1)
    assert_allclose(
        get_artist_xy(change, "95% interval"), [ends.T.ravel(), [0, 0, 1, 1]], rtol=0.005
    )
    assert_allclose(get_artist_xy(change, "ratio < 1.1")[0], 1.1)
    assert len(compare_suite(benchmarks).figure().axes) == 4


def test_a_long_suite_keeps_its_failures_and_its_clearest_changes():
    # The failure, b110, is the least clear change.
    shifts = [-45] * 110 + [0] + [-80] * 9
    benchmarks = {f"b{index}": (BEFORE, BEFORE + shift) for index, shift in enumerate(shifts)}
    figure = compare_suite(benchmarks, require="difference < -25").figure()
    assert get_annotations(figure.axes[1])["failed"][1] == get_ticks(figure.axes[0].yaxis)["b110"]
    assert {f"b{index}" for index in range(110, 120)} <= set(get_ticks(figure.axes[0].yaxis))
    assert figure.get_suptitle() == "new against old (the 100 clearest changes of 120)"
