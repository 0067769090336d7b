import dataclasses
import inspect
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import bayesnorm
from bayesnorm.options.schema import OPTIONS
from tests.support import DEMO, DEMO_VALUES, NEWCOMB, ROOT

pytestmark = pytest.mark.filterwarnings("error")

TABLE = {"site": ["north", "south"] * 5, "mass": list(DEMO_VALUES)}
MU = stats.t(9, 118, stats.sem(DEMO_VALUES))


@pytest.mark.parametrize(
    "data",
    [
        list(DEMO_VALUES),
        DEMO_VALUES,
        DEMO_VALUES.astype(int),
        pa.array(DEMO_VALUES),
        DEMO,
        str(DEMO),
    ],
)
def test_each_input_type_gives_floats(data):
    fit = bayesnorm.fit(data, level=0.9)
    assert fit.mu.eti == pytest.approx(MU.interval(0.9), rel=1e-12)
    assert {type(item) for item in (fit.mu.median, *fit.sigma.hdi, fit.y_new.cdf(1))} == {float}


def test_a_marginal_takes_numbers_and_arrays():
    fit, x = bayesnorm.fit(DEMO_VALUES), np.array([[100.0, 118], [125, 1000]])
    for method in ("pdf", "cdf", "sf"):
        assert getattr(fit.mu, method)(x) == pytest.approx(getattr(MU, method)(x), rel=1e-11)
    assert fit.mu.quantile([0.01, 0.7]) == pytest.approx(MU.ppf([0.01, 0.7]), rel=1e-12)
    assert fit.probability("mu > 110") == pytest.approx(MU.sf(110), rel=1e-12)
    variance = stats.invgamma(4.5, scale=4.5 * DEMO_VALUES.var(ddof=1))
    assert fit.sigma2.quantile(0.3) == pytest.approx(variance.ppf(0.3), rel=1e-11)


def test_exports_match_the_command_line(cli):
    assert bayesnorm.fit(DEMO, prob="mu > 110").to_dict() == cli.run_json(
        "summary", DEMO, "--prob", "mu > 110"
    )
    assert bayesnorm.check(DEMO).to_dict() == cli.run_json("check", DEMO)
    assert f"{bayesnorm.fit(DEMO)}\n" == cli("summary", DEMO).out
    assert bayesnorm.fit(DEMO).to_csv() == cli("summary", DEMO, "--format", "csv").out
    build_suite = ROOT / "sample_data/hyperfine.json"
    assert bayesnorm.compare(build_suite, log=True, model="t").to_dict() == cli.run_json(
        "compare", build_suite, "--log", "--model", "t"
    )
    written = cli("sample", DEMO, "--seed", 4, "--draws", 7, "-o", "-").out
    draws = bayesnorm.fit(DEMO).draws(7, seed=4)
    assert ",".join(draws) == written.split()[0]
    assert (
        [*draws.values()] == np.loadtxt(io.StringIO(written), delimiter=",", skiprows=1).T
    ).all()


@pytest.mark.parametrize("table", [TABLE, pa.table(TABLE)])
def test_groups_are_indexed_by_label_and_give_arrays(table):
    fit = bayesnorm.fit(table, column="mass", by="site")
    assert list(fit) == ["north", "south"] and "north" in fit and "east" not in fit
    assert fit["south"].mu.eti == pytest.approx(bayesnorm.fit(DEMO_VALUES[1::2]).mu.eti)
    assert fit.mu.median == pytest.approx([DEMO_VALUES[::2].mean(), DEMO_VALUES[1::2].mean()])
    assert fit.mu.cdf([100, 110, 120]).shape == (3, 2)
    assert (fit["south"].draws(5)["mu"] == fit.draws(5)["mu"][5:]).all()
    assert fit["south"].to_dict()["mu"] == fit.to_dict()["groups"][1]["mu"]
    with pytest.raises(KeyError, match="Did you mean 'north'"):
        fit["nort"]


def test_compare_accepts_each_input_form():
    before, after = DEMO_VALUES, DEMO_VALUES * np.linspace(1.05, 1.15, 10)
    result = bayesnorm.compare(before, after, log=True, paired=True, require="ratio < 1.02")
    logs = stats.ttest_rel(np.log(after), np.log(before)).confidence_interval()
    assert result.ratio.eti == pytest.approx(np.exp(logs), rel=1e-10) and not result.passed
    assert result.pairs.mu.eti == pytest.approx(logs, rel=1e-10)
    several = bayesnorm.compare({"a": before, "b": after, "c": after + 5}, baseline="b")
    assert several.labels == ("a", "c") and several["c"].difference.median == pytest.approx(5)
    assert several.groups["a"].mu.median == pytest.approx(118)
    assert "'c' is 5.0 higher than that of 'b'" in str(several["c"])


