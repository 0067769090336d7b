import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support import DEMO, DEMO_VALUES, NEWCOMB, PRIOR, assert_proportion, join_lines

FOUR = ["factored", "joint", "mixture", "predictive"]
GROUPS = "g,y\n" + join_lines(
    f"{'ab'[index % 2]},{value}" for index, value in enumerate(DEMO_VALUES)
)
SLEEP = "a,b\n0.7,1.9\n-1.6,0.8\n-0.2,1.1\n-1.2,0.1\n-0.1,-0.1\n3.4,4.4\n,9\n3.7,5.5\n0.8,1.6\n"
TWO_COLUMNS = ("--column", "a", "--column", "b")


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_the_same_input_gives_the_same_bytes_and_plot_redraws_them(cli, kind):
    Path("c.yaml").write_text("figures: {mu_limits: [90, 150], label: height}\n")
    options = (DEMO, "-c", "c.yaml", "--image-format", kind, "--seed", 3, "--draws", 200, *PRIOR)
    assert cli("run", *options, "-o", "one").status == 0
    assert sorted(read_files("one")) == sorted(
        ["draws.csv", "summary.json", *(f"{name}.{kind}" for name in FOUR)]
    )
    cli("sample", *options[:3], *options[5:], "-o", "two")
    assert "saved in two/summary.json" in cli("plot", "-o", "two", "--image-format", kind).err
    assert read_files("one") == read_files("two")
    times = {path.name: path.stat().st_mtime_ns for path in Path("one").iterdir()}
    assert times["summary.json"] == max(times.values())


def test_draws_are_at_full_precision_and_can_stream(cli):
    completed = cli("sample", DEMO, "--seed", 0, "--out", "-")
    assert completed.out.startswith("mu,sigma,sigma2,y_new\n") and not list(Path().iterdir())
    generator = np.random.RandomState(0)
    sigma2 = 9 * DEMO_VALUES.var(ddof=1) / generator.chisquare(9, 1000)
    mu = 118 + np.sqrt(sigma2 / 10) * generator.randn(1000)
    expected = [mu, sigma2**0.5, sigma2, mu + sigma2**0.5 * generator.randn(1000)]
    np.testing.assert_allclose(
        np.loadtxt(io.StringIO(completed.out), delimiter=",", skiprows=1).T, expected, rtol=1e-14
    )


@pytest.mark.parametrize(("options", "quantity"), [("--model ar1", "rho"), ("--batch g", "tau")])
def test_model_specific_quantity_is_in_every_output(cli, options, quantity):
    content = GROUPS + "c,101\nc,140\n"
    result = cli.run_json("sample", *options.split(), "--prob", f"{quantity} < 0.5", stdin=content)
    draws = np.genfromtxt("out/draws.csv", delimiter=",", names=True)
    assert (
        draws.dtype.names == ("mu", "sigma", "sigma2", "y_new", quantity)
        and result["posterior"] is None
    )
    assert_proportion(draws[quantity] < result[quantity]["median"], 0.5)
    assert f"\n{quantity} " in cli("summary", *options.split(), stdin=content).out
    assert quantity == "rho" or [(item["batch"], item["n"]) for item in result["batches"]][2] == (
        "c",
        2,
    )


def test_plot_without_data_or_saved_run_names_both_remedies(cli):
    message = cli.run_expecting_error("plot", stdin="1\n2\n")
    assert "plot data.csv" in message and "sample data.csv" in message


def test_grouped_runs_draw_groups_and_name_other_figures_safely(cli):
    content = GROUPS.replace("a,", "../$x^{,").replace("b,", "=日本\x1b[31m,")
    completed = cli("run", "--by", "g", "--draws", 3, stdin=content)
    assert "\x1b" not in completed.out + completed.err
    rows = list(csv.reader(Path("out/draws.csv").read_text().splitlines()))
    assert [row[0] for row in rows[::3]] == ["group", "../$x^{", "'=日本\\x1b[31m"]
    cli("plot", "--figure", "joint", "--image-format", "svg")
    assert sorted(read_files("out")) == [
        "draws.csv",
        "groups.png",
        "joint-x.svg",
        "joint-日本_31m.svg",
        "summary.json",
    ]
    assert "../$x^{" in Path("out/joint-x.svg").read_text()


