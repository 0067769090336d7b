"""Constant, tied and zero values, the normal model's veto, blocks, and the README's gate."""

import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from tests.support import join_lines

NOISE = np.array([1, 1.01, 0.99, 1.005, 0.995, 1.002])
GATE = {"log": True, "require": "ratio < 1.02", "undecided": "pass"}
SUITE = {"column": "y", "by": "name"}


def build_suite(**benchmarks):
    names = [name for name, values in benchmarks.items() for _ in values]
    return {"name": names, "y": np.concatenate(list(benchmarks.values())).astype(float)}


def get_verdicts(comparison):
    rows = csv.DictReader(io.StringIO(comparison.to_csv()))
    return {row.get("within"): row["verdict(ratio < 1.02)"] for row in rows}


MODELS = [
    {},
    {"model": "t"},
    {"model": "ar1"},
    {"rounded": 0.001},
    {"equal_variance": True},
    {"paired": True},
    {"paired": True, "model": "t"},
]


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_constant_and_zero_groups_get_verdicts_in_every_format(options):
    cases = {
        "doubled": ([100] * 6, [200] * 6, "failed"),
        "same": ([64] * 6, [64] * 6, "met"),
        "now_varies": ([1] * 6, 3 * NOISE, "failed"),
        "now_constant": (3 * NOISE, [1] * 6, "met"),
        "zeros": ([0] * 6, [0] * 6, "met"),
        "from_zero": ([0] * 6, 3 * NOISE, "failed"),
        "to_zero": ([2] * 6, [0] * 6, "met"),
        "some_zeros": (NOISE, [0, 1, 2, 1, 0, 1], "undecided"),
        "varies": (NOISE, NOISE[::-1], "met"),
    }
    old, new, expected = ({name: case[k] for name, case in cases.items()} for k in range(3))
    result = bayesnorm.compare(build_suite(**old), build_suite(**new), **SUITE, **GATE, **options)
    assert get_verdicts(result) == expected
    ratios = dict(zip(result.labels, result.ratio.median, strict=True))
    assert [ratios[name] for name in ("doubled", "same", "zeros", "from_zero", "to_zero")] == [
        2,
        1,
        1,
        np.inf,
        0,
    ]
    records = {row["within"]: row["comparisons"][0] for row in result.to_dict()["matched"]}
    assert records["from_zero"]["ratio"]["median"] is None
    assert records["zeros"]["summary"]["data"]["n"] == 6
    for report in (str(result), result.to_markdown(), result.to_html()):
        assert "mu is exactly log(200)" in report
    assert result["doubled"].ratio.eti == (2, 2) and not result["doubled"].passed


@pytest.mark.parametrize("options", MODELS[:4], ids=str)
def test_a_constant_side_shifts_the_other_posterior(options):
    values = [9.1, 10.4, 9.7, 13.0, 10.2, 9.9, 10.1]
    mu = bayesnorm.fit(values, **options).mu
    forward = bayesnorm.compare([4] * 3, values, **options).difference
    backward = bayesnorm.compare(values, [4] * 3, **options).difference
    assert forward.eti == pytest.approx(np.array(mu.eti) - 4)
    assert backward.eti == pytest.approx(4 - np.array(mu.eti)[::-1])
    assert backward.hdi == pytest.approx(4 - np.array(mu.hdi)[::-1], rel=1e-5)
    assert backward.cdf(-6.5) == pytest.approx(mu.sf(10.5))


@pytest.mark.parametrize(
    ("statement", "passed"),
    [
        ("ratio <= 1.02", True),
        ("ratio < 1.02", False),
        ("1.02 ≥ ratio", True),
        ("1 < ratio <= 1.02", True),
        ("2 >= ratio > 1.02", False),
        ("ratio >= 1.02", True),
    ],
)
def test_an_exact_value_on_the_bound_follows_the_operator(statement, passed):
    assert bayesnorm.compare([100] * 3, [102] * 3, **GATE | {"require": statement}).passed == passed


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ([5] * 3, [5] * 3, "the same as"),
        ([0] * 3, [0] * 3, "the same as"),
        ([2] * 3, [200] * 3, "9900% higher"),
        ([0] * 3, NOISE, "infinitely higher"),
        (NOISE, [0] * 3, "100% lower"),
    ],
)
def test_a_single_exact_comparison_is_reported_and_drawn(old, new, sentence):
    result = bayesnorm.compare(old, new, log=True)
    assert sentence in str(result) and sentence in result.to_html()


