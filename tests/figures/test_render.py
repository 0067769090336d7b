"""Figures preserve global state, have correct ticks, and fit their page."""

import decimal
import io
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.text import Text

import bayesnorm
from bayesnorm.appearance import FIGURES
from bayesnorm.figures.charts.axis import Axis
from bayesnorm.figures.ticks import AxisTransform
from bayesnorm.numerics.double_float import DoubleFloat
from tests.figures.support import (
    compare_groups,
    fit_groups,
    get_artist_xy,
    get_ticks,
)
from tests.support import DEMO_VALUES


def create_demo_figure(name="result", **options):
    return bayesnorm.fit(DEMO_VALUES, **options).figure(name)


def render_pixels(figure):
    content = io.BytesIO()
    figure.savefig(content, format="rgba", dpi=40)
    return content.getvalue()


def find_visible_texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def test_concurrent_drawing_preserves_global_state_without_warnings():
    def render_figure(name):
        return render_pixels(bayesnorm.fit({"東京の $x^ \u0378": [1, 2]}, usl=3).figure(name))

    before = dict(matplotlib.rcParams), dict(os.environ), np.geterr()
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
        images = list(pool.map(render_figure, FIGURES))
    assert (dict(matplotlib.rcParams), dict(os.environ), np.geterr()) == before
    assert images[-1] == render_figure(FIGURES[-1])


@pytest.mark.parametrize("style", ["dark_background", "ggplot", "seaborn-v0_8", "bmh"])
def test_output_is_independent_of_the_active_style(style):
    expected = render_pixels(create_demo_figure(usl=150))
    with matplotlib.style.context(style), decimal.localcontext(prec=2):
        assert render_pixels(create_demo_figure(usl=150)) == expected


def test_ticks_follow_new_limits_and_keep_a_custom_title():
    figure = create_demo_figure()
    [axes] = figure.axes
    axes.set_xlabel("mine")
    axes.set_xlim(0, 1000)
    assert get_ticks(axes.xaxis)["1000"] == 1000 and axes.get_xlabel() == "mine"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_coordinates_are_relative_to_a_stated_large_offset():
    [axes] = (
        bayesnorm.fit([f"100000000000000.{digits}" for digits in (25, 5)] + [str(10**14 + 1)])
        .figure()
        .axes
    )
    assert axes.get_xlabel() == "y (offset from 100000000000000)"
    assert list(get_artist_xy(axes, "data")[0]) == pytest.approx([0.25, 0.5, 1])


@given(st.floats(-1e15, 1e15), st.floats(-5, 5), st.floats(1e-3, 1e4), st.floats(1.5, 8))
def test_ticks_are_few_short_and_accurate(origin, low, length, inches):
    transform = AxisTransform.from_axis(
        Axis("x").replace_range((low, low + length), DoubleFloat.from_value(origin))
    )
    ticks = transform.compute_ticks(
        *transform.to_coordinates(transform.axis.bounds), inches, is_horizontal=True
    )
    assert 2 <= len(ticks.coordinates) <= 11 and max(map(len, ticks.labels)) <= 9
    if "×" not in ticks.title:
        offset = (
            decimal.Decimal(ticks.title.partition("from ")[2].rstrip(")") or 0) - transform.offset
        )
        values = [float(offset + decimal.Decimal(text.replace("−", "-"))) for text in ticks.labels]
        assert values == pytest.approx(ticks.coordinates, rel=0, abs=1e-4 * length)


@given(st.floats(-300, 300), st.floats(1e-14, 300))
@example(origin=-680, length=1e-3)
def test_a_log_axis_has_ticks_within_it(origin, length):
    transform = AxisTransform.from_axis(
        Axis(is_log=True).replace_range((0, length), DoubleFloat.from_value(origin))
    )
    low, high = transform.to_coordinates(transform.axis.bounds)
    coordinates = transform.compute_ticks(low, high, 5, is_horizontal=True).coordinates
    assert 2 <= len(coordinates) <= 11 and low <= min(coordinates) and max(coordinates) <= high


def test_appearance_sets_title_font_size_and_caption():
    appearance = {
        "title": "Shaft $d_1$",
        "font_size": 16,
        "caption": False,
        "width": 10,
        "height": 5,
    }
    figure = create_demo_figure(figures=appearance)
    assert [text.get_text() for text in figure.texts] == ["Shaft $d_1$"]
    assert not any(text.get_parse_math() for text in find_visible_texts(figure))
    assert figure.axes[0].xaxis.label.get_size() == 16
    assert list(figure.get_size_inches()) == [10, 5]
    assert not create_demo_figure(figures={"title": "", "caption": False}).texts


def test_text_shrinks_only_on_a_small_page():
    default, small = (
        create_demo_figure("joint", figures={"width": width}).axes[0] for width in (6, 3.4)
    )
    assert default.xaxis.label.get_size() == 10 and small.xaxis.label.get_size() == 7


def test_headings_at_column_width_wrap_and_keep_their_font_size():
    values = np.random.RandomState(0).normal(25, 0.01, 40)
    options = {"figures": {"width": 3.4}, "title": "Shaft 4711, revision C, " * 3}
    fit = bayesnorm.fit(values, **options)
    for figure in (
        *map(fit.figure, ["result", "joint", "factored", "mixture", "predictive"]),
        bayesnorm.check(values, **options).figure(),
        bayesnorm.compare(values[:20], values[20:], **options).figure(),
    ):
        assert figure.get_suptitle().split() == options["title"].split()
        assert figure.get_tightbbox().x1 <= 3.4
        headings = [text for axes in figure.axes for text in (axes._left_title, axes.xaxis.label)]
        assert {text.get_size() for text in headings if text.get_text()} == {7}


@pytest.mark.parametrize(
    ("values", "log", "appearance"),
    [
        ([1, 2], False, {}),
        ([1, 1e9], True, {"width": 3.3, "height": 3}),
        ([1e-140, 3e-140, 4e-140], False, {"font_size": 16}),
        (1e15 + np.arange(500) % 7, True, {}),
    ],
)
def test_extreme_data_and_long_labels_fit_the_page(values, log, appearance):
    values, names = np.array(values), ["a label that is long enough to be cut in two", "Ωμέγα", "x"]
    samples = [values, 2 * values, 5 * values]
    options = {"log": log, "figures": appearance}
    with warnings.catch_warnings(action="error"):
        for figure in (
            bayesnorm.fit(values, **options).figure("joint"),
            bayesnorm.fit(values, prob="y_new > 2", usl=3, **options).figure(),
            fit_groups(samples, names, **options).figure(),
            bayesnorm.check(values, **options).figure(),
            compare_groups(samples[:2], names[:2], **options).figure(),
            compare_groups(samples, names, **options).figure(),
        ):
            page, drawing = figure.bbox_inches.padded(0.05), figure.get_tightbbox()
            assert page.contains(*drawing.min) and page.contains(*drawing.max), (
                figure.get_suptitle()
            )