def test_stale_figures_get_a_note(cli):
    cli("plot", DEMO, "--figure", "joint")
    assert "another run" not in cli("sample", DEMO).err
    assert "'joint.png' in out: from another run" in cli("sample", NEWCOMB).err


def test_summary_statistics_replace_data(cli):
    result = cli.run_json("summary", "--n", 10, "--mean", 118, "--sd", DEMO_VALUES.std(ddof=1))
    assert result["mu"]["eti"] == pytest.approx(
        cli.run_json("summary", DEMO)["mu"]["eti"], rel=1e-14
    )


def test_csv_holds_the_same_numbers_as_json(cli):
    options = ("check", "--by", "g", "--prob", "mu > 110", "--coverage", 0.9)
    rows = list(csv.DictReader(io.StringIO(cli(*options, "--format", "csv", stdin=GROUPS).out)))
    for row, group in zip(rows, cli.run_json(*options, stdin=GROUPS)["groups"], strict=True):
        assert (row["group"], row["sigma2_sd"]) == (group["group"], "")
        assert float(row["sigma_hdi_upper"]) == group["sigma"]["hdi"][1]
        assert float(row["P(mu > 110)"]) == group["probabilities"][0]["probability"]
        assert float(row["tolerance_lower_bound"]) == group["tolerance"]["lower_bound"]
        assert float(row["min_p_lower"]) == group["checks"]["min"]["p_lower"]


def test_many_groups_give_valid_json_and_condensed_warnings(cli):
    content = "g,y\n" + join_lines(f"s{g},{y}" for g in range(300) for y in (1, 2 + g, "NA"))
    completed = cli("summary", "--by", "g", "--format", "json", stdin=content)
    result = json.loads(completed.out)
    assert completed.err.count("\n") == 1 and "300 of 300 groups" in completed.err
    assert [item["warnings"][0]["code"] for item in result["groups"]] == ["missing_values"] * 300


def test_conjugate_update_matches_the_formula(cli):
    result = cli.run_json("summary", DEMO, *PRIOR)["posterior"]
    ss = 3 * 15**2 + 9 * DEMO_VALUES.var(ddof=1) + 2 * 10 * 18**2 / 12
    assert result == pytest.approx(
        {"mu_n": 115, "kappa_n": 12, "nu_n": 13, "sigma_n": (ss / 13) ** 0.5}
    )
    assert cli.run_json("summary", *PRIOR, stdin="5\n5\n")["posterior"]["nu_n"] == 5


@pytest.mark.parametrize("options", [(), ("--log",)])
def test_sequential_update_equals_joint_fit(cli, options):
    first, second = "g,y\na,1\na,3\nb,5\nb,6\nc,2\n", "g,y\nc,7\na,9\nd,1\nd,2\n"
    cli("sample", "--by", "g", *options, stdin=first)
    in_turn = cli.run_json(
        "sample", "--by", "g", *options, "--prior-from", "out/summary.json", stdin=second
    )
    at_once = cli.run_json("summary", "--by", "g", *options, stdin=first + second[4:])
    by_label = {item["group"]: item["posterior"] for item in in_turn["groups"]}
    assert by_label == {
        item["group"]: pytest.approx(item["posterior"]) for item in at_once["groups"]
    }
    assert cli("plot", "--figure", "prior", "--dpi", 30).status == 0


def test_prior_chain_preserves_precision_with_a_large_offset(cli):
    first, second = (
        join_lines(f"10000000000000.{digit}" for digit in digits) for digits in ("124", "57")
    )
    cli("sample", stdin=first)
    in_turn = cli.run_json("summary", "--prior-from", "out/summary.json", stdin=second)["posterior"]
    assert in_turn == pytest.approx(
        cli.run_json("summary", stdin=first + second)["posterior"], rel=1e-14
    )


def test_plot_uses_saved_dpi_and_accepts_the_run_config(cli):
    Path("c.yaml").write_text("column: y\nlog: true\n")
    cli("run", DEMO, "-c", "c.yaml", "--dpi", 40)
    before = read_files("out")
    assert cli("plot", "-c", "c.yaml").status == 0 and read_files("out") == before
    assert "from another run" in cli("plot", NEWCOMB, "--dpi", 40).err


