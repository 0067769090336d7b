"""The warning rates here are the ones in docs/methods.md."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special, stats

from bayesnorm.diagnostics.replicates import (
    MAX_SIMULATED_SIZE,
    SCORE_FUNCTIONS,
    compute_maximum_tails,
    simulate_statistics,
)
from bayesnorm.posterior.normal import NormalInvChi2
from tests.support import assert_proportion, find_sample_warnings, make_posterior


def compute_warning_rate(samples, code=None, prior=None):
    """Return the proportion of samples with `code` or, by default, any code but `rounding`."""
    groups = find_sample_warnings(samples, prior).values()
    code_sets = [{warning.code for warning in warnings} for warnings in groups]
    return sum(code in codes if code else bool(codes - {"rounding"}) for codes in code_sets) / len(
        samples
    )


@pytest.mark.parametrize("n", [4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 300, 1000])
@pytest.mark.parametrize("step", [0, 0.1, 0.5, 1, 2])
def test_false_alarm_rate_on_normal_data(n, step):
    generator = np.random.default_rng(n)
    sample_count = min(10_000, 2_000_000 // n)
    samples = generator.normal(size=(sample_count, n)) + generator.uniform(0, 10, (sample_count, 1))
    rate = compute_warning_rate(np.round(samples / step) * step if step else samples)
    print(f"n {n}, step {step}: {rate:.2%}")
    assert rate <= 0.03


def test_misfits_are_detected_at_100_values():
    noise = np.random.default_rng(0).normal(size=(4000, 150))
    rates = [
        compute_warning_rate(np.exp(noise[:, :100]), "non_normal"),
        compute_warning_rate(np.exp(noise[:, :100] / 2), "non_normal"),
        compute_warning_rate(signal.lfilter([1], [1, -0.6], noise)[:, 50:], "autocorrelation"),
    ]
    print(rates)
    assert min(rates) >= 0.95


def test_negligible_effect_size_gives_no_warning():
    generator = np.random.default_rng(0)
    series = signal.lfilter([1], [1, -0.02], generator.gamma(400, size=1_000_000) - 400)
    assert compute_warning_rate(series[None]) == 0


def test_sorted_input_is_reported_as_sorted():
    [[warning]] = find_sample_warnings(np.sort(np.random.default_rng(1).normal(size=40))).values()
    assert "sorted" in warning.message and "drift" not in warning.message


def test_prior_conflict_false_alarm_rate_and_power():
    generator, prior = np.random.default_rng(0), NormalInvChi2.from_scalars(0, 20, 20, 1)
    sigma = np.sqrt(20 / generator.chisquare(20, (10_000, 1)))
    samples = sigma * (
        generator.normal(size=(10_000, 1)) / 20**0.5 + generator.normal(size=(10_000, 12))
    )
    assert 0.006 < compute_warning_rate(samples, "prior_conflict", prior) < 0.014
    assert compute_warning_rate(samples + 5, "prior_conflict", prior) > 0.99
    assert compute_warning_rate(samples / 10, "prior_conflict", prior) > 0.99


@pytest.mark.parametrize("n", [2, 5, 66])
def test_maximum_tails_match_simulated_replicates(n):
    [draws] = make_posterior(n).generate_draws(100_000, np.random.RandomState(0))
    noise = np.random.default_rng(0).normal(size=(n, 100_000))
    maxima = draws["mu"] + draws["sigma"] * noise.max(axis=0)
    t = np.array([1.5, 2.5, 3.5])
    for bound, lower_tail, upper_tail in zip(
        t, *compute_maximum_tails(t, n, n, n - 1), strict=True
    ):
        assert_proportion(maxima < bound, lower_tail)
        assert lower_tail + upper_tail == pytest.approx(1)


@pytest.mark.parametrize("nu", [1, 9, 1e6])
def test_maximum_of_one_value_matches_predictive_t(nu):
    for t in (0.3, 5.0, 30.0):
        upper_tail = compute_maximum_tails(np.array([t]), 1, 2, nu)[1]
        assert_allclose(upper_tail, stats.t.sf(t / 1.5**0.5, nu), rtol=1e-7)


@pytest.mark.parametrize(("n", "t"), [(30, 0.2), (400, 0.3), (400, 1.0), (5000, 1.6)])
def test_lower_tail_of_maximum_keeps_relative_precision(n, t):
    squares, z = np.linspace(0.05, 4, 2000)[:, None], np.linspace(-10, 40, 500)
    log_weights = stats.chi2.logpdf((n - 1) * squares, n - 1) + stats.norm.logpdf(z)
    log_below = n * stats.norm.logcdf(t * np.sqrt(squares) + z / np.sqrt(n))
    expected = np.exp(special.logsumexp(log_weights + log_below) - special.logsumexp(log_weights))
    assert_allclose(compute_maximum_tails(np.array([t]), n, n, n - 1)[0], expected, rtol=1e-6)


def test_simulated_statistics_match_scipy():
    [(n, statistics)] = simulate_statistics([9], seed=3)
    samples = np.random.RandomState(3).randn(n, len(statistics["skewness"]))
    deviations = samples - samples.mean(axis=0)
    assert_allclose(statistics["skewness"], stats.skew(samples), atol=1e-9)
    assert_allclose(statistics["kurtosis"], stats.kurtosis(samples), atol=1e-9)
    assert_allclose(
        statistics["autocorrelation"],
        (deviations[1:] * deviations[:-1]).sum(0) / (deviations * deviations).sum(0),
        atol=1e-9,
    )


def test_normal_scores_are_accurate_above_simulated_sizes():
    for n, statistics in simulate_statistics([MAX_SIMULATED_SIZE + 1, 600], seed=0):
        for name, score in SCORE_FUNCTIONS.items():
            probabilities = special.ndtr(score(statistics[name], np.array([float(n)])))
            distance = stats.kstest(probabilities, "uniform").statistic
            print(n, name, distance)
            assert distance < 0.01
