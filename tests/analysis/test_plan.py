"""`plan`, against a simulation of raw values that is judged with scipy.stats."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from tests.support import DEMO, DEMO_VALUES

FUTURE_COUNT = 60_000
# The promised accuracy, 0.01, with little room for the reference's own standard error of 0.002.
TOLERANCE = 0.013
OTHER_VALUES = np.array([131, 104, 140, 122, 119, 151, 108, 127.0])


def extend_samples(samples, m, is_pooled=False):
    """Return each sample followed by m posterior predictive values, with a row for each future."""
    generator, extended = np.random.default_rng(1), []

    def draw_sigma(groups):
        df = sum(len(y) - 1 for y in groups)
        sum_squares = sum(len(y) * y.var() for y in groups)
        return np.sqrt(sum_squares / generator.chisquare(df, (FUTURE_COUNT, 1)))

    pooled_sigma = draw_sigma(samples)
    for y in samples:
        sigma = pooled_sigma if is_pooled else draw_sigma([y])
        mu = generator.normal(y.mean(), sigma / np.sqrt(len(y)))
        new_values = generator.normal(mu, sigma, (FUTURE_COUNT, m))
        extended.append(np.hstack([np.tile(y, (FUTURE_COUNT, 1)), new_values]))
    return extended


def assert_outcome_matches(plan, probabilities):
    assert plan.outcome.met == pytest.approx(np.mean(probabilities >= 0.95), abs=TOLERANCE)
    assert plan.outcome.failed == pytest.approx(np.mean(probabilities <= 0.05), abs=TOLERANCE)


@pytest.mark.parametrize("m", [1, 5, 40])
def test_one_group_matches_a_simulation_of_raw_values(m):
    [y] = extend_samples([DEMO_VALUES], m)
    probabilities = stats.ttest_1samp(y, 113, axis=1, alternative="less").pvalue
    plan = bayesnorm.plan(DEMO_VALUES, require="mu > 113", additional_n=m)
    assert_outcome_matches(plan, probabilities)


def test_a_pooled_sigma_learns_from_every_group():
    samples = {"a": DEMO_VALUES[:4], "b": OTHER_VALUES[:3], "c": OTHER_VALUES[3:6]}
    a, b, _ = extended = extend_samples(list(samples.values()), 3, is_pooled=True)
    df = sum(y.shape[1] - 1 for y in extended)
    variance = sum(y.shape[1] * y.var(axis=1) for y in extended) / df
    scale = np.sqrt(variance * (1 / a.shape[1] + 1 / b.shape[1]))
    probabilities = stats.t.cdf((b.mean(axis=1) - a.mean(axis=1)) / scale, df)
    plan = bayesnorm.plan(samples, require="difference > 0", equal_variance=True, additional_n=3)
    assert_outcome_matches(plan["b"], probabilities)


def test_independent_groups_match_a_simulation_of_raw_values():
    a, b = extend_samples([DEMO_VALUES, OTHER_VALUES], 12)
    variance_ratio = a.var(axis=1, ddof=1) / b.var(axis=1, ddof=1)
    probabilities = stats.f.cdf(1.3**2 * variance_ratio, a.shape[1] - 1, b.shape[1] - 1)
    plan = bayesnorm.plan(DEMO_VALUES, OTHER_VALUES, require="sigma_ratio < 1.3", additional_n=12)
    assert_outcome_matches(plan, probabilities)


def test_pairs_are_planned_as_their_differences():
    before = DEMO_VALUES[:8]
    paired = bayesnorm.plan(before, OTHER_VALUES, paired=True, require="difference > 0", seed=1)
    assert paired.outcome == bayesnorm.plan(OTHER_VALUES - before, require="mu > 0", seed=1).outcome


def test_the_margin_is_reached_with_the_assurance():
    plan = bayesnorm.plan(DEMO_VALUES, margin=8, assurance=0.7, level=0.9)
    [y] = extend_samples([DEMO_VALUES], plan.additional_n)
    half_widths = stats.t.ppf(0.95, y.shape[1] - 1) * stats.sem(y, axis=1)
    assert plan.outcome.met == pytest.approx(np.mean(half_widths <= 8), abs=TOLERANCE)
    fewer = bayesnorm.plan(DEMO_VALUES, margin=8, level=0.9, additional_n=plan.additional_n - 1)
    assert fewer.outcome.met < 0.7 <= plan.outcome.met


def test_a_margin_is_converted_to_the_unit_of_the_data():
    table = {"time (ms)": DEMO_VALUES}
    assert (
        bayesnorm.plan(table, margin="0.005 s").outcome == bayesnorm.plan(table, margin=5).outcome
    )


def test_a_decided_requirement_needs_no_values():
    plan = bayesnorm.plan(DEMO_VALUES, require="mu > 200")
    assert plan.outcome == (0, 0, 1, 0)
    assert "already decide mu > 200: failed" in repr(plan)


def test_an_unreachable_margin_has_no_answer():
    plan = bayesnorm.plan(DEMO_VALUES, margin=1e-6)
    assert plan.to_dict()["plan"]["additional_n"] is None
    assert "Even 1,048,576 more values" in repr(plan)


def test_several_groups_lead_with_the_most_demanding():
    table = {"y": np.r_[DEMO_VALUES, OTHER_VALUES], "g": ["a"] * 10 + ["b"] * 8}
    plan = pickle.loads(pickle.dumps(bayesnorm.plan(table, by="g", require="mu > 112")))
    record = plan.to_dict()["plan"]
    sizes = {row["group"]: row["additional_n"] for row in record["groups"]}
    assert record["additional_n"] == sizes["a"] == plan["a"].additional_n > sizes["b"] == 0


def test_a_withheld_verdict_is_not_called_decided():
    drifting = 100 + np.sin(np.arange(30) / 6)
    with pytest.raises(bayesnorm.Refusal, match="autocorrelated"):
        bayesnorm.plan(drifting, require="mu > 99.8")


def test_the_command_writes_its_files_and_exits_with_0(cli, tmp_path):
    document = cli.run_json("plan", DEMO, "--require", "mu > 110", "--out", "results")
    assert document["plan"]["additional_n"] == pytest.approx(60, rel=0.1)
    assert json.loads((tmp_path / "results/plan.json").read_text()) == document
    assert (tmp_path / "results/plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("output_format", ["text", "markdown", "html", "csv"])
def test_each_format_has_the_answer(cli, output_format):
    arguments = ("plan", DEMO, "--margin", 5, "--additional-n", 77, "--format", output_format)
    assert (",77," if output_format == "csv" else "77 more values") in cli(*arguments).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs one goal"),
        ({"margin": 1, "require": "mu > 1"}, "needs one goal"),
        ({"margin": -1}, "positive"),
        ({"margin": 1, "model": "t"}, "only for independent normal values"),
        ({"require": ["mu > 1", "difference > 0"]}, "about one group"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(bayesnorm.Refusal, match=message):
        bayesnorm.plan(DEMO_VALUES, **options)


def test_an_undecided_requirement_points_to_plan_where_that_applies(cli):
    arguments = ("summary", DEMO, "--require", "mu > 110")
    assert "'bayesnorm plan'" in cli(*arguments).err
    assert "plan" not in cli(*arguments, "--model", "t").err


def test_dependent_values_get_no_plan():
    with pytest.raises(bayesnorm.Refusal, match="not independent"):
        bayesnorm.plan(100 + np.sin(np.arange(30) / 6), margin=0.4)


def test_a_group_without_a_plan_is_named_beside_the_answer():
    table = {"y": [*DEMO_VALUES, 5], "g": ["a"] * 10 + ["b"]}
    plan = bayesnorm.plan(table, by="g", require="mu > 50")
    assert "leaves out 'b'" in repr(plan)
    assert [row["group"] for row in plan.to_dict()["plan"]["not_planned"]] == ["b"]


def test_a_fit_is_planned_as_its_data():
    expected = bayesnorm.plan(DEMO_VALUES, margin=5).outcome
    assert bayesnorm.plan(bayesnorm.fit(DEMO_VALUES), margin=5).outcome == expected


def test_paired_plan_on_the_log_scale_equals_that_of_the_log_differences():
    before = np.array([10.2, 14.1, 9.7, 20.3, 12.8, 17.5])
    after = before * [1.1, 1.02, 1.13, 0.99, 1.08, 1.12]
    paired = bayesnorm.plan(before, after, paired=True, log=True, require="ratio < 1.1", seed=0)
    single = bayesnorm.plan(np.log(after / before), require=f"mu < {np.log(1.1)}", seed=0)
    assert paired.additional_n == single.additional_n > 0