def test_prior_on_another_scale_is_refused(cli):
    cli("sample", DEMO)
    assert "do not mix" in cli.run_expecting_error(
        "summary", DEMO, "--log", "--prior-from", "out/summary.json"
    )
    assert "line 3" in cli.run_expecting_error("summary", "--log", stdin="y\n1\n0\n2\n")


def test_log_reports_in_data_units(cli):
    options = ("--prob", "y_new > 150", "--coverage", 0.9)
    result = cli.run_json("sample", DEMO, "--log", *options)
    logs = cli.run_json(
        "summary",
        "--prob",
        f"y_new > {np.log(150)}",
        *options[2:],
        stdin=join_lines(np.log(DEMO_VALUES)),
    )
    assert result["geometric_mean"]["eti"] == pytest.approx(np.exp(logs["mu"]["eti"]))
    assert result["tolerance"]["interval"] == pytest.approx(np.exp(logs["tolerance"]["interval"]))
    assert result["probabilities"][0]["probability"] == pytest.approx(
        logs["probabilities"][0]["probability"]
    )
    assert 110 < np.median(np.loadtxt("out/draws.csv", delimiter=",", skiprows=1)[:, 3]) < 125


def test_tail_probabilities_are_accurate_and_never_print_as_0_or_1(cli):
    options = (
        "summary",
        DEMO,
        "--prob",
        "mu > 1000",
        "--prob",
        "1000 >= mu",
        "--prob",
        "2000 > mu > 1000",
    )
    tail = stats.t(9, 118, stats.sem(DEMO_VALUES)).sf
    result = [item["probability"] for item in cli.run_json(*options)["probabilities"]]
    assert result == pytest.approx([tail(1000), 1, tail(1000) - tail(2000)], rel=1e-10, abs=0)
    assert ") < 0.000001\n" in cli(*options).out and ") > 0.999999\n" in cli(*options).out


def test_an_unmet_requirement_names_its_group_and_still_writes(cli):
    completed = cli("sample", "--by", "g", "--require", "mu > 102", "-q", stdin=GROUPS)
    assert (completed.status, completed.err.count("\n")) == (3, 1) and "for 'b'" in completed.err
    assert "mu > 102" in completed.err and Path("out/summary.json").exists()
    assert cli("summary", "--by", "g", "--require", "mu > 50", stdin=GROUPS).status == 0
    assert cli("summary", "--by", "g", "--require", "mu > 50", stdin=GROUPS + "c,1\n").status == 3


def test_check_finds_the_newcomb_outliers(cli):
    result = cli.run_json("check", NEWCOMB, "-o", "out")
    assert result["checks"]["min"]["p_lower"] == pytest.approx(4.5988336e-7, rel=1e-6)
    assert [(item["line"], item["value"]) for item in result["outliers"]] == [(7, -44), (11, -2)]
    assert sorted(read_files("out")) == ["check.json", "check.png"]


def test_outliers_are_found_in_large_samples_and_despite_masking(cli):
    values = np.random.default_rng(0).normal(size=300_000).round(3)
    values[[5, 200_000, 250_000]] = 900, -40, 900
    result = cli.run_json("check", stdin=join_lines(values))["outliers"]
    assert sorted(item["line"] for item in result) == [6, 200_001, 250_001]


def test_compare_in_each_mode(cli):
    a, b = np.genfromtxt(io.StringIO(SLEEP), delimiter=",", skip_header=1).T
    both = ~np.isnan(a)
    paired = cli.run_json("compare", *TWO_COLUMNS, "--paired", stdin=SLEEP)
    [result] = paired["comparisons"]
    assert result["difference"]["eti"] == pytest.approx(
        stats.ttest_rel(b[both], a[both]).confidence_interval()
    )
    assert (result["sigma_ratio"], result["summary"]["data"]["missing"]) == (None, 1)
    [result] = cli.run_json(
        "compare", *TWO_COLUMNS, "--no-paired", "--equal-variance", "--baseline", "b", stdin=SLEEP
    )["comparisons"]
    assert result["difference"]["eti"] == pytest.approx(
        stats.ttest_ind(a[both], b).confidence_interval()
    )
    assert (
        "'b' is 2.01 higher than that of 'a'"
        in cli("compare", *TWO_COLUMNS, "--no-paired", stdin=SLEEP).out
    )


