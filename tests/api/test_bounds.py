"""A bound or a spec limit means what its author meant, or is refused."""

import datetime
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesnorm

MILLISECONDS = np.array([1020, 980, 990, 1050, 995])
CELLS = ["1.02 s", "980 ms", "990 ms", "1.05 s", "995 ms"]
SECONDS_CELLS = [f"{value / 1000} s" for value in MILLISECONDS]
MILLISECONDS_CELLS = [f"{value} ms" for value in MILLISECONDS]
TWO_UNITS = {
    "group": [*"aaaaabbbbb"],
    "y": [*MILLISECONDS, *MILLISECONDS / 1000],
    "unit": ["ms"] * 5 + ["s"] * 5,
}
MU = stats.t(4, MILLISECONDS.mean(), stats.sem(MILLISECONDS))


@pytest.mark.parametrize("cells", [CELLS, CELLS[::-1], SECONDS_CELLS])
@pytest.mark.parametrize("bound", ["1010 ms", "1.01s", "1.01E6 µs"])
def test_bound_is_converted_in_any_row_order(cli, cells, bound):
    document = cli.run_json("summary", "--prob", f"μ < {bound}", stdin="\n".join(cells))
    assert document["probabilities"][0]["probability"] == pytest.approx(MU.cdf(1010))
    assert bayesnorm.fit(cells).probability(f"0 < mu < {bound}") == pytest.approx(MU.cdf(1010))


def test_bounds_and_limits_are_converted_per_group():
    fit = bayesnorm.fit(TWO_UNITS, by="group", usl="1.2 s", require="1 ms < mu < 1.1 s")
    assert fit.passed
    assert fit.probability("1 s < mu < 1010 ms") == pytest.approx([MU.cdf(1010) - MU.cdf(1000)] * 2)
    assert [group["spec"]["usl"] for group in fit.to_dict()["groups"]] == [1200, 1.2]
    assert fit.ppk.median == pytest.approx([bayesnorm.fit(MILLISECONDS, usl=1200).ppk.median] * 2)
    assert fit["b"].probability("mu < 1.01") == pytest.approx(MU.cdf(1010))


@pytest.mark.parametrize("model", [None, "t", "ar1"])
def test_safeguards_and_models_use_each_groups_unit(model):
    drift = np.linspace(100, 110, 20) + np.tile([0.4, -0.4], 10)
    data = {"group": [*"a" * 20, *"b" * 20], "y": [*drift, *drift / 1000]}
    data["unit"] = ["ms"] * 20 + ["s"] * 20
    fit = bayesnorm.fit(data, by="group", model=model, require="103 ms < mu < 107 ms")
    [first], [second] = (group["probabilities"] for group in fit.to_dict()["groups"])
    assert first["verdict"] == second["verdict"]
    assert first["probability"] == pytest.approx(second["probability"], rel=1e-5)


@pytest.mark.parametrize(
    "options", [{"require": "mu < 500"}, {"prob": "sigma2 < 5"}, {"usl": 2}, {"prob": "y_new > 1"}]
)
def test_bare_number_is_refused_on_mixed_units(options):
    for cells in (CELLS, CELLS[::-1], ["30s", "2m", "45s"]):
        with pytest.raises(bayesnorm.Refusal, match="several units"):
            bayesnorm.fit(cells, **options)
    with pytest.raises(bayesnorm.Refusal, match="several units"):
        bayesnorm.fit(TWO_UNITS, by="group", **options)
    with pytest.raises(bayesnorm.Refusal, match="several units"):
        bayesnorm.compare(SECONDS_CELLS, MILLISECONDS_CELLS, **options)


def test_bare_number_is_accepted_where_units_cannot_matter():
    assert bayesnorm.fit(CELLS, require=["mu > 0", "ppk > 1"], lsl=0).passed
    assert bayesnorm.fit(CELLS, log=True, require="sigma < 1").passed
    assert bayesnorm.fit(["1 us", "2 µs", "NA", "3 us"], require="mu < 50").passed
    table = {"group": [*"aabb"], "y": ["1 ms", "2 ms", "1 s", "2 s"]}
    assert bayesnorm.fit(table, where="group = a", require="mu < 50").passed


@pytest.mark.parametrize("paired", [False, True])
def test_bound_on_a_difference(paired):
    slower = ["1100 ms", "1010 ms", "1090 ms", "1080 ms", "1055 ms"]
    comparison = bayesnorm.compare(SECONDS_CELLS, slower, paired=paired)
    expected = comparison.difference.cdf(0.05)
    assert comparison.probability("difference < 50 ms") == pytest.approx(expected)
    with pytest.raises(bayesnorm.Refusal, match="several units"):
        comparison.probability("difference < 50")


