"""Comparing fits, a comparison's draws, pickling, the Arrow stream and figure keywords."""

import io
import json
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import bayesnorm
from tests.support import DEMO_VALUES, assert_proportion

pytestmark = pytest.mark.filterwarnings("error")

BEFORE, AFTER = DEMO_VALUES, DEMO_VALUES[::-1] * 1.3 - 20
BATCHED = {"day": list("aaabbbcccd")}
TABLE = {"site": ["north", "=south"] * 5, "y": list(DEMO_VALUES)}
PRIOR = {"mu0": 100, "kappa0": 2, "nu0": 3, "sigma0": 15}


def test_fits_of_summary_statistics_give_exercise_3_3():
    control = bayesnorm.fit(n=32, mean=1.013, sd=0.24)
    treated = bayesnorm.fit(n=36, mean=1.173, sd=0.20)
    comparison = bayesnorm.compare({"control": control, "treated": treated})
    assert comparison.difference.eti == pytest.approx((0.050, 0.270), abs=1e-3)
    assert "treated" in str(comparison) and comparison.figure().axes


@pytest.mark.parametrize(
    "options", [{}, {"log": True}, {"model": "t"}, {"rounded": 5}, {"batch": "day"}, PRIOR]
)
def test_comparing_fits_equals_comparing_their_data(options):
    tables = [BATCHED | {"y": values} for values in (BEFORE, AFTER)]
    statement = "ratio > 1" if "log" in options else "difference > 0"
    expected = bayesnorm.compare(*tables, **options, require=statement)
    actual = bayesnorm.compare(*(bayesnorm.fit(y, **options) for y in tables), require=statement)
    assert actual.to_csv() == expected.to_csv()


def test_each_fit_keeps_its_own_prior():
    informed, plain = bayesnorm.fit(BEFORE, **PRIOR), bayesnorm.fit(n=10, mean=130, sd=20)
    comparison = bayesnorm.compare(informed, plain)
    assert comparison.difference.median == pytest.approx(130 - informed.mu.median)
    assert comparison.to_html()


def test_grouped_fits_are_matched_and_single_groups_are_compared():
    first = bayesnorm.fit(TABLE, by="site")
    second = bayesnorm.fit({"site": TABLE["site"][::-1], "y": AFTER}, by="site")
    matched = bayesnorm.compare(first, second)
    single = bayesnorm.compare(first["north"], second["north"])
    assert matched["north"].difference.eti == pytest.approx(single.difference.eti)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ({"log": True}, {}, "differ in log"),
        ({}, {"log": True}, "differ in log"),
        ({}, {"paired": True}, "needs the data"),
        ({}, {"where": "y > 1"}, "needs the data"),
        (PRIOR, {"equal_variance": True}, "cannot share"),
    ],
)
def test_incompatible_fits_are_refused(other, options, message):
    with pytest.raises(bayesnorm.Refusal, match=message):
        bayesnorm.compare(bayesnorm.fit(BEFORE), bayesnorm.fit(AFTER, **other), **options)


def test_fits_in_different_units_are_converted():
    fits = bayesnorm.fit(["1 s", "2 s"]), bayesnorm.fit(["900 ms", "950 ms"])
    assert bayesnorm.compare(*fits).difference.median == pytest.approx(-0.575)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"log": True},
        {"paired": True},
        {"equal_variance": True},
        {"batch": "day"},
        {"model": "t"},
    ],
)
def test_comparison_draws_follow_the_posterior(options):
    comparison = bayesnorm.compare(BATCHED | {"y": BEFORE}, BATCHED | {"y": AFTER}, **options)
    draws = comparison.draws(4000 if "model" in options else 40_000)
    assert draws.keys() == comparison.quantities.keys()
    for name, values in draws.items():
        for p in (0.03, 0.5, 0.9):
            assert_proportion(values < getattr(comparison, name).quantile(p), p)


def test_draws_of_a_suite_have_labels_and_exact_rows():
    names = ["zero"] * 3 + ["noisy"] * 3
    old, new = ({"name": names, "y": [0, 0, 0, 5, 6, last]} for last in (7, 9))
    draws = bayesnorm.compare(old, new, by="name", log=True).draws(2)
    assert list(draws["group"]) == ["zero", "zero", "noisy", "noisy"]
    assert list(draws["ratio"][:2]) == [1, 1]


def build_results():
    grouped = bayesnorm.fit(TABLE, by="site", usl=200, coverage=0.9, require="ppk > 1")
    return [
        grouped,
        grouped["north"],
        bayesnorm.fit(BATCHED | {"y": BEFORE}, batch="day"),
        bayesnorm.check(BEFORE),
        bayesnorm.compare(BEFORE, AFTER, model="t", log=True, require="ratio < 1.02"),
        bayesnorm.compare(BEFORE, AFTER, paired=True),
    ]


def test_results_survive_pickling():
    for result in build_results():
        expected = result.to_dict()
        restored = pickle.loads(pickle.dumps(result))
        assert restored.to_dict() == expected and str(restored) == str(result)
        np.testing.assert_equal(restored.draws(3), result.draws(3))


def test_marginal_survives_pickling():
    marginal = bayesnorm.fit(BEFORE, model="t").mu
    assert pickle.loads(pickle.dumps(marginal)).eti == marginal.eti


def test_arrow_stream_has_the_rows_of_the_csv():
    for result in build_results():
        frame, expected = pl.DataFrame(result), pl.read_csv(io.StringIO(result.to_csv()))
        assert frame.columns == expected.columns and len(frame) == len(expected)
        median = next(name for name in frame.columns if name.endswith("median"))
        assert frame[median].to_list() == expected[median].to_list()


def test_arrow_stream_keeps_labels_unescaped_and_includes_skipped_rows():
    assert pa.table(build_results()[0]).to_pandas()["group"].tolist() == ["north", "=south"]
    other = {"site": ["north"] * 3 + ["west"] * 3, "y": AFTER[:6]}
    frame = pl.DataFrame(bayesnorm.compare(TABLE, other, by="site"))
    assert frame["difference_median"].is_null().to_list() == [False, True, True]


def test_figure_takes_appearance_keywords():
    fit = bayesnorm.fit(BEFORE, figures={"width": 9, "mu_limits": [90, 150]})
    for figure in (
        fit.figure("joint", title="Mass"),
        bayesnorm.compare(BEFORE, AFTER).figure(title="Mass"),
    ):
        assert "Mass" in [text.get_text() for text in figure.texts]
    assert fit.figure(font_size=14).get_figwidth() == 9
    with pytest.raises(bayesnorm.Refusal, match="Did you mean 'title'"):
        fit.figure(titel="Mass")


def test_fits_whose_headings_imply_different_units_are_refused():
    fits = [bayesnorm.fit({heading: [1, 2, 4]}) for heading in ("t_ms", "t_s")]
    with pytest.raises(bayesnorm.Refusal, match="different units"):
        bayesnorm.compare(*fits)


def test_a_gate_refuses_fits_of_commands_with_different_exit_codes(tmp_path):
    fits = []
    for code in (0, 1):
        result = {"command": "a", "times": [1.0, 1.1, 1.2], "exit_codes": [code] * 3}
        (path := tmp_path / f"{code}.json").write_text(json.dumps({"results": [result]}))
        fits.append(bayesnorm.fit(path, log=True))
    with pytest.raises(bayesnorm.Refusal, match="exit codes differ"):
        bayesnorm.compare(*fits, require="ratio < 1.02")
