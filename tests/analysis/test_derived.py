"""The derived quantities and the classical estimates, as the commands and the API give them."""

import csv
import io

import numpy as np
import pytest

import bayesnorm
from bayesnorm.analysis.sample_capability import compute_expected_range
from tests.support import DEMO, DEMO_VALUES, join_lines

LOTS = np.array([[9.8, 10.1, 10.0], [10.3, 10.2, 10.6], [9.7, 9.9, 9.6], [10.0, 10.4, 10.1]])
LOT_TABLE = "lot,y\n" + join_lines(f"L{lot},{y}" for lot, values in enumerate(LOTS) for y in values)
LOT_OPTIONS = ("--batch", "lot", "--lsl", 9, "--usl", 10.5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--quantity arithmetic_mean", "needs --log"),
        ("--log --model t --quantity arithmetic_mean", "does not exist under --model t"),
        ("--model t --require cv<0.2", "does not exist under --model t"),
        ("--quantity effect_size", "belongs to"),
        ("--log --lsl -1 --usl 200", "not above 0"),
    ],
)
def test_unavailable_quantity_is_refused(cli, arguments, cause):
    completed = cli("summary", DEMO, *arguments.split())
    assert completed.status in (1, 2) and cause in completed.err


@pytest.mark.parametrize(("last", "options"), [("7", ["--model", "t"]), ("<1", [])])
def test_effect_size_is_refused_under_other_models(cli, last, options):
    table = f"g,y\na,3\na,4\na,6\nb,5\nb,8\nb,9\nb,{last}\n"
    completed = cli("compare", "--by", "g", "--require", "effect_size > 0", *options, stdin=table)
    assert completed.status in (1, 2) and "effect_size is computed only" in completed.err


def test_expected_range_matches_closed_forms():
    expected = np.array([2, 3]) / np.sqrt(np.pi)
    assert compute_expected_range(np.array([2.0, 3.0])) == pytest.approx(expected, rel=1e-12)


def test_classical_estimates_match_their_formulas(cli):
    result = cli.run_json("summary", *LOT_OPTIONS, stdin=LOT_TABLE)
    sd, within_sd = LOTS.std(ddof=1), np.ptp(LOTS, axis=1).mean() * np.sqrt(np.pi) / 3
    distance = 10.5 - LOTS.mean()
    expected = {
        "pp": 1.5 / (6 * sd),
        "ppk": distance / (3 * sd),
        "cp": 1.5 / (6 * within_sd),
        "cpk": distance / (3 * within_sd),
        "out_of_spec_count": 1,
    }
    assert result["sample_capability"] == pytest.approx(expected)
    assert result["cpk"]["median"] > result["ppk"]["median"]
    table = cli("summary", *LOT_OPTIONS, "--format", "csv", stdin=LOT_TABLE).out
    [row] = csv.DictReader(io.StringIO(table))
    assert float(row["sample_cpk"]) == pytest.approx(expected["cpk"])
    assert float(row["cpk_median"]) == result["cpk"]["median"]
    assert "1 of 12" in cli("summary", *LOT_OPTIONS, stdin=LOT_TABLE).out


@pytest.mark.parametrize(("n", "usl"), [(1500, 0), (50_000, 3.3), (50_000, 9), (50_000, 2)])
def test_count_out_of_spec_is_exact(n, usl):
    values = np.random.default_rng(0).normal(size=n)
    record = bayesnorm.fit(values, lsl=-3.4, usl=usl).to_dict()["sample_capability"]
    count = int(((values < -3.4) | (values > usl)).sum())
    assert record["out_of_spec_count"] == count


@pytest.mark.parametrize(
    ("limits", "count"), [("--usl 9", 1), ("--lsl 5", 2), ("--lsl 1", None), ("--usl 12", 0)]
)
def test_censored_value_is_counted_only_where_it_is_determined(cli, limits, count):
    result = cli.run_json("summary", *limits.split(), stdin="y\n<2\n4\n6\n9\n12\n7\n")
    assert result["sample_capability"]["out_of_spec_count"] == count
    assert result["sample_capability"]["ppk"] is None and result["ppk"]["median"] > 0


def test_summary_statistics_have_indices_but_no_count(cli):
    result = cli.run_json("summary", "--n", 20, "--mean", 5, "--sd", 1, "--usl", 11)
    assert result["sample_capability"]["ppk"] == 2
    assert result["sample_capability"]["out_of_spec_count"] is None


def test_lower_limit_of_zero_is_no_limit_under_log(cli):
    options = ("summary", DEMO, "--log", "--usl", 200)
    assert cli.run_json(*options, "--lsl", 0) == cli.run_json(*options)


def test_optional_quantity_is_reported_only_on_request():
    fit = bayesnorm.fit(DEMO_VALUES, log=True)
    assert "arithmetic_mean" not in fit.to_dict() and "arithmetic_mean" in repr(fit)
    assert fit.arithmetic_mean.median > fit.geometric_mean.median
    requested = bayesnorm.fit(DEMO_VALUES, log=True, prob="cv < 20%", quantity="arithmetic_mean")
    record = requested.to_dict()
    assert record["arithmetic_mean"]["median"] == fit.arithmetic_mean.median
    assert record["probabilities"][0]["probability"] == pytest.approx(fit.cv.cdf(0.2))


def test_bound_on_arithmetic_mean_takes_a_unit():
    fit = bayesnorm.fit({"time (ms)": DEMO_VALUES}, log=True)
    assert fit.probability("arithmetic_mean < 0.12 s") == pytest.approx(
        fit.arithmetic_mean.cdf(120)
    )


@pytest.mark.parametrize("output_format", ["text", "markdown", "html", "csv", "json"])
def test_every_format_of_a_comparison_has_the_requested_quantities(cli, output_format):
    options = ("--by", "lot", "--quantity", "effect_size", "--quantity", "cv")
    output = cli("compare", *options, "--format", output_format, stdin=LOT_TABLE).out
    assert "effect_size" in output and "cv" in output


def test_constant_group_has_no_effect_size():
    comparison = bayesnorm.compare([1, 2, 4], [3, 3, 3], quantity="effect_size")
    assert comparison.to_dict()["comparisons"][0]["effect_size"] is None


def test_saved_run_with_derived_statements_is_redrawn(cli, tmp_path):
    statements = ("--prob", "cpk > 1", "--prob", "arithmetic_mean < 11", "--coverage", 0.9)
    options = ("--out", tmp_path, "--figure", "result")
    cli("sample", *LOT_OPTIONS, "--log", *statements, "--out", tmp_path, stdin=LOT_TABLE)
    assert cli("plot", *options).status == 0
    assert (tmp_path / "result.png").stat().st_size > 0