def test_compare_files_with_a_large_offset(cli):
    Path("before.txt").write_text(join_lines(f"10000000000000.{digit}" for digit in "123"))
    Path("after.txt").write_text(join_lines(f"10000000000000.{digit}" for digit in "246"))
    for mode in ((), ("--paired",)):
        result = cli.run_json(
            "compare", "after.txt", "before.txt", "--baseline", "before", *mode, "-o", "out"
        )
        assert result["comparisons"][0]["difference"]["median"] == pytest.approx(0.2, rel=1e-14)
    assert sorted(read_files("out")) == ["compare.json", "compare.png"]
    message = cli.run_expecting_error("compare", "before.txt", DEMO, "--paired")
    assert "3 rows" in message and "has 10" in message


def test_requirement_on_ratio_sets_exit_status(cli):
    content = "g,y\n" + join_lines(
        f"{g},{y * slow}" for g, slow in (("old", 1), ("new", 1.1)) for y in (1, 1.01, 1.02, 0.99)
    )
    result = cli.run_json(
        "compare", "--by", "g", "--log", "--require", "ratio < 1.02", stdin=content, status=3
    )
    assert result["comparisons"][0]["ratio"]["median"] == pytest.approx(1.1)
    assert "10.00% higher" in cli("compare", "--by", "g", "--log", stdin=content).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("summary --level nan", "--level"),
        ("summary --level 95", "--level"),
        ("sample --draws 1e12", "--draws"),
        ("run --dpi 100000", "--dpi"),
        ("summary --mu0 1 --nu0 1", "--kappa0, --sigma0"),
        ("summary --n 5 --mean 1", "--sd"),
        ("summary x.csv --n 5 --mean 1 --sd 1", "DATA"),
        ("summary --stats --log", "--log"),
        ("summary --prob __import__('os')", "not a statement"),
        ("summary --prob sigam<1", "Did you mean 'sigma'"),
        ("summary --prob 2<mu<1", "cannot hold"),
        ("summary --prob difference>0", "compare"),
        ("compare --prob ratio>1", "--log"),
        ("compare --paired --prob sigma_ratio>1", "does not exist"),
        ("compare --equal-variance --prior-from x", "no exact answer"),
        ("run --out -", "sample"),
        ("plot --log", "needs DATA"),
        ("plot --usl high", "needs DATA"),
        ("summary --sheet a --sheet b", "takes one value"),
        ("summary --df 3", "--model t"),
        ("summary --model t --batch day", "cannot be combined"),
        ("summary --model ar1 --prior-from x", "takes a prior"),
        ("summary --rounded 1 --stats", "values themselves"),
        ("summary --prob rho>0", "--model ar1"),
        ("check --model t", "plain normal"),
        ("compare --pair-by id --rounded 1", "paired differences"),
    ],
)
def test_conflicting_options_exit_with_2(cli, arguments, cause):
    assert cause in cli.run_expecting_error(*arguments.split(), status=2)


@pytest.mark.parametrize("exponent", [-140, -20, 20, 140])
def test_results_are_scale_equivariant(cli, exponent):
    result = cli.run_json(
        "summary", stdin=join_lines(f"{value}e{exponent}" for value in DEMO_VALUES)
    )
    assert result["sigma"]["hdi"] == pytest.approx(
        np.array([11.1373702171286, 29.8600993226368]) * 10.0**exponent, rel=1e-12, abs=0
    )


@pytest.mark.parametrize(
    "content", ["1e300\n2e300\n", "1e-300\n2e-300\n", "1e308\n-1e308\n1.7e308\n"]
)
def test_overflowing_variance_is_refused(cli, content):
    assert "other units" in cli.run_expecting_error("summary", stdin=content)
    assert cli("summary", "--log", stdin=content.replace("-1e", "1.1e")).status == 0
