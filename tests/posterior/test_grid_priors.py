"""A prior on σ alone, priors under the grid models, and a prior without data."""

import json

import numpy as np
import pytest
from scipy import integrate, stats

import bayesnorm

WHOLE = {"mu0": 1, "kappa0": 2, "nu0": 5, "sigma0": 0.8}
SIGMA_ONLY = {"nu0": 6, "sigma0": 0.8}
VALUES = [1.7, 0.7, 0.9, 2.8, 1.1]


def integrate_posterior(compute_log_likelihood, prior):
    """Return the cdfs of μ and σ on a dense grid, with scipy's densities."""
    u, log_sigma = np.linspace(-7, 7, 1401), np.linspace(-4, 7, 551)
    mu, sigma = 1 + np.sinh(u)[:, None], np.exp(log_sigma)
    shape = prior["nu0"] / 2
    logs = stats.invgamma.logpdf(sigma**2, shape, scale=shape * prior["sigma0"] ** 2)
    logs = logs + 2 * log_sigma + compute_log_likelihood(mu, sigma) + np.log(np.cosh(u))[:, None]
    if "mu0" in prior:
        logs += stats.norm.logpdf(mu, prior["mu0"], sigma / np.sqrt(prior["kappa0"]))
    density = np.exp(logs - logs.max())
    cdfs = [integrate.cumulative_simpson(density.sum(axis), initial=0) for axis in (1, 0)]
    return {"mu": (mu[:, 0], cdfs[0] / cdfs[0][-1]), "sigma": (sigma, cdfs[1] / cdfs[1][-1])}


def make_t_likelihood(values):
    return lambda mu, sigma: sum(stats.t.logpdf(y, 4, mu, sigma) for y in values)


def compute_censored_likelihood(mu, sigma):
    return stats.norm.logpdf(1.7, mu, sigma) + 2 * stats.norm.logcdf(0.5, mu, sigma)


def compute_rounded_likelihood(mu, sigma):
    distance = np.abs(2 - mu)
    mass = stats.norm.sf(distance - 0.5, 0, sigma) - stats.norm.sf(distance + 0.5, 0, sigma)
    return 4 * np.log(mass + 1e-300)


@pytest.mark.parametrize("prior", [WHOLE, SIGMA_ONLY], ids=["whole", "sigma_only"])
@pytest.mark.parametrize(
    ("values", "options", "compute_log_likelihood"),
    [
        (VALUES, {"model": "t"}, make_t_likelihood(VALUES)),
        ([2], {"model": "t"}, make_t_likelihood([2])),
        ([2] * 9 + [3], {"model": "t"}, make_t_likelihood([2] * 9 + [3])),
        ([9, 9.5, 8.8], {"model": "t"}, make_t_likelihood([9, 9.5, 8.8])),
        (["1.7", "<0.5", "<0.5"], {}, compute_censored_likelihood),
        ([2] * 4, {"rounded": 1}, compute_rounded_likelihood),
    ],
    ids=["t", "one_value", "ties", "conflict", "censored", "identical_readings"],
)
def test_grid_matches_dense_quadrature(values, options, compute_log_likelihood, prior):
    fit = bayesnorm.fit(values, **options, **prior)
    for name, (x, cdf) in integrate_posterior(compute_log_likelihood, prior).items():
        for index in np.searchsorted(cdf, [0.02, 0.5, 0.98]):
            probability = fit.probability(f"{name} < {x[index]:.17g}")
            assert probability == pytest.approx(cdf[index], abs=2e-4)


def test_one_reading_with_a_prior_on_sigma_gives_a_t_interval():
    fit = bayesnorm.fit([7.2], nu0=20, sigma0=0.3)
    assert fit.mu.eti == pytest.approx(stats.t.interval(0.95, 20, 7.2, 0.3), rel=1e-12)
    assert "flat in mu, nu0 20, sigma0 0.3" in str(fit)


@pytest.mark.parametrize("options", [{}, {"model": "t"}, {"rounded": 1}])
def test_very_large_nu0_fixes_sigma(options):
    fit = bayesnorm.fit([1, 2, 2, 3], nu0=1e12, sigma0=0.8, **options)
    assert fit.sigma.median == pytest.approx(0.8, rel=1e-6)
    assert fit.mu.median == pytest.approx(2, abs=1e-6)


@pytest.mark.parametrize("model", ["t", "rounded"])
def test_intervals_cover_parameters_drawn_from_the_prior(model):
    generator, count = np.random.RandomState(0), 300
    sigma = 0.8 * np.sqrt(5 / generator.chisquare(5, count))
    mu = 1 + sigma / np.sqrt(2) * generator.randn(count)
    noise = generator.standard_t(4, (3, count)) if model == "t" else generator.randn(3, count)
    y = mu + sigma * noise
    table = {"y": (y if model == "t" else y.round()).T.ravel(), "g": np.arange(count).repeat(3)}
    options = {"model": "t"} if model == "t" else {"rounded": 1}
    fit = bayesnorm.fit(table, column="y", by="g", level=0.8, **options, **WHOLE)
    for truth, (lower, upper) in ((mu, fit.mu.eti), (sigma, fit.sigma.eti)):
        assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.8, abs=0.07)


def test_prior_on_sigma_continues_through_a_group_without_values():
    first = {"y": [1.0, 2.0, None], "g": ["a", "a", "b"]}
    second = {"y": [4.0, 5.0], "g": ["a", "b"]}
    earlier = bayesnorm.fit(first, column="y", by="g", **SIGMA_ONLY)
    chained = bayesnorm.fit(second, column="y", by="g", prior_from=earlier)
    for label, values in (("a", [1, 2, 4]), ("b", [5])):
        assert chained[label].mu.eti == pytest.approx(bayesnorm.fit(values, **SIGMA_ONLY).mu.eti)


def test_given_prior_replaces_the_weakly_informative_one():
    fit = bayesnorm.fit(["1.7", "0.9", "<0.5"], log=True, **SIGMA_ONLY)
    assert fit.to_dict()["prior"]["kind"] == "conjugate"
    assert "weakly" not in fit.to_markdown()


@pytest.mark.parametrize("options", [{}, {"model": "t"}])
def test_prior_on_sigma_in_another_unit_is_a_conflict(options):
    fit = bayesnorm.fit(VALUES, nu0=10, sigma0=800, **options)
    assert [warning.code for warning in fit.warnings] == ["prior_conflict"]


def test_result_without_data_is_the_prior():
    fit = bayesnorm.fit(n=0, **WHOLE)
    assert fit.mu.eti == pytest.approx(stats.t.interval(0.95, 5, 1, 0.8 / np.sqrt(2)))
    assert json.dumps(fit.to_dict(), allow_nan=False)
    assert bayesnorm.fit(n=0, log=True, **WHOLE).geometric_mean.median == pytest.approx(np.e)
    updated = bayesnorm.fit(VALUES, prior_from=fit)
    assert updated.mu.eti == pytest.approx(bayesnorm.fit(VALUES, **WHOLE).mu.eti)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0, **SIGMA_ONLY}, "also needs mu0"),
        ({"n": 0, "mean": 1, **WHOLE}, "takes no mean"),
        ({"n": 3, "mean": 1, "sd": 1, "nu0": 3}, "also needs sigma0"),
        ({"n": 3, "mean": 1, "sd": 1, "mu0": 1, **SIGMA_ONLY}, "also needs kappa0"),
    ],
)
def test_incomplete_prior_is_refused(options, message):
    with pytest.raises(bayesnorm.Refusal, match=message):
        bayesnorm.fit(**options)
