"""Every exported value: JSON against scipy.stats and the API, and CSV against JSON."""

import csv
import io
import json
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from scipy import signal, stats

import bayesnorm
from bayesnorm.quantities import QUANTITIES
from bayesnorm.report import csv as csv_exporter
from bayesnorm.report import json as json_exporter

GENERATOR = np.random.default_rng(5)
# The sizes, means and spreads all differ, so that a value from the wrong group is detected.
SAMPLES = {
    "a": GENERATOR.normal(20, 1, 8),
    "b": GENERATOR.normal(23, 2, 12),
    "c": GENERATOR.normal(18, 0.5, 10),
}
DRIFTING = 20 + signal.lfilter([1], [1, -0.8], GENERATOR.normal(size=60))
WITH_OUTLIER = np.insert(SAMPLES["b"], 4, 90)
GROUPS = {"column": "y", "by": "g"}
NULLABLE_KEYS = {"rho", "tau", "batches", "if_autocorrelated", "spec", "sample_capability"}
NULLABLE_KEYS |= {"pp", "ppk", "cp", "cpk", "out_of_spec"}


def build_table(samples):
    labels = [label for label, values in samples.items() for _ in values]
    return {"g": labels, "y": np.concatenate(list(samples.values()))}


def flatten_record(record, prefix=""):
    """Return the leaves of nested records, with the names of CSV columns."""
    leaves = {}
    for key, value in record.items():
        if key in ("eti", "hdi", "interval"):
            value = dict(zip(("lower", "upper"), value or (None, None), strict=True))
        elif isinstance(value, list):
            value = dict(enumerate(value)) or "[]"
        if isinstance(value, dict):
            leaves |= flatten_record(value, f"{prefix}{key}_")
        else:
            leaves[f"{prefix}{key}"] = value
    return leaves


def assert_record(actual, expected):
    assert flatten_record(actual) == {
        name: pytest.approx(value, rel=1e-9) if isinstance(value, float) else value
        for name, value in flatten_record(expected).items()
    }


def select_keys(record, keys):
    return {key: record[key] for key in keys}


def parse_cell(name, cell):
    if name in ("group", "baseline", "warnings", "outlier_lines"):
        return cell
    try:
        return float(cell) if np.isfinite(float(cell)) else None
    except ValueError:
        return cell or None


def read_csv_rows(result):
    rows = csv.DictReader(io.StringIO(result.to_csv()))
    return [{name: parse_cell(name, cell) for name, cell in row.items()} for row in rows]


def describe_symmetric(distribution, level):
    center, interval = distribution.median(), list(distribution.interval(level))
    locations = dict.fromkeys(("mean", "median", "mode"), center)
    return locations | {"sd": distribution.std(), "eti": interval, "hdi": interval}


def describe_marginal(marginal):
    record = {key: getattr(marginal, key) for key in ("mean", "sd", "median", "mode", "eti", "hdi")}
    return json.loads(json.dumps(record), parse_constant=lambda _: None)


def make_mu_posterior(values):
    return stats.t(len(values) - 1, np.mean(values), stats.sem(values))


def list_summary_columns(summary):
    """Return the CSV columns that a fit and a comparison both take from a group's JSON record."""
    columns = {key: summary[key] for key in ("group", "scale", "level", "model") if key in summary}
    columns |= select_keys(summary["data"], ["n", "unit"])
    if "tolerance" in summary:
        limits = select_keys(summary["tolerance"], ["lower_bound", "upper_bound", "interval"])
        columns |= flatten_record({"tolerance": limits})
    return columns | flatten_record(summary["sample_capability"] or {}, "sample_")


def list_quantity_columns(record, names=QUANTITIES):
    return flatten_record({name: record[name] for name in names if record.get(name)})


def list_answer_columns(answers):
    columns = {f"P({answer['statement']})": answer["probability"] for answer in answers}
    requirements = [answer for answer in answers if "verdict" in answer]
    return columns | {f"verdict({item['statement']})": item["verdict"] for item in requirements}