@pytest.mark.parametrize(
    ("data", "log", "statement", "message"),
    [
        (MILLISECONDS, False, "mu < 5 ms", "the data have none"),
        (CELLS, False, "mu < 5 kg", "cannot be converted"),
        (CELLS, False, "mu < 5 MS", "cannot be converted"),
        (CELLS, False, "mu < 1e308 h", "overflows"),
        (CELLS, False, "sigma2 < 5 ms", "bound on sigma"),
        (CELLS, False, "ratio < 2%", "takes no unit"),
        (CELLS, False, "1 < mu < 5 ms", "one bound only"),
        (CELLS, False, "1 s < mu < 5 ms", "cannot hold"),
        (CELLS, False, "1 g < mu < 5 ms", "do not convert"),
        (CELLS, True, "sigma < 5 ms", "log scale"),
        (CELLS, True, "mu < 0", "several units"),
    ],
)
def test_invalid_bound_is_refused(data, log, statement, message):
    with pytest.raises(bayesnorm.Refusal, match=message):
        bayesnorm.fit(data, log=log).probability(statement)


def test_bound_on_a_constant_group():
    comparison = bayesnorm.compare(["1.5 s"] * 3, ["1600 ms"] * 3)
    assert comparison.probability("50 ms < difference < 150 ms") == 1
    assert list(comparison.groups.probability("mu <= 1500 ms")) == [1, 0]


def test_saved_run_keeps_its_units(cli):
    options = ("--prob", "mu < 1010 ms", "--usl", "1100 ms", "--figure", "result")
    assert cli("run", *options, stdin="\n".join(CELLS)).status == 0
    original = Path("out/result.png").read_bytes()
    assert cli("plot", *options).status == 0
    redrawn = Path("out/result.png").read_bytes()
    assert cli("plot", "--figure", "result").status == 0
    assert original and Path("out/result.png").read_bytes() == redrawn
    assert "several units" in cli.run_expecting_error("plot", "--prob", "mu < 500")
    assert "several units" in cli.run_expecting_error("plot", "--usl", "1100")


def test_figure_draws_the_converted_bound():
    def get_lines(statement):
        [axes] = bayesnorm.fit(SECONDS_CELLS, prob=statement).figure("result").axes
        return [line.get_xydata().tobytes() for line in axes.lines]

    assert get_lines("mu < 1010 ms") == get_lines("mu < 1.01") != get_lines("mu < 1.02")


def build_timedeltas():
    pandas = pytest.importorskip("pandas")
    minutes = np.array([1, 2, 6], dtype="m8[m]")
    simulate_ar1 = pandas.Series(minutes.astype("m8[ns]"))
    return [
        minutes,
        minutes.astype("m8[ns]"),
        list(minutes),
        simulate_ar1,
        [*simulate_ar1, None],
        pandas.TimedeltaIndex(simulate_ar1),
        simulate_ar1.astype(object),
        simulate_ar1.astype("category"),
        [datetime.timedelta(minutes=count) for count in (1, 2, 6)],
        [np.timedelta64(1, "m"), np.timedelta64(120_000, "ms"), datetime.timedelta(minutes=6)],
    ]


def test_timedeltas_are_in_seconds():
    for values in build_timedeltas():
        data = bayesnorm.fit(values, prob="mu < 3").to_dict()["data"]
        assert (data["mean"], data["unit"]) == (180, "s"), values


@pytest.mark.parametrize(
    ("statement", "equivalent"),
    [
        ("mu < 50", f"'geometric_mean < {math.exp(50):.9e}'"),
        ("mu < 50 ms", "geometric_mean in place of mu"),
        ("difference > 0.02", f"'ratio > {math.exp(0.02):.9f}'"),
        ("0 < difference < 1", f"'1 < ratio < {math.e:.9f}'"),
    ],
)
def test_log_scale_requirement_is_refused(cli, statement, equivalent):
    assert equivalent in cli.run_expecting_error(
        "compare", "a", "b", "--log", "--require", statement, status=2
    )


def test_log_scale_allows_zero_and_plain_probabilities():
    faster = MILLISECONDS / 2
    options = {"log": True, "require": "difference < 0", "prob": "mu < 7"}
    assert bayesnorm.compare(MILLISECONDS, faster, **options).passed
