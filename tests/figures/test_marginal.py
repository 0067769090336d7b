"""A quantity draws its exact density on the caller's axes."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import stats

import bayesnorm

VALUES = np.array([93, 112, 122, 135, 122, 150, 118, 90, 124, 114.0])


@pytest.fixture
def axes():
    return Figure().subplots()


@pytest.mark.parametrize("offset", [0, 1e12])
def test_density_and_interval_are_exact(axes, offset):
    expected = stats.t(9, 118 + offset, stats.sem(VALUES))
    assert bayesnorm.fit(VALUES + offset, level=0.9).mu.plot(ax=axes, label=None) is axes
    x, y = axes.lines[0].get_data()
    np.testing.assert_allclose(y, expected.pdf(x), rtol=1e-9)
    shaded = axes.collections[0].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([shaded.min(), shaded.max()], expected.interval(0.9), rtol=1e-10)
    assert axes.get_ylim()[0] == 0 and axes.get_legend() is None


def test_overlays_have_one_color_and_legend_entry_each(axes):
    for n in (2, 10):
        bayesnorm.fit(VALUES[:n]).mu.plot(axes, label=n)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["2", "10"]
    colors = [to_rgb(line.get_color()) for line in axes.lines]
    assert len(set(colors)) == 2
    assert colors == [tuple(area.get_facecolor()[0][:3]) for area in axes.collections]
    assert np.ptp(axes.get_xlim()) < 2 * np.ptp(bayesnorm.fit(VALUES[:2]).mu.eti)


@pytest.mark.parametrize("options", [{"log": True, "usl": 200}, {"model": "t"}, {"model": "ar1"}])
def test_every_quantity_has_unit_area(axes, options):
    fit = bayesnorm.fit(VALUES, **options)
    for name in set(fit.available_quantities) - {"out_of_spec", "pp"}:
        x, y = getattr(fit, name).plot(axes).lines[-1].get_data()
        assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01), name


def test_unbounded_density_does_not_flatten_the_curve(axes):
    y_new = bayesnorm.fit([1, 3, 9, 20], log=True).y_new
    y_new.plot(axes)
    assert axes.get_ylim()[1] < 4 * y_new.pdf(y_new.quantile(0.25))
    assert axes.get_xlim()[1] < 10 * y_new.quantile(0.75)


def test_log_axis_shows_the_density_of_the_logarithm(axes):
    axes.set_xscale("log")
    x, y = bayesnorm.fit(VALUES, log=True).geometric_mean.plot(axes).lines[0].get_data()
    logs = np.log(VALUES)
    np.testing.assert_allclose(y, stats.t(9, logs.mean(), stats.sem(logs)).pdf(np.log(x)))


def test_point_mass_is_a_vertical_line(axes):
    bayesnorm.compare([5, 5, 5], [7, 7, 7]).difference.plot(axes)
    assert list(axes.lines[0].get_xdata()) == [2, 2]
    assert axes.get_xlim()[0] < 2 < axes.get_xlim()[1]


@pytest.mark.parametrize("label", ["$5 to $10", r"$\bad{$", "_north", r"\$a$"])
def test_label_stays_text(axes, label):
    bayesnorm.fit(VALUES).mu.plot(axes, label=label).legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(content := io.StringIO(), format="svg")
    assert f"{label}</text>" in content.getvalue()


def test_several_groups_are_refused(axes):
    fit = bayesnorm.fit({"site": ["a", "b"] * 5, "mass": VALUES}, by="site")
    with pytest.raises(bayesnorm.Refusal, match="Select a group"):
        fit.mu.plot(axes)