def list_ar1_columns(record, name):
    interval = record["if_autocorrelated"] and record["if_autocorrelated"][name]["eti"]
    return flatten_record({"eti": interval}, f"if_autocorrelated_{name}_")


def join_codes(*summaries):
    codes = [warning["code"] for summary in summaries for warning in summary["warnings"]]
    return " ".join(dict.fromkeys(codes))


def convert_fit_record(summary):
    columns = list_summary_columns(summary) | list_quantity_columns(summary)
    columns |= select_keys(summary["data"], ["missing", "mean", "sd"]) | (summary["spec"] or {})
    columns |= list_answer_columns(summary["probabilities"]) | list_ar1_columns(summary, "mu")
    if "checks" in summary:
        columns |= flatten_record(summary["checks"])
        columns["outlier_lines"] = " ".join(str(item["line"]) for item in summary["outliers"])
    return columns | {"warnings": join_codes(summary)}


def convert_comparison_record(record, baseline):
    summary, pairs = record["summary"], record["pairs"]
    columns = list_summary_columns(summary) | list_quantity_columns(record)
    columns |= list_quantity_columns(summary, ["pp", "ppk", "out_of_spec", "arithmetic_mean"])
    columns |= list_answer_columns(record["probabilities"] + summary["probabilities"])
    for answer in baseline["probabilities"]:
        if "verdict" in answer:
            name = f"verdict({answer['statement']})"
            severity = ["met", "undecided", "failed"].index
            columns[name] = max(columns[name], answer["verdict"], key=severity)
    if pairs:
        columns |= flatten_record({"eti": pairs["y_new"]["eti"]}, "pairs_y_new_")
    return columns | {
        "baseline": baseline["group"],
        "baseline_n": baseline["data"]["n"],
        "probability_above_zero": record["probability_above_zero"],
        "warnings": join_codes(summary, baseline, *([pairs] if pairs else [])),
        **list_ar1_columns(record, "difference"),
    }


def test_json_of_a_grouped_fit_matches_scipy():
    table = build_table(SAMPLES | {"c": [*SAMPLES["c"], np.nan]})
    options = {"level": 0.9, "prob": "mu > 20", "require": "mu > 19", "draws": 7, "seed": 3}
    fit = bayesnorm.fit(table, **GROUPS, **options, model="normal")
    document = fit.to_dict()
    assert set(document) == {"format_version", "groups", "batch_history", "warnings"}
    assert document["format_version"] == 1
    assert [warning["code"] for warning in document["warnings"]] == ["missing_values"]
    for record, (label, y) in zip(document["groups"], SAMPLES.items(), strict=True):
        n, mean, sd, mu = len(y), y.mean(), y.std(ddof=1), make_mu_posterior(y)
        data = {"source": "data", "column": "y", "n": n, "mean": mean, "sd": sd}
        data |= {"min": min(y), "max": max(y), "missing": int(label == "c"), "censored": 0}
        data |= {"filtered": 0, "unit": None, "converted": False}
        verdict = "failed" if label == "c" else "met"
        expected = dict.fromkeys(NULLABLE_KEYS) | {
            "group": label,
            "keys": {"g": label},
            "data": data | {"sheet": None, "na": [], "left_out": []},
            "scale": "linear",
            "model": "normal",
            "level": 0.9,
            "prior": {"kind": "noninformative"},
            "posterior": {"mu_n": mean, "kappa_n": n, "nu_n": n - 1, "sigma_n": sd},
            "mu": describe_symmetric(mu, 0.9),
            "y_new": describe_symmetric(stats.t(n - 1, mean, sd * np.sqrt(1 + 1 / n)), 0.9),
            "sigma": describe_marginal(fit[label].sigma),
            "sigma2": describe_marginal(fit[label].sigma2),
            "sampling": {"draws": 7, "seed": 3},
            "probabilities": [
                {"statement": "mu > 20", "probability": mu.sf(20)},
                {
                    "statement": "mu > 19",
                    "probability": mu.sf(19),
                    "verdict": verdict,
                    "doubt": None,
                },
            ],
            "warnings": [vars(warning) for warning in fit[label].warnings],
        }
        assert_record(record, expected)


