"""Verdicts, and the safeguards of the default model."""

import numpy as np
import pytest
from scipy import signal, stats

import bayesnorm
from tests.support import DEMO, NEWCOMB, PRIOR, join_lines


def simulate_ar1(count, n, rho, seed=0):
    noise = np.random.default_rng(seed).normal(size=(count, n + 50))
    return signal.lfilter([1], [1, -rho], noise)[:, 50:]


def build_table(samples):
    return {"g": np.repeat(np.arange(len(samples)), samples.shape[1]), "y": samples.ravel()}


def get_verdicts(samples, requirement, **options):
    fit = bayesnorm.fit(build_table(samples), column="y", by="g", require=requirement, **options)
    return np.array([item["probabilities"][0]["verdict"] for item in fit.to_dict()["groups"]])


[DRIFTING] = simulate_ar1(1, 60, 0.7, seed=1)
# Between the bounds that the plain model and ar1 are sure of.
BORDERLINE = f"mu > {DRIFTING.mean() - 2.2 * stats.sem(DRIFTING):.4f}"


@pytest.mark.parametrize(
    ("bound", "verdict", "statuses"),
    [(100, "met", (0, 0)), (115, "undecided", (3, 0)), (140, "failed", (3, 3))],
)
def test_probability_determines_the_verdict(cli, bound, verdict, statuses):
    for undecided, status in zip(("fail", "pass"), statuses, strict=True):
        options = ("summary", DEMO, "--require", f"mu > {bound}", "--undecided", undecided)
        assert cli.run_json(*options, status=status)["probabilities"][0]["verdict"] == verdict
    assert f"({verdict})" in cli(*options).out


@pytest.mark.parametrize(("n", "at_most"), [(50, 0.07), (20, 0.095)])
def test_false_pass_rate_is_low_under_autocorrelation(n, at_most):
    samples = simulate_ar1(800, n, 0.6)
    assert (get_verdicts(samples, "mu > 0", model="normal") == "met").mean() > 0.17
    assert (get_verdicts(samples, "mu > 0") == "met").mean() < at_most


def test_safeguard_rarely_withholds_met_for_independent_data():
    samples = simulate_ar1(1000, 30, 0) + 0.5
    plain, safeguarded = (
        get_verdicts(samples, "mu > 0", model=model) for model in ("normal", None)
    )
    assert (plain == "met").mean() > 0.8 and (plain != safeguarded).mean() < 0.025


def test_met_requires_agreement_of_ar1(cli):
    options, data = ("summary", "--require", BORDERLINE, "-q"), join_lines(DRIFTING)
    [plain] = cli.run_json(*options, "--model", "normal", stdin=data)["probabilities"]
    [safeguarded] = cli.run_json(*options, stdin=data, status=3)["probabilities"]
    assert (plain["verdict"], safeguarded["verdict"]) == ("met", "undecided")
    assert safeguarded["probability"] == plain["probability"]
    message = cli(*options, stdin=data).err
    assert "autocorrelated" in message and "--model normal overrides" in message


def test_a_safeguard_leaves_a_failure_failed():
    assert get_verdicts(DRIFTING[None], BORDERLINE.replace(">", "<")).tolist() == ["failed"]


def test_ar1_interval_is_reported_with_the_warning(cli):
    under_ar1 = cli.run_json("summary", "--model", "ar1", stdin=join_lines(DRIFTING))["mu"]
    assert cli.run_json("summary", stdin=join_lines(DRIFTING))["if_autocorrelated"] == {
        "mu": under_ar1
    }
    assert "Allowing for autocorrelation" in cli("summary", "-q", stdin=join_lines(DRIFTING)).out
    assert cli.run_json("summary", DEMO)["if_autocorrelated"] is None


def test_sorted_data_are_exempt(cli):
    result = cli.run_json("summary", "--require", BORDERLINE, stdin=join_lines(np.sort(DRIFTING)))
    assert result["if_autocorrelated"] is None


