"""The panel of batches in the `result` figure."""

import numpy as np
from numpy.testing import assert_allclose

import bayesnorm
from tests.figures.support import get_artist_xy


def test_interleaved_batches_show_their_values_means_and_control_limits():
    values = np.random.RandomState(0).normal([5, 9, 6, 7], 1, (5, 4))
    table = {"lot": list("dbca") * 5, "y": values.ravel()}
    fit = bayesnorm.fit(table, column="y", batch="lot")
    axes = fit.figure("result").axes[1]
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    assert [label.get_text() for label in axes.get_xticklabels()] == list("dbca")
    [points] = [line.get_xydata() for line in axes.lines if line.get_marker() == "o"]
    for index, batch in enumerate(values.T):
        assert_allclose(points[np.round(points[:, 0]) == index, 1], np.sort(batch))
    assert_allclose(lines["batch mean"][:, 1], values.mean(axis=0))
    assert_allclose(lines["shrunken mean"][:, 1], fit.batch_means[1].median)
    half_width = 3 * np.sqrt(values.var(axis=0, ddof=1).mean() / 5)
    assert_allclose(lines["X̄ chart limits"][:, 1], values.mean() - half_width)


def test_only_group_left_by_a_filter_gets_its_control_chart():
    values = np.random.RandomState(0).normal(size=(2, 4, 5))
    table = {"y": values.ravel(), "g": np.repeat(["a", "b"], 20), "lot": np.arange(40) // 5}
    figure = bayesnorm.fit(table, column="y", by="g", batch="lot", where="g = b").figure("result")
    assert figure.get_suptitle().endswith(": b")
    assert_allclose(get_artist_xy(figure.axes[1], "batch mean")[1], values[1].mean(axis=1))