def test_json_of_a_prior_chain_has_each_run():
    first, second = {"a": SAMPLES["a"], "single": np.array([7.0])}, {"a": SAMPLES["b"]}
    earlier = bayesnorm.fit(build_table(first), **GROUPS)
    [small_group] = earlier.to_dict()["small_groups"]
    assert (small_group["group"], small_group["posterior"]["mu_n"]) == ("single", 7)
    robust = bayesnorm.fit(build_table(first), **GROUPS, model="ar1").to_dict()
    assert robust["small_groups"][0]["posterior"] is None
    document = bayesnorm.fit(build_table(second), **GROUPS, prior_from=earlier).to_dict()
    y = first["a"]
    prior = {"mu0": y.mean(), "kappa0": 8, "nu0": 7, "sigma0": y.std(ddof=1)}
    assert_record(document["groups"][0]["prior"], prior | {"kind": "conjugate"})
    history = document["batch_history"]
    assert [(run["batch"], run["group"]) for run in history] == [(1, "a"), (1, "single"), (2, "a")]
    y = second["a"]
    expected = {"batch": 2, "group": "a", "n": 12, "mean": y.mean(), "sd": y.std(ddof=1)}
    assert_record(history[2], expected | {"lag_one_sum": (y - y.mean())[1:] @ (y - y.mean())[:-1]})


def test_json_numbers_each_run_of_a_longer_chain():
    fit = None
    for y in [*SAMPLES.values(), DRIFTING]:
        fit = bayesnorm.fit(y, prior_from=fit)
    assert [run["batch"] for run in fit.to_dict()["batch_history"]] == [1, 2, 3, 4]


def test_json_of_summary_statistics_has_an_empty_provenance():
    data = bayesnorm.fit(n=5, mean=1, sd=2).to_dict()["data"]
    assert (data["sheet"], data["na"], data["left_out"]) == (None, [], [])


@pytest.mark.parametrize(("offset", "exponent"), [(0, 0), (10**16, 0), (10**16, -40)])
def test_json_keeps_the_digits_that_a_float_cannot_hold(offset, exponent):
    mean = Fraction(4 * offset + 1, 4) * Fraction(10) ** exponent
    residual = (
        pytest.approx(float(mean - Fraction(float(mean))), rel=1e-9, abs=0) if offset else None
    )
    document = bayesnorm.fit([f"{offset + y}e{exponent}" for y in (-3, 0, 1, 3)]).to_dict()
    assert document["format_version"] == 1 and document["batch_history"][0]["group"] is None
    assert document.get("mu_n_residual") == residual
    assert {"group", "groups", "figures", "dpi", "plan", "statistics"}.isdisjoint(document)


def test_json_has_the_appearance_and_the_provenance(tmp_path):
    (tmp_path / "y.csv").write_text("y (mm)\n1\n2\n-99\n4\n7\n9\nend\nof file\n")
    options = {"na": "-99", "skip_footer": 2, "where": "y (mm) < 8", "title": "Length", "dpi": 72}
    document = bayesnorm.fit(tmp_path / "y.csv", figures={"font_size": 9}, **options).to_dict()
    assert (document["figures"], document["dpi"]) == ({"title": "Length", "font_size": 9}, 72)
    data = document["data"]
    assert (data["n"], data["unit"], data["na"], data["sheet"]) == (4, "mm", ["-99"], None)
    [lines] = data["left_out"]
    assert (lines["first_line"], lines["last_line"]) == (8, 9) and lines["why"]


def assert_statistics(record, y):
    unit = record["unit"]
    expected = {
        "mean": y.mean(),
        "m2": len(y) * y.var() / unit**2,
        "jumps": np.sum(np.diff(y) ** 2) / unit**2,
        "first": y[0] - y.mean(),
        "last": y[-1] - y.mean(),
    }
    assert_record(select_keys(record, expected), expected)
    assert abs(record["mean_residual"]) < 1e-14


