"""Each report names the prior, and a stored summary keeps its own."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

import bayesnorm
from bayesnorm.analysis.saved_run import load_saved_run
from bayesnorm.options.schema import Settings
from tests.support import ROOT

THREE_DETECTS = ["1.8", "1.3", "2.5", *["<1"] * 5]
LOTS = {
    "y": [1, 2, 4, 3, 6, 8, 2, 4, 4, 7, 9, 8],
    "lot": list("aabbcc" * 2),
    "g": list("x" * 6 + "z" * 6),
}
WELLS = {"y": [*THREE_DETECTS, "2", "3", "5"], "g": list("x" * 8 + "z" * 3)}


def test_summary_without_tau_prior_keeps_the_uniform_prior():
    path = ROOT / "tests/fixtures/batches-v1.json"
    stored, restored = json.loads(path.read_text()), load_saved_run(path, Settings()).to_dict()
    assert "tau_prior" not in stored
    assert restored["tau_prior"] == "uniform"
    for name in ("mu", "sigma", "tau", "y_new", "ppk"):
        assert restored[name]["eti"] == pytest.approx(stored[name]["eti"], rel=1e-6)


@pytest.mark.parametrize("tau_prior", ["jeffreys", "uniform"])
def test_summary_keeps_its_tau_prior(tmp_path, tau_prior):
    fit = bayesnorm.fit(LOTS, column="y", batch="lot", tau_prior=tau_prior)
    (tmp_path / "s.json").write_text(json.dumps(fit.to_dict()))
    restored = load_saved_run(tmp_path / "s.json", Settings()).to_dict()
    assert restored["tau_prior"] == tau_prior
    assert restored["tau"]["eti"] == pytest.approx(fit.to_dict()["tau"]["eti"])


def test_tau_prior_needs_batches(cli):
    Path("y.csv").write_text("y\n1\n2\n")
    assert "--batch" in cli.run_expecting_error(
        "summary", "y.csv", "--tau-prior", "uniform", status=2
    )


@pytest.mark.parametrize("analyze", [bayesnorm.fit, bayesnorm.compare])
@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (LOTS, {"batch": "lot"}, "Jeffreys on tau"),
        (LOTS, {"batch": "lot", "tau_prior": "uniform"}, "uniform on tau"),
        (WELLS, {"log": True}, "weakly informative"),
    ],
)
def test_reports_name_the_prior(analyze, table, options, expected):
    result = analyze(table, column="y", by="g", **options)
    for report in (str(result), result.to_markdown(), result.to_html()):
        assert expected in report


def test_json_and_csv_hold_the_upper_limit():
    fit = bayesnorm.fit(WELLS, column="y", by="g", log=True, quantity="arithmetic_mean")
    groups = fit.to_dict()["groups"]
    assert [group["prior"]["kind"] for group in groups] == ["weakly_informative", "noninformative"]
    limits = [group["arithmetic_mean"]["upper_bound"] for group in groups]
    assert limits[0] == pytest.approx(4.0864, abs=1e-4)
    rows = csv.DictReader(io.StringIO(fit.to_csv()))
    assert [float(row["arithmetic_mean_upper_bound"]) for row in rows] == limits


@pytest.mark.parametrize("values", [["2", "9"], ["2", "9", ">5"], ["2", "30", "<1"]])
def test_useless_upper_limit_is_printed_as_a_bound(values):
    fit = bayesnorm.fit({"y": values}, log=True, quantity="arithmetic_mean", coverage=0.95)
    assert max(map(int, re.findall(r"\de\+(\d+)", str(fit))), default=0) < 10


def test_useless_limit_of_a_change_is_printed_as_a_bound():
    comparison = bayesnorm.compare([2, 90], [3, 50], log=True)
    assert "-100.0% to > +1e+08%" in str(comparison)