@pytest.mark.parametrize("paired", [False, True])
def test_a_comparison_consults_ar1_too(paired):
    steady = simulate_ar1(1, 60, 0, seed=2)[0] / 10
    plain = bayesnorm.compare(steady, DRIFTING, paired=paired, model="normal")
    gate = f"difference > {plain.difference.quantile(0.03)}"
    assert bayesnorm.compare(steady, DRIFTING, paired=paired, model="normal", require=gate).passed
    safeguarded = bayesnorm.compare(steady, DRIFTING, paired=paired, require=gate)
    under_ar1 = safeguarded.to_dict()["comparisons"][0]["if_autocorrelated"]["difference"]["eti"]
    assert under_ar1 == pytest.approx(
        bayesnorm.compare(steady, DRIFTING, paired=paired, model="ar1").difference.eti
    )
    assert not safeguarded.passed and "Allowing for autocorrelation" in str(safeguarded)


def test_a_sorted_side_is_not_taken_for_drift():
    steady = simulate_ar1(1, 60, 0, seed=2)[0]
    shuffled, ordered = (
        bayesnorm.compare(side, DRIFTING).to_dict()["comparisons"][0]["if_autocorrelated"]
        for side in (steady, np.sort(steady))
    )
    assert ordered["difference"]["eti"] == pytest.approx(shuffled["difference"]["eti"], abs=0.1)


def test_autocorrelation_warning_withholds_met_under_a_prior(cli):
    result = cli.run_json(
        "summary", *PRIOR, "--require", "mu > 0", stdin=join_lines(DRIFTING + 100), status=3
    )
    assert (result["probabilities"][0]["verdict"], result["if_autocorrelated"]) == (
        "undecided",
        None,
    )


@pytest.mark.parametrize(
    ("requirement", "verdict"),
    [
        ("y_new > 0", "undecided"),
        ("ppk > 1", "undecided"),
        ("out_of_spec < 1%", "undecided"),
        ("y_new > 60", "failed"),
        ("mu > 0", "met"),
    ],
)
def test_outlier_warning_withholds_met_for_tail_quantities(requirement, verdict):
    fit = bayesnorm.fit(NEWCOMB, usl=100, require=requirement)
    assert fit.to_dict()["probabilities"][0]["verdict"] == verdict
    assert bayesnorm.fit(NEWCOMB, usl=100, require=requirement, model="normal").passed == (
        verdict != "failed"
    )


def test_the_t_model_passes_unchanged_code_with_spikes():
    generator, shape = np.random.default_rng(0), (200, 30)

    def simulate_timings():
        spikes = np.where(generator.random(shape) < 0.05, generator.uniform(1.5, 3, shape), 1)
        return build_table((1 + 0.01 * generator.normal(size=shape)) * spikes)

    sides, options = (
        (simulate_timings(), simulate_timings()),
        {"column": "y", "by": "g", "log": True},
    )
    robust, plain = (
        bayesnorm.compare(*sides, model=model, **options).probability("ratio < 1.02") >= 0.95
        for model in ("t", None)
    )
    assert robust.mean() >= 0.95 and plain.mean() < 0.35


@pytest.mark.parametrize("requirement", ["sigma < 1", "ppk > 1"])
def test_false_pass_rate_for_sigma_is_low_under_autocorrelation(requirement):
    samples = simulate_ar1(200, 50, 0.85) * np.sqrt(1 - 0.85**2)  # sd 1, so just on the bound
    assert (get_verdicts(samples, requirement, usl=3, model="normal") == "met").mean() > 0.3
    assert (get_verdicts(samples, requirement, usl=3) == "met").mean() < 0.1  # nominally 0.05


def test_requirement_on_sigma_is_met_if_ar1_agrees():
    assert get_verdicts(DRIFTING[None], "sigma < 30").tolist() == ["met"]