def test_json_has_the_statistics_of_a_refittable_model():
    document = bayesnorm.fit(DRIFTING, model="ar1").to_dict()
    assert_statistics(document["statistics"], DRIFTING)
    assert document["posterior"] is None and "batch_history" not in document


def test_json_gives_each_group_its_own_batches():
    lots = {label: np.arange(len(y)) % 3 for label, y in SAMPLES.items()}
    table = build_table(SAMPLES) | {"lot": np.concatenate(list(lots.values()))}
    document = bayesnorm.compare(table, **GROUPS, batch="lot", baseline="b").to_dict()
    assert document["method"] == "blocked"
    for summary in [document["baseline"], *(row["summary"] for row in document["comparisons"])]:
        y, lot = SAMPLES[summary["group"]], lots[summary["group"]]
        assert summary["tau_prior"] == "jeffreys" and len(summary["batches"]) == 3
        for index, batch in enumerate(summary["batches"]):
            values = y[lot == index]
            assert (batch["batch"], batch["n"]) == (str(index), len(values))
            assert_statistics(batch["statistics"], values)
            assert abs(batch["mu"]["mean"] - y.mean()) < abs(values.mean() - y.mean())


def test_json_of_optional_results_matches_the_api():
    options = {"log": True, "quantity": "arithmetic_mean", "coverage": 0.8, "lsl": 10, "usl": 24}
    table = build_table(SAMPLES)
    table |= {
        "low": np.repeat([9, 10, 11], [8, 12, 10]),
        "high": np.repeat([30, 24, 40], [8, 12, 10]),
    }
    limits = {"lsl": "low", "usl": "high"}
    document = bayesnorm.compare(table, **GROUPS, **options | limits).to_dict()
    summary, y = document["comparisons"][0]["summary"], SAMPLES["b"]
    assert type(summary["sample_capability"]["out_of_spec_count"]) is int
    fit = bayesnorm.fit(y, **options)
    mean = fit.arithmetic_mean
    limits = fit.tolerance | {"interval": list(fit.tolerance["interval"])}
    logs, sd = np.log(y), np.log(y).std(ddof=1)
    expected = {
        "scale": "log",
        "arithmetic_mean": describe_marginal(mean) | {"upper_bound": mean.quantile(0.95)},
        "tolerance": limits | {"coverage": 0.8},
        "spec": {"lsl": 10, "usl": 24},
        "sample_capability": {
            "pp": np.log(24 / 10) / (6 * sd),
            "ppk": (np.log(24) - logs.mean()) / (3 * sd),
            "cp": None,
            "cpk": None,
            "out_of_spec_count": np.sum(y > 24),
        },
    }
    assert_record(select_keys(summary, expected), expected)
    assert limits["interval"][0] < limits["lower_bound"] < limits["upper_bound"]
    assert limits["upper_bound"] < limits["interval"][1]


def test_json_has_null_for_what_does_not_exist():
    comparison = bayesnorm.compare([3] * 4, [1, 2], usl=5, coverage=0.9)
    document = comparison.to_dict()
    [record], baseline = document["comparisons"], document["baseline"]
    assert baseline["sigma"] is record["sigma_ratio"] is baseline["tolerance"]["interval"] is None
    assert record["summary"]["mu"]["mean"] is None and record["summary"]["mu"]["median"] == 1.5
    censored = bayesnorm.fit(["<4", "5", "6", "8", "7"], lsl=2).to_dict()
    assert censored["sample_capability"]["out_of_spec_count"] is None