def test_an_earlier_fit_is_a_prior():
    later = bayesnorm.fit(DEMO_VALUES[6:], prior_from=bayesnorm.fit(DEMO_VALUES[:6]))
    assert later.mu.eti == pytest.approx(MU.interval(0.95), rel=1e-12)


def test_results_are_immutable():
    fit = bayesnorm.fit(TABLE, column="mass", by="site")
    for target, name in (
        (fit, "mu"),
        (fit, "notes"),
        (fit.mu, "median"),
        (bayesnorm.check(DEMO), "x"),
    ):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(target, name, 1)
    before = fit.to_dict()
    fit.mu.median[:] = 0
    fit.to_dict()["groups"].clear()
    assert fit.to_dict() == before


def test_warnings_are_data_and_show_when_printed():
    fit = bayesnorm.fit(NEWCOMB)
    assert [item.code for item in fit.warnings] == ["outlier", "non_normal"]
    assert "model='t'" in str(fit) and "--" not in str(fit)
    assert "<table>" in fit._repr_html_() and "far from the other values" in fit._repr_html_()
    assert [item.value for item in bayesnorm.check(NEWCOMB).outliers] == [-44, -2]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([1], {}, "two different values"),
        ([1, 2], {"level": 95}, "level: it must lie between"),
        ([1, 2], {"levle": 0.9}, "Did you mean 'level'"),
        ([1, 2], {"mu0": 1}, "kappa0=, nu0=, sigma0="),
        ([1, 2], {"prob": "ratio > 1"}, r"bayesnorm\.compare"),
        ([1, 2], {"out": "x"}, "writes no files"),
        ([1, 2], {"figures": {"width": 500}}, "from 3 to 40"),
        (None, {}, "no data"),
        ("absent.csv", {}, "absent.csv"),
        (TABLE, {"column": "weight"}, "column="),
    ],
)
def test_refusals_use_keyword_syntax(data, options, cause):
    with pytest.raises(bayesnorm.Refusal, match=cause) as caught:
        bayesnorm.fit(data, **options)
    assert isinstance(caught.value, ValueError) and "--" not in str(caught.value)


def test_a_quantity_that_needs_an_option_is_absent():
    fit = bayesnorm.fit(n=10, mean=118, sd=17.77)
    assert not hasattr(fit, "ppk")
    with pytest.raises(bayesnorm.Refusal, match="no geometric_mean"):
        fit.probability("geometric_mean > 1")


def test_every_option_except_output_paths_is_a_keyword():
    keywords = {
        name
        for function in (bayesnorm.fit, bayesnorm.compare, bayesnorm.plan)
        for name in inspect.signature(function).parameters
    } - {"data"}
    assert keywords == {*OPTIONS, "figures"} - {"out", "image_format"}


def test_api_is_thread_safe():
    def fit_shifted(shift):
        fit = bayesnorm.fit(DEMO_VALUES[:2] + shift, figures={"title": f"run {shift}"})
        return fit.mu.median, fit.figure("result")

    with ThreadPoolExecutor(3) as pool:
        medians, figures = zip(*pool.map(fit_shifted, range(3)), strict=True)
    assert medians == (102.5, 103.5, 104.5) and all(figure.axes for figure in figures)


GUEST = """
import gc, os, signal, sys, threading, warnings
import matplotlib, numpy, pyarrow.compute, scipy.special

def state():
    return (
        dict(os.environ), [signal.getsignal(one) for one in signal.valid_signals()],
        list(sys.meta_path), gc.get_threshold(), sys.getswitchinterval(), numpy.geterr(),
        list(dict.items(matplotlib.rcParams)), threading.active_count(),
        str(numpy.random.get_state()),
    )

os.fork = None
before = state()
import bayesnorm
assert "bayesnorm.api" not in sys.modules
bayesnorm.fit([1, 2], log=True).figure("joint")
bayesnorm.check(sys.argv[1]).to_html()
print(bayesnorm.compare([1, 2, 4], [3, 5, None, 9]))
assert state() == before and "matplotlib.pyplot" not in sys.modules
"""


def test_preserves_global_state(tmp_path):
    completed = subprocess.run(
        [sys.executable, "-W", "error", "-c", GUEST, NEWCOMB],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (completed.returncode, completed.stderr, list(tmp_path.iterdir())) == (0, "", [])
