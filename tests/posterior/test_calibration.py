"""Simulation: what is stated to have a probability happens that often."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

from bayesnorm.posterior.derived.contours import compute_contours
from bayesnorm.posterior.derived.tolerance import (
    compute_normal_factors,
    compute_tolerance_limits,
)
from bayesnorm.posterior.log_scale import generate_reported_draws
from bayesnorm.posterior.normal import NormalInvChi2
from tests.posterior.builders import fit_normal, make_statistics
from tests.support import DEMO_VALUES, assert_proportion, make_posterior

DATASET_COUNT = 20_000


def test_first_draw_matches_textbook_demo():
    [draws] = generate_reported_draws(fit_normal([DEMO_VALUES]), False, 1000, seed=0)
    first = [draws["sigma2"][0], draws["mu"][0], draws["y_new"][0]]
    assert_allclose(first, [159.58365166, 118.18042821, 104.18792111], atol=1e-8, rtol=0)


def test_draws_match_exact_marginals_and_reject_wrong_df():
    [draws] = generate_reported_draws(make_posterior(5, 0, 2), False, 100_000, seed=1)
    assert stats.kstest(draws["mu"], stats.t(4, 0, 2 / 5**0.5).cdf).pvalue > 0.001
    assert stats.kstest(draws["sigma2"], stats.invgamma(2, scale=8).cdf).pvalue > 0.001
    assert stats.kstest(draws["y_new"], stats.t(4, 0, 2 * 1.2**0.5).cdf).pvalue > 0.001
    assert stats.kstest(draws["sigma2"], stats.invgamma(2.5, scale=10).cdf).pvalue < 1e-6


@pytest.mark.parametrize("n", [2, 5, 40])
def test_intervals_and_tolerance_limits_have_nominal_coverage(n):
    samples = np.random.default_rng(n).normal(3, 2, (DATASET_COUNT, n + 1))
    posterior = fit_normal(samples[:, :n])
    for name, truth in {"mu": 3, "sigma": 2, "sigma2": 4, "y_new": samples[:, n]}.items():
        estimates = getattr(posterior, name).compute_estimates(0.9)
        assert_proportion((estimates.eti_lower < truth) & (truth < estimates.eti_upper), 0.9)
        assert_proportion((estimates.hdi_lower < truth) & (truth < estimates.hdi_upper), 0.9)
    limits, population = compute_tolerance_limits(posterior, 0.95, 0.9, log=False), stats.norm(3, 2)
    assert_proportion(population.sf(limits.lower_bound) > 0.95, 0.9)
    assert_proportion(population.cdf(limits.upper_bound) > 0.95, 0.9)
    coverage = population.cdf(limits.interval_upper) - population.cdf(limits.interval_lower)
    assert_proportion(coverage > 0.95, 0.9)


def test_plug_in_normal_interval_fails_coverage_test():
    samples = np.random.default_rng(0).normal(size=(DATASET_COUNT, 5))
    covered = np.abs(samples.mean(axis=1)) < 1.645 * samples.std(axis=1, ddof=1) / 5**0.5
    with pytest.raises(AssertionError):
        assert_proportion(covered, 0.9)


def test_parameters_drawn_from_the_prior_give_calibrated_posteriors():
    generator = np.random.default_rng(0)
    sigma = 2 * np.sqrt(5 / generator.chisquare(5, DATASET_COUNT))
    mu = 10 + sigma / np.sqrt(3) * generator.normal(size=DATASET_COUNT)
    samples = mu[:, None] + sigma[:, None] * generator.normal(size=(DATASET_COUNT, 4))
    posterior = NormalInvChi2.from_scalars(10, 3, 5, 2).compute_posterior(make_statistics(samples))
    for quantity, truth in ((posterior.mu, mu), (posterior.sigma, sigma)):
        assert stats.kstest(quantity.compute_tails(truth)[0], "uniform").pvalue > 0.001


@pytest.mark.parametrize(("kappa", "nu"), [(2, 1), (10, 9), (1000, 999), (2, 300), (400, 3)])
@pytest.mark.parametrize(("coverage", "level"), [(0.95, 0.95), (0.999, 0.999), (0.3, 0.2)])
def test_tolerance_factors_match_noncentral_t_and_quadrature(kappa, nu, coverage, level):
    arguments = np.array([kappa], float), np.array([nu], float), coverage, level
    _, k, _, two_sided = compute_normal_factors(*arguments)[:, 0]
    shift = stats.norm.ppf(coverage) * kappa**0.5
    assert stats.nct.cdf(k * kappa**0.5, nu, shift) == pytest.approx(level, abs=1e-9)

    def compute_integrand(x):
        d = x / kappa**0.5
        half_width = optimize.brentq(
            lambda r: special.ndtr(d + r) - special.ndtr(d - r) - coverage, 0, 30
        )
        return (
            2
            * np.exp(-x * x / 2)
            / np.sqrt(2 * np.pi)
            * special.chdtrc(nu, nu * (half_width / two_sided) ** 2)
        )

    assert integrate.quad(compute_integrand, 0, 9, epsabs=1e-11)[0] == pytest.approx(
        level, abs=1e-9
    )


def test_tolerance_factors_at_ten_values_and_at_a_trillion():
    n = np.array([10, 1e12])
    _, one_sided, _, two_sided = compute_normal_factors(n, n - 1, 0.95, 0.95)
    assert_allclose(one_sided, [2.911, 1.645], atol=5e-4)
    assert_allclose(two_sided, [3.393, 1.960], atol=5e-4)


@pytest.mark.parametrize("n", [2, 3, 10, 10**6, 10**12])
def test_contours_have_constant_density_and_nominal_mass(n):
    posterior, masses = make_posterior(n), (0.5, 0.8, 0.99)
    [draws] = generate_reported_draws(posterior, False, 100_000, seed=2)
    for mass, (mu, sigma) in zip(masses, compute_contours(posterior, masses), strict=True):
        heights = posterior.joint_pdf(mu, sigma)
        assert_allclose(heights, heights[0], rtol=0.05)
        assert_proportion(posterior.joint_pdf(draws["mu"], draws["sigma"]) > heights[0], mass)