def test_json_of_a_pooled_comparison_matches_scipy():
    options = {"equal_variance": True, "baseline": "b", "level": 0.8, "prob": "difference < -3"}
    samples = select_keys(SAMPLES, "ab")
    document = bayesnorm.compare(samples, **options).to_dict()
    test = stats.ttest_ind(*samples.values())
    difference = samples["a"].mean() - samples["b"].mean()
    posterior = stats.t(test.df, difference, difference / test.statistic)
    [record] = document.pop("comparisons")
    assert (document.pop("baseline")["data"]["n"], record.pop("summary")["data"]["n"]) == (12, 8)
    expected = {"format_version": 1, "method": "equal_variance", "not_compared": [], "warnings": []}
    assert document == expected
    expected = dict.fromkeys(["sigma_ratio", "if_autocorrelated", "pairs"]) | {
        "group": "a",
        "difference": describe_symmetric(posterior, 0.8),
        "probability_above_zero": posterior.sf(0),
        "probabilities": [{"statement": "difference < -3", "probability": posterior.cdf(-3)}],
    }
    assert_record(record, expected)


def test_json_of_paired_columns_matches_scipy():
    columns = {label: y[:8] for label, y in SAMPLES.items()}
    document = bayesnorm.compare(columns, paired=True).to_dict()
    assert document["method"] == "paired"
    for record, label in zip(document["comparisons"], "bc", strict=True):
        expected = describe_symmetric(make_mu_posterior(columns[label] - columns["a"]), 0.95)
        assert_record(record["difference"], expected)
        assert_record(record["pairs"]["mu"], expected)


def test_ar1_estimates_are_exported_only_for_an_autocorrelated_group():
    table = build_table({"a": SAMPLES["a"], "drifting": DRIFTING, "c": SAMPLES["c"]})
    records = bayesnorm.fit(table, **GROUPS).to_dict()["groups"]
    first, second, third = (record["if_autocorrelated"] for record in records)
    assert first is third is None
    assert_record(second, {"mu": describe_marginal(bayesnorm.fit(DRIFTING, model="ar1").mu)})


def test_json_of_a_check_matches_the_api():
    check = bayesnorm.check(build_table({"a": SAMPLES["a"], "b": WITH_OUTLIER}), **GROUPS, seed=0)
    records = check.to_dict()["groups"]
    assert [[item["value"] for item in record["outliers"]] for record in records] == [[], [90]]
    assert records[1]["checks"]["skewness"]["observed"] == pytest.approx(stats.skew(WITH_OUTLIER))
    for row, record in enumerate(records):
        expected = {name: column[row] for name, column in flatten_record(check.checks).items()}
        assert_record(record["checks"], expected)
    assert read_csv_rows(check) == list(map(convert_fit_record, records))


@pytest.mark.parametrize(
    "options",
    [
        {"level": 0.9, "prob": "mu > 20", "require": ["mu > 19", "sigma < 2"], "coverage": 0.9},
        {"log": True, "quantity": "arithmetic_mean", "lsl": 10, "usl": 24},
    ],
    ids=["requirements", "capability"],
)
def test_csv_of_a_fit_matches_json(options):
    samples = {"a": [*SAMPLES["a"], np.nan], "b": WITH_OUTLIER if "log" in options else DRIFTING}
    fit = bayesnorm.fit(build_table(samples), **GROUPS, **options)
    assert read_csv_rows(fit) == list(map(convert_fit_record, fit.to_dict()["groups"]))


def test_csv_of_an_ungrouped_fit_matches_json():
    fit = bayesnorm.fit(["1 mm", "3 mm", "4 mm", "9 mm"])
    assert read_csv_rows(fit) == [convert_fit_record(fit.to_dict())]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        ({"a": SAMPLES["a"], "b": [f"{y} mm" for y in SAMPLES["c"]]}, {"equal_variance": True}),
        (SAMPLES, {"baseline": "b", "require": ["difference < -3", "sigma < 2"], "coverage": 0.9}),
        (
            SAMPLES,
            {"log": True, "quantity": "arithmetic_mean", "lsl": 9, "usl": 24, "prob": "mu < 3"},
        ),
        ({"a": WITH_OUTLIER, "b": DRIFTING, "c": SAMPLES["c"]}, {"require": "mu < 19"}),
        ({"a": SAMPLES["b"], "b": SAMPLES["b"] + np.arange(12) / 100}, {"paired": True}),
    ],
    ids=["unit", "requirements", "capability", "warnings", "paired"],
)
def test_csv_of_a_comparison_matches_json(samples, options):
    comparison = bayesnorm.compare(samples, **options)
    document = comparison.to_dict()
    baseline, records = document["baseline"], document["comparisons"]
    assert read_csv_rows(comparison) == [convert_comparison_record(x, baseline) for x in records]


