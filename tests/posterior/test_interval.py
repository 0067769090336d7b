"""Combinations of t noise, rounding and censoring."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesnorm.posterior.derived.contrasts import compute_difference
from bayesnorm.posterior.distributions.noise import log_cdf
from tests.posterior import brute_force as brute
from tests.posterior.builders import create_model, fit_groups, fit_single_group, make_dataset

VALUES = np.array([3, 4, 4, 5, 9, 2, 7.0])
SIDES = np.array([0, 0, 0, 0, 0, -1, 1])


def make_log_likelihood(values, sides, df, step):
    """Sum over every value, with scipy.special's t distribution."""

    def cdf(z):
        return special.ndtr(z) if df is None else special.stdtr(df, z)

    def compute_term(y, side, mu, sigma):
        z = (y - mu) / sigma
        if side:
            return np.log(cdf(-side * z))
        if step is None:
            return -(df + 1) / 2 * np.log1p(z * z / df) - np.log(sigma)
        return np.log(
            np.abs(cdf(step / 2 / sigma - np.abs(z)) - cdf(-step / 2 / sigma - np.abs(z)))
        )

    return lambda mu, sigma: sum(
        compute_term(y, side, mu, sigma) for y, side in zip(values, sides, strict=True)
    ), cdf


@pytest.mark.parametrize(
    ("df", "step", "is_censored", "name"),
    [(4, None, True, "t"), (3, 1, False, "t"), (None, 1, True, "censored"), (4, 1, True, "t")],
)
def test_combination_matches_brute_force(df, step, is_censored, name):
    sides = SIDES if is_censored else np.zeros_like(SIDES)
    options = {"name": "t" if df else None, "df": df, "rounded": step}
    assert create_model(make_dataset([VALUES], [sides]), **options).name == name
    quantiles = brute.compute_quantiles(fit_single_group(VALUES, sides, **options))
    log_likelihood, cdf = make_log_likelihood(VALUES, sides, df, step)
    for masses in brute.compute_grid_cdf(log_likelihood, quantiles, cdf, min_step=1e-2).values():
        assert_allclose(masses, brute.QUANTILE_PROBABILITIES, rtol=0, atol=2e-6)


@pytest.mark.parametrize(("df", "step"), [(3, None), (3, 0.001), (None, 0.001)])
def test_compressed_terms_match_sum_over_all_values(df, step):
    generator = np.random.default_rng(0)
    values = generator.normal(size=4000).round(3)
    sides = generator.choice([-1, 0, 0, 0, 1], 4000)
    actual = fit_single_group(values, sides, name="t" if df else None, df=df, rounded=step)
    masses = np.array([1e-6, 0.5, 0.99])
    mu, sigma = actual.mu.compute_quantile(masses), actual.sigma.compute_quantile(masses)
    expected = make_log_likelihood(values, sides, df, step)[0](mu, sigma) - np.log(sigma)
    assert np.ptp(np.log(actual.joint_pdf(mu, sigma)) - expected) < 1e-7


def test_only_violated_limits_offset_ties():
    values = [0] * 9 + [1, 2, 5]
    fit = fit_groups([values] * 2, [[0] * 11 + [side] for side in (-1, 1)], name="t")
    assert fit.is_proper.tolist() == [False, True]
    assert fit.tied_values.high[0] == 0


def test_rounding_makes_ties_proper():
    assert fit_groups([[0] * 30 + [1]], name="t", rounded=1).is_proper.all()


def test_t_log_cdf_is_accurate_where_cdf_underflows():
    z = np.array([-30.0, -38, -100])
    assert_allclose(log_cdf(z, 1e15), stats.norm.logcdf(z), rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [{}, {"name": "ar1"}, {"batches": [0, 0, 1, 1, 2, 2, 3]}, {"name": "t", "sides": SIDES}],
)
def test_posterior_and_distributions_can_be_pickled(options):
    original = fit_single_group(VALUES, **options)
    quantities = [*original.get_quantities().values(), compute_difference(original, original)]
    expected = [quantity.compute_quantile(0.3) for quantity in quantities]
    copy, copies = pickle.loads(pickle.dumps((original, quantities)))
    assert_allclose([quantity.compute_quantile(0.3) for quantity in copies], expected, rtol=0)
    assert copy.mu.compute_quantile(0.3) == expected[0]


def integrate_t_moments(values, df):
    """Return the sds of μ, σ and σ² by the trapezoid rule in log σ and in asinh(μ/σ), in logs."""
    log_sigma = np.arange(-6, np.log(np.ptp(values)) + 25, 0.15)[:, None]
    u = np.arange(-7, 7, 0.05)
    sigma = np.exp(log_sigma)
    mu = np.hypot(sigma, 1) * np.sinh(u) / 4
    logs = np.log(np.hypot(sigma, 1) * np.cosh(u)) - len(values) * log_sigma
    for value in values - np.median(values):
        logs = logs - (df + 1) / 2 * np.log1p(((value - mu) / sigma) ** 2 / df)
    roots = np.exp((logs - special.logsumexp(logs)) / 2)
    return [np.linalg.norm(roots * (x - np.sum(roots * x * roots))) for x in (mu, sigma, sigma**2)]


@pytest.mark.parametrize(
    ("outliers", "df"),
    [([1e9], 4), ([1e70], 4), ([-1e12], 4.5), ([1e20], 2), ([1e5, -1e15], 2.2)],
)
def test_sds_include_the_tail_up_to_a_distant_outlier(outliers, df):
    values = np.array([10, 10.3, 9.1, 9.7, 10.9, 11, 9.5, *outliers])
    quantities = fit_single_group(values, name="t", df=df).get_quantities()
    actual = [quantities[name].compute_estimates(0.95).sd[0] for name in ("mu", "sigma", "sigma2")]
    assert_allclose(actual, integrate_t_moments(values, df), rtol=2e-6)