def test_only_mu_is_known_for_a_constant_group():
    result = bayesnorm.compare([3] * 4, NOISE, usl=5, coverage=0.9)
    groups = result.groups
    assert groups.mu.median[0] == 3 and np.isnan(groups.sigma.median[0])
    assert groups.ppk.median[1] == pytest.approx(bayesnorm.fit(NOISE, usl=5).ppk.median)
    assert groups.draws(5)["mu"][:5].tolist() == [3] * 5
    assert groups.figure().axes


def test_identical_paired_differences_are_exact(cli):
    options = ("compare", "--column", "a", "--column", "b", "--paired")
    result = cli.run_json(*options, stdin="a,b\n1.1,1.3\n2.2,2.4\n3.7,3.9\n")
    assert result["comparisons"][0]["difference"]["eti"] == [0.2, 0.2]


@pytest.mark.parametrize("values", [[1], [1, 1], [0, 0], [0, 1, 1.1, 0.9]])
def test_an_uncomputable_comparison_never_passes(values):
    old, new = build_suite(a=NOISE, b=NOISE), build_suite(a=NOISE, b=values)
    result = bayesnorm.compare(old, new, **SUITE, **GATE)
    assert get_verdicts(result) == {"a": "met", "b": "undecided"}
    assert not result.passed and "'b' could not be computed" in str(result)


def test_other_uncomputable_requirements_never_pass():
    assert not bayesnorm.compare([3] * 4, NOISE, require="sigma_ratio < 2", undecided="pass").passed
    suite = build_suite(a=NOISE, b=[1])
    assert not bayesnorm.fit(suite, **SUITE, require="mu < 5", undecided="pass").passed


@pytest.mark.parametrize("paired", [False, True])
def test_the_normal_model_fails_what_t_discounts(paired):
    old, new = 1 + 0.02 * np.random.default_rng(0).normal(size=(2, 400))
    new[::20] *= 40
    result = bayesnorm.compare(old, new, model="t", paired=paired, **GATE)
    assert result.probability("ratio < 1.02") > 0.95 and not result.passed
    assert "is failed: the t model discounts outliers" in str(result)
    assert "t location" in str(result) and "geometric mean" not in str(result)


def build_batches(means, run_count):
    """`means` maps a side to each batch's mean. Runs are spread evenly about that."""
    offsets = 0.1 * (np.arange(run_count) - (run_count - 1) / 2)
    rows = (
        f"{side},day{index},{mean + offset}"
        for side, values in means.items()
        for index, mean in enumerate(values)
        for offset in offsets
    )
    return "side,day,y\n" + join_lines(rows)


@pytest.mark.parametrize(("batch_count", "run_count"), [(4, 3), (2, 3), (3, 1)])
def test_shared_batches_are_blocks(cli, batch_count, run_count):
    old, new = [10, 14, 8, 12][:batch_count], [11.1, 14.9, 9.2, 13][:batch_count]
    table = build_batches({"old": old, "new": [*new, 50]}, run_count)
    options = ("compare", "--column", "y", "--by", "side", "--batch", "day")
    result = cli.run_json(*options, stdin=table)
    expected = stats.ttest_rel(new, old).confidence_interval()
    assert result["comparisons"][0]["difference"]["eti"] == pytest.approx(expected)
    [warning] = [warning for warning in result["warnings"] if warning["code"] == "unmatched"]
    assert f"'day{batch_count}'" in warning["message"] and result["method"] == "blocked"
    assert "shared batches are blocks" in cli(*options, "--format", "html", stdin=table).out