def compare_suites(**options):
    old = build_table({"a": SAMPLES["a"], "b": SAMPLES["b"], "=removed": SAMPLES["c"]})
    new = build_table({"a": SAMPLES["c"], "b": 2 * SAMPLES["a"]})
    return bayesnorm.compare(old, new, **GROUPS, log=True, **options)


def test_a_matched_comparison_exports_each_label_and_the_skipped_one():
    comparison = compare_suites(require="ratio < 1")
    document, (*rows, skipped_row) = comparison.to_dict(), read_csv_rows(comparison)
    assert document["method"] == "unequal_variance"
    assert [matched["within"] for matched in document["matched"]] == ["a", "b"]
    for row, matched in zip(rows, document["matched"], strict=True):
        expected = convert_comparison_record(*matched["comparisons"], matched["baseline"])
        assert row == expected | {"within": matched["within"]}
    assert [(row["baseline_n"], row["n"]) for row in rows] == [(8, 10), (12, 8)]
    ratios = stats.gmean(SAMPLES["c"]) * 2 / stats.gmean(SAMPLES["b"])
    assert document["overall_ratio"] == pytest.approx(np.sqrt(ratios))
    [skipped] = document["not_compared"]
    answer = {"statement": "ratio < 1", "probability": None, "verdict": "undecided", "doubt": None}
    assert skipped.pop("why")
    assert skipped == {"within": "=removed", "group": "2", "probabilities": [answer]}
    assert skipped_row == dict.fromkeys(rows[0]) | {
        "within": "'=removed",
        "group": "2",
        "baseline": "1",
        "warnings": "",
        "verdict(ratio < 1)": "undecided",
    }


@pytest.mark.parametrize("labels", ["a", "ac"])
def test_a_plan_is_exported(labels):
    options = {"paired": True} if len(labels) > 1 else {}
    data = (SAMPLES[label][:8] for label in labels)
    plan = bayesnorm.plan(*data, margin=0.5, additional_n=10, **options)
    expected = plan.outcome._asdict()
    assert select_keys(plan.to_dict()["plan"], expected) == expected
    [row] = read_csv_rows(plan)
    assert {key: row[f"plan_{key}"] for key in expected} == expected


def test_csv_escapes_labels_and_arrow_does_not():
    comparison = bayesnorm.compare({"=a": SAMPLES["a"], "@b": SAMPLES["b"]})
    [row], [arrow_row] = read_csv_rows(comparison), pa.table(comparison).to_pylist()
    assert (row["baseline"], row["group"]) == ("'=a", "'@b")
    assert arrow_row == row | {"baseline": "=a", "group": "@b"}
    assert pa.table(comparison).schema.field("unit").type == pa.string()


@pytest.mark.parametrize("function", [bayesnorm.check, bayesnorm.compare])
def test_chunk_sizes_do_not_change_an_export(monkeypatch, function):
    table = build_table(SAMPLES | {"d": DRIFTING})
    options = {"equal_variance": True} if function is bayesnorm.compare else {}
    result = function(table, **GROUPS, require="mu > 19", **options)
    expected = result.to_dict(), result.to_csv()
    monkeypatch.setattr(json_exporter, "_CHUNK_ROW_COUNT", 2)
    monkeypatch.setattr(json_exporter, "_MAX_INDENTED_RECORDS", 1)
    monkeypatch.setattr(csv_exporter, "_CHUNK_CELL_COUNT", 1)
    assert (result.to_dict(), result.to_csv()) == expected


