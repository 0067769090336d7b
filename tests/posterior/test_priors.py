"""The default priors for batches and for non-detects, against quadrature and simulated coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesnorm.posterior.derived.moments import compute_arithmetic_mean
from bayesnorm.posterior.models.hierarchical import compute_batch_means
from tests.posterior import brute_force as brute
from tests.posterior.builders import fit_groups, fit_single_group
from tests.support import assert_proportion

STUDY_COUNT = 300


def make_log_posterior(values, sides, noise):
    """Return log p(μ, log σ | y), up to a constant, under the weakly informative prior."""

    def compute_log_posterior(mu, sigma):
        total = -(sigma**2) / (2 * 1.5**2)
        for y, side in zip(np.log(values), sides, strict=True):
            z = (y - mu) / sigma
            total = total + (noise.logsf(side * z) if side else noise.logpdf(z) - np.log(sigma))
        return total

    return compute_log_posterior


@pytest.mark.parametrize(
    ("values", "sides", "df"),
    [
        ([1.8, 1, 1], [0, -1, -1], None),
        ([1.01, 1, 5], [0, -1, -1], None),
        ([2, 2, 1, 3], [0, 0, -1, 1], None),
        ([0.01, 900, 1], [0, 0, -1], None),
        ([1.8, 1], [0, -1], 4),
    ],
    ids=["one detect", "near the limit", "equal detects", "wide", "t"],
)
def test_weak_prior_matches_brute_force(values, sides, df):
    noise = stats.t(df) if df else stats.norm()
    posterior = fit_single_group(values, sides, log=True, name=df and "t", df=df)
    masses = brute.compute_grid_cdf(
        make_log_posterior(values, sides, noise),
        brute.compute_quantiles(posterior),
        noise.cdf,
        np.log(values[:1]),
        min_step=1e-4,
    )
    for name, mass in masses.items():
        assert_allclose(mass, brute.QUANTILE_PROBABILITIES, rtol=0, atol=1e-6, err_msg=name)


def test_moments_and_upper_limit_of_one_detect_match_quadrature():
    values, sides = [1.8, 1, 1], [0, -1, -1]
    posterior = fit_single_group(values, sides, log=True)
    log_posterior = make_log_posterior(values, sides, stats.norm())
    log_sigma, sigma_weights = brute.make_rule(np.arange(-5, 3, 0.25))
    fraction, weights = brute.make_rule(np.linspace(0, 1, 41))
    sigma = np.exp(log_sigma)

    def compute_masses(upper):
        lower = np.minimum(-12 * sigma, upper)
        mu = lower + (upper - lower) * fraction[:, None]
        return mu, np.exp(log_posterior(mu, sigma)) * np.outer(
            weights, sigma_weights * (upper - lower)
        )

    mu, masses = compute_masses(1 + 10 * sigma)
    for quantity, points in ((posterior.mu, mu), (posterior.sigma, sigma)):
        mean = (masses * points).sum() / masses.sum()
        sd = np.sqrt((masses * (points - mean) ** 2).sum() / masses.sum())
        estimates = quantity.compute_estimates(0.95)
        assert_allclose(np.r_[estimates.mean, estimates.sd], [mean, sd], rtol=2e-6)
    limit = compute_arithmetic_mean(posterior).compute_quantile(0.95)
    _, below = compute_masses(np.minimum(np.log(limit) - sigma**2 / 2, 1 + 10 * sigma))
    assert below.sum() / masses.sum() == pytest.approx(0.95, abs=1e-6)


def test_weak_prior_leaves_groups_without_non_detects_unchanged():
    values, sides = [[1, 2, 9], [1, 2, 9]], [[-1, 0, 0], [1, 0, 0]]
    together = fit_groups(values, sides, log=True).posterior.sigma.compute_quantile(0.9)
    flat = fit_groups(np.log(values), sides).posterior.sigma.compute_quantile(0.9)
    assert together[1] == pytest.approx(flat[1], rel=1e-6)
    assert together[0] < flat[0] / 3


@pytest.mark.parametrize(
    ("values", "sides", "options", "reason"),
    [
        ([0.5, 1, 1], [0, -1, -1], {}, "only one measured value"),
        ([1.1, 1.1, 1.1], [0, 0, -1], {}, "2 measured values, all identical"),
        ([1.2, 1], [0, -1], {"rounded": 0.4}, "only one measured value"),
        ([1, 1, 2], [-1, -1, -1], {}, "all 3 are below their limit"),
    ],
)
def test_values_that_allow_sigma_of_zero_have_no_posterior(values, sides, options, reason):
    assert reason in fit_groups([values], [sides], log=True, **options).failure_reasons[0]


def test_upper_limit_covers_the_mean_and_is_useful():
    values = np.exp(np.random.default_rng(0).normal(0, 1.2, (STUDY_COUNT // 3, 8)))
    posterior = fit_groups(values.clip(1), -1 * (values < 1), log=True).posterior
    ratios = compute_arithmetic_mean(posterior).compute_quantile(0.95) / np.exp(1.2**2 / 2)
    assert np.mean(ratios > 1) > 0.92
    assert np.median(ratios) < 7


@pytest.mark.parametrize("batch_count", [2, 3])
def test_jeffreys_prior_has_nominal_coverage_with_few_batches(batch_count):
    generator, batch = np.random.default_rng(0), np.arange(batch_count).repeat(5)
    values = generator.normal(size=(STUDY_COUNT, len(batch)))
    values += generator.normal(0, 20, (STUDY_COUNT, batch_count))[:, batch]
    below, _ = fit_groups(values, batches=[batch] * STUDY_COUNT).posterior.mu.compute_tails(0.0)
    assert_proportion(np.abs(below - 0.5) < 0.4, 0.8)


def test_jeffreys_prior_with_many_equal_batches_matches_least_squares():
    """The mass is next to λ = 0, where its density is an odd function."""
    batch = np.arange(60) // 2
    values = special.ndtri((batch + 0.5) / 30) * 0.3 + np.resize([-1, 1], 60)
    posterior = fit_single_group(values, batches=batch)
    theta = compute_batch_means(posterior)[1][[0]].compute_quantile(brute.QUANTILE_PROBABILITIES)
    quantiles = brute.compute_quantiles(posterior)
    for name, mass in brute.compute_batch_cdf(values, batch, quantiles, theta, "jeffreys").items():
        assert_allclose(mass, brute.QUANTILE_PROBABILITIES, rtol=0, atol=1e-6, err_msg=name)