def test_batches_that_are_not_shared_leave_the_groups_independent(cli):
    table = build_batches({"old": [10, 14, 8]}, 3) + join_lines(
        f"new,{day},{y}" for day in ("day0", "x", "z") for y in (20, 20)
    )
    options = ("compare", "--column", "y", "--by", "side", "--batch", "day", "--format", "json")
    result = json.loads(cli(*options, stdin=table).out)
    lower, upper = result["baseline"]["mu"]["eti"]
    assert result["method"] == "unequal_variance"
    assert result["comparisons"][0]["difference"]["eti"] == pytest.approx([20 - upper, 20 - lower])


def simulate_timings(kind, generator, benchmark_count, run_count=15):
    shape = (benchmark_count, run_count)
    noise = 1 + 0.01 * generator.normal(size=shape)
    spikes = np.where(generator.random(shape) < 0.05, generator.uniform(1.5, 3, shape), 1)
    simulate_timings = {
        "constant": np.ones(shape),
        "tied": np.where(generator.random(shape) < 0.1, 1.01, 1),
        "drifting": noise * np.exp(0.03 * generator.normal(size=shape).cumsum(axis=1)),
        "spiky": noise * spikes,
    }
    return 100 * simulate_timings[kind]


def run_gate(old, new, **options):
    """Whether each benchmark, a row of `old` and `new`, passes on its own."""
    suites = (build_suite(**{f"b{k}": row for k, row in enumerate(side)}) for side in (old, new))
    result = bayesnorm.compare(*suites, **SUITE, **GATE, **options)
    assert len(result) == len(old)
    return np.array([verdict != "failed" for verdict in get_verdicts(result).values()])


@pytest.mark.parametrize("model", ["t", None])
@pytest.mark.parametrize("kind", ["constant", "tied", "drifting", "spiky"])
def test_a_doubled_benchmark_never_passes(kind, model):
    generator = np.random.default_rng(1)
    old, new = (simulate_timings(kind, generator, 50) for _ in range(2))
    assert not run_gate(old, 2 * new, model=model).any()


def test_a_doubled_benchmark_with_one_run_never_passes():
    old, new = build_suite(a=NOISE, b=NOISE), build_suite(a=NOISE, b=[2])
    assert not bayesnorm.compare(old, new, model="t", **SUITE, **GATE).passed


@pytest.mark.parametrize("run_count", [1, 5])
def test_a_doubled_benchmark_never_passes_in_three_shared_jobs(run_count):
    generator, shape = np.random.default_rng(2), (50, 3, 2, run_count)
    name, job, side, _ = np.indices(shape).reshape(4, -1)
    logs = 0.2 * generator.normal(size=(50, 3, 1, 1)) + 0.03 * generator.normal(size=shape)
    table = {"name": name, "job": job, "side": side, "y": np.exp(logs).ravel() * (1 + side)}
    result = bayesnorm.compare(table, column="y", by="side", within="name", batch="job", **GATE)
    assert list(get_verdicts(result).values()) == ["failed"] * 50


def test_unchanged_spiky_code_passes():
    generator = np.random.default_rng(3)
    old, new = (simulate_timings("spiky", generator, 300) for _ in range(2))
    assert run_gate(old, new, model="t").mean() >= 0.95


def test_a_hyperfine_time_of_zero_is_explained(cli):
    times = {"a": [1, 2, 3], "b": [1, 2, 4], "c": [0, 1, 2]}
    export = json.dumps({"results": [{"command": k, "times": v} for k, v in times.items()]})
    assert "run it with -N" in cli("compare", "--log", stdin=export).err


@pytest.mark.parametrize(
    "options",
    [{"where": "t < 1000"}, {"rounded": 0.01}, {"mu0": 1, "kappa0": 1, "nu0": 1, "sigma0": 1}],
)
def test_a_bare_number_in_an_option_is_refused_on_values_in_several_units(options):
    with pytest.raises(bayesnorm.Refusal, match="several units"):
        bayesnorm.fit({"t": ["1.02 s", "980 ms", "990 ms", "1010 ms"]}, **options)