@pytest.mark.parametrize("chunk_size", [1, 8, 1000])
@pytest.mark.parametrize("by", [["--by", "g"], []], ids=["grouped", "ungrouped"])
def test_csv_of_draws_matches_the_api(cli, monkeypatch, tmp_path, chunk_size, by):
    monkeypatch.setattr(csv_exporter, "_CHUNK_DRAW_COUNT", chunk_size)
    path = tmp_path / "y.csv"
    path.write_text("g,y\na,1\na,2\na,4\n=b,3\n=b,7\n=b,9\nc,5\nc,6\nc,2\n")
    output = cli("sample", path, "--column", "y", *by, "--draws", 4, "--out", "-").out
    rows = list(csv.DictReader(io.StringIO(output)))
    draws = bayesnorm.fit(path, column="y", by=by[1:], draws=4).draws()
    assert list(rows[0]) == list(draws)
    for name, column in draws.items():
        expected = np.repeat(["a", "'=b", "c"], 4) if name == "group" else column
        assert [parse_cell(name, row[name]) for row in rows] == list(expected)


def test_a_matched_set_holds_all_the_comparisons_with_its_baseline():
    tables = [build_table({"x": y, "z": y + 1}) for y in SAMPLES.values()]
    comparison = bayesnorm.compare(*tables, **GROUPS, equal_variance=True)
    assert comparison.labels == ("x / 2", "x / 3", "z / 2", "z / 3")
    assert [
        (matched["within"], [record["group"] for record in matched["comparisons"]])
        for matched in comparison.to_dict()["matched"]
    ] == [("x", ["2", "3"]), ("z", ["2", "3"])]


def test_the_warnings_of_paired_differences_are_exported():
    before = SAMPLES["b"]
    comparison = bayesnorm.compare(before, before + np.insert(before[1:] / 99, 4, 1), paired=True)
    assert not comparison.groups.warnings and comparison.pairs.warnings
    assert join_codes(comparison.to_dict()) == read_csv_rows(comparison)[0]["warnings"] != ""


def test_a_constant_group_has_no_batches():
    table = build_table({"constant": np.ones(6), "b": SAMPLES["b"]}) | {"lot": np.arange(18) % 3}
    document = bayesnorm.compare(table, **GROUPS, batch="lot").to_dict()
    assert not document["baseline"]["batches"]
    assert [batch["n"] for batch in document["comparisons"][0]["summary"]["batches"]] == [4] * 3


def test_an_interval_is_null_only_if_both_ends_are_unknown():
    lower, upper = np.array([[np.nan, 1, np.nan], [2, np.nan, np.nan]])
    assert json_exporter._zip_intervals(lower, upper) == [(None, 2), (1, None), None]


def test_a_comparison_of_constant_groups_has_no_batches():
    table = build_table({"a": np.ones(6), "b": np.full(6, 2)}) | {"lot": np.arange(12) % 3}
    document = bayesnorm.compare(table, **GROUPS, batch="lot").to_dict()
    assert document["baseline"]["batches"] is None


def test_ar1_estimates_are_exported_even_if_their_mean_does_not_exist():
    [record] = bayesnorm.compare([19, 21], DRIFTING).to_dict()["comparisons"]
    difference = record["if_autocorrelated"]["difference"]
    assert difference["mean"] is None and difference["eti"][0] < 0 < difference["eti"][1]


def test_a_group_without_a_posterior_has_a_row_if_it_has_a_verdict():
    wells = {"well": list("aaabbb"), "y": ["<1", "<1", "<1", "1.1", "1.3", "1.2"]}
    fit = bayesnorm.fit(wells, column="y", by="well", require="mu < 5")
    rows = csv.DictReader(io.StringIO(fit.to_csv()))
    verdicts = [(row["group"], row["verdict(mu < 5)"]) for row in rows]
    assert verdicts == [("b", "met"), ("a", "undecided")]
    assert list(bayesnorm.fit(wells, column="y", by="well").to_pandas()["group"]) == ["b"]
    assert "group" not in fit["b"].to_pandas()


def test_json_has_each_known_standard_error():
    fit = bayesnorm.fit({"y": [1.5, 4, 2.5], "s": [1, 2, 0.5]}, column="y", se="s")
    assert [batch["se"] for batch in fit.to_dict()["batches"]] == [1, 2, 0.5]
