"""Each model against a reference implementation, its limiting case, and its own draws."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from bayesnorm.posterior.derived.contours import compute_contours
from bayesnorm.posterior.derived.contrasts import compute_difference, compute_sigma_ratio
from bayesnorm.posterior.log_scale import generate_reported_draws, get_reported_quantities
from bayesnorm.posterior.models.hierarchical import compute_batch_means
from tests.posterior import brute_force as brute
from tests.posterior.builders import fit_groups, fit_normal, fit_single_group
from tests.support import DEMO_VALUES, assert_proportion

SERIES = np.random.default_rng(0).normal(size=25).cumsum().round(2) + 20
MODELS = {
    "t": {"name": "t"},
    "ar1": {"name": "ar1"},
    "batches": {"batches": np.arange(25) // 4},
    "censored": {"sides": np.resize([0, 0, -1, 0, 1], 25)},
    "rounded": {"rounded": 1},
    "combined": {"name": "t", "rounded": 1, "sides": np.resize([0, 0, -1, 0, 1], 25)},
}


def assert_cdf_matches(cdf_values, atol=1e-6):
    for name, actual in cdf_values.items():
        assert_allclose(actual, brute.QUANTILE_PROBABILITIES, rtol=0, atol=atol, err_msg=name)


def tabulate_estimates(quantity, level=0.9):
    return np.array(list(vars(quantity.compute_estimates(level)).values()))


@pytest.mark.parametrize(
    ("values", "df", "singularities"),
    [
        ([0, 1, 5], 4, []),
        ([0, 1e-3, 2e-3, 1, 1.001, 1.003], 1, [0.001, 1.001]),
        ([0] * 7 + [1, 2], 4, [0]),
        ([0, 1, 2.5, 3, 2, 1.5, 1, 2, 9.9e37], 4, []),
    ],
    ids=["three values", "two clusters", "ties", "sentinel 9.9e37"],
)
def test_t_matches_brute_force(values, df, singularities):
    actual = brute.compute_quantiles(fit_single_group(values, name="t", df=df))
    likelihood = brute.make_t_likelihood(values, df)
    assert_cdf_matches(
        brute.compute_grid_cdf(likelihood, actual, stats.t(df).cdf, singularities, min_step=1e-4)
    )


@pytest.mark.parametrize("values", [DEMO_VALUES, [0] * 12 + [1, 2, 3]])
def test_t_is_insensitive_to_outlier_magnitude(values):
    near, far = (fit_single_group([*values, outlier], name="t").mu for outlier in (1e15, 1e99))
    assert_allclose(
        far.compute_quantile(brute.QUANTILE_PROBABILITIES),
        near.compute_quantile(brute.QUANTILE_PROBABILITIES),
        rtol=1e-7,
    )


def test_t_of_many_values_matches_the_sum_over_all_of_them():
    values = np.random.default_rng(0).standard_t(2, 20_000)
    actual = fit_single_group(values, name="t", df=2)
    mu, sigma = (
        quantity.compute_quantile(np.array([1e-6, 0.5, 0.99]))
        for quantity in (actual.mu, actual.sigma)
    )
    exact = stats.t.logpdf(values[:, None], 2, mu, sigma).sum(axis=0) - np.log(sigma)
    assert np.ptp(np.log(actual.joint_pdf(mu, sigma)) - exact) < 1e-8


@pytest.mark.parametrize(
    ("values", "sides"),
    [([1, 2, 0.5], [0, 0, -1]), ([1, 1.3, 1.1, 2] + [0.9] * 40, [0, 0, 0, 1] + [-1] * 40)],
    ids=["three values", "mostly censored"],
)
def test_censored_matches_brute_force(values, sides):
    actual, sides = brute.compute_quantiles(fit_single_group(values, sides)), np.array(sides)
    ends = np.where(sides < 0, -np.inf, values), np.where(sides > 0, np.inf, values)
    assert_cdf_matches(
        brute.compute_grid_cdf(
            brute.make_interval_likelihood(*ends), actual, special.ndtr, [1], 1e-2
        )
    )


@pytest.mark.parametrize(
    ("values", "step", "log", "singularities"),
    [
        ([10, 10, 12, 11, 9], 1, False, []),
        ([0.1, 0.2, 0.2], 0.1, True, [np.log(0.15)]),
        ([0.3, 1, 2, 5], 1, True, []),
    ],
    ids=["BDA3 example", "two levels", "a reading that may be zero"],
)
def test_rounded_matches_brute_force(values, step, log, singularities):
    actual = brute.compute_quantiles(fit_single_group(values, rounded=step, log=log))
    ends = np.add.outer([-step / 2, step / 2], values)
    likelihood = brute.make_interval_likelihood(*(np.log(ends.clip(0)) if log else ends))
    assert_cdf_matches(
        brute.compute_grid_cdf(
            likelihood, actual, special.ndtr, singularities, 1e-7 if singularities else 1e-2
        )
    )


@pytest.mark.parametrize("values", [SERIES, [0, 1], [0, 1, 0], [0, 1, 0, 1, 0, 1.001], range(30)])
def test_ar1_matches_least_squares(values):
    actual = brute.compute_quantiles(fit_single_group(values, name="ar1"))
    assert_cdf_matches(brute.compute_ar1_cdf(np.array(values, float), actual), atol=1e-7)


@pytest.mark.parametrize(
    ("values", "batches", "tau_prior"),
    [
        (SERIES, np.arange(25) ** 2 // 150, "uniform"),
        ([0, 1, 3, 4], [0, 0, 1, 2], "uniform"),
        ([0, 1] * 3, [0, 0, 1, 1, 2, 2], "uniform"),
        (SERIES, np.arange(25) ** 2 // 150, "jeffreys"),
        ([0, 1, 3], [0, 0, 1], "jeffreys"),
        ([0, 1] * 2, [0, 0, 1, 1], "jeffreys"),
    ],
    ids=[
        f"{case}, {prior}"
        for prior in ("uniform", "jeffreys")
        for case in ("unbalanced", "minimum batch count", "equal means")
    ],
)
def test_batches_match_least_squares(values, batches, tau_prior):
    actual = fit_single_group(values, batches=batches, tau_prior=tau_prior)
    theta = compute_batch_means(actual)[1][[0]].compute_quantile(brute.QUANTILE_PROBABILITIES)
    assert_cdf_matches(
        brute.compute_batch_cdf(
            np.array(values), batches, brute.compute_quantiles(actual), theta, tau_prior
        )
    )


@pytest.mark.parametrize("n", [2, 3, 4, 6, 10])
@pytest.mark.parametrize("model_name", ["t", "rounded", "censored"])
def test_limiting_case_equals_normal_model(model_name, n):
    """Every estimate, so also which moments exist, and the tails that they need."""
    values = DEMO_VALUES[:n]
    actual = {
        "t": lambda: fit_single_group(values, name="t", df=1e12),
        "rounded": lambda: fit_single_group(values, rounded=1e-6),
        "censored": lambda: fit_single_group([*values, 1e30], [0] * n + [-1]),
    }[model_name]().get_quantities()
    for name, exact in fit_normal([values]).get_quantities().items():
        actual_table, expected_table = tabulate_estimates(actual[name]), tabulate_estimates(exact)
        assert_allclose(actual_table, expected_table, rtol=1e-4, err_msg=name)
        assert_allclose(
            *np.delete([actual_table, expected_table], 3, axis=1), rtol=3e-6, err_msg=name
        )  # The mode, in column 3, is excluded.


@pytest.mark.parametrize("sizes", [(2, 3), (6, 10)])
@pytest.mark.parametrize("scale_ratio", [1, 1e4])
def test_convolution_equals_behrens_fisher_for_small_step(sizes, scale_ratio):
    samples = [DEMO_VALUES[: sizes[0]] * scale_ratio, DEMO_VALUES[: sizes[1]]]
    exact, actual = fit_normal(samples), fit_groups(samples, rounded=1e-6).posterior
    for combine in (compute_difference, compute_sigma_ratio):
        expected = combine(exact[[0]], exact[[1]])
        x = expected.compute_quantile(np.array([1e-4, 0.3, 0.975]))
        for baseline in (actual[[1]], exact[[1]]):
            quantity = combine(actual[[0]], baseline)
            assert_allclose(quantity.compute_tails(x), expected.compute_tails(x), atol=1e-7, rtol=0)
            # A flat peak is known less well than any other estimate.
            errors = (
                np.abs(tabulate_estimates(quantity) - tabulate_estimates(expected))
                / np.ptp(x[1:])
                / [[1], [1], [1], [30], [1], [1], [1], [1]]
            )
            assert_array_equal(np.isnan(errors), np.isnan(tabulate_estimates(expected)))
            assert np.nanmax(errors) < 2e-6


@pytest.mark.parametrize(
    ("options", "n", "with_mean", "with_sd"),
    [
        ({"name": "ar1"}, 25, "mu sigma y_new rho", "rho"),
        ({"name": "ar1"}, 2, "rho", "rho"),
        ({"name": "t", "df": 2}, 25, "mu sigma sigma2 y_new", "mu sigma sigma2"),
        ({"name": "t", "df": 1}, 4, "mu sigma sigma2", "mu sigma"),
        ({"batches": np.arange(25) % 2}, 25, "sigma sigma2", "sigma sigma2"),
        ({"batches": np.arange(25) % 3}, 25, "mu sigma sigma2 y_new tau", "sigma sigma2"),
        ({"batches": [0, 0, 1]}, 3, "sigma", ""),
        (
            {"batches": np.arange(25) % 3, "tau_prior": "uniform"},
            25,
            "sigma sigma2",
            "sigma sigma2",
        ),
        (
            {"batches": np.arange(25) % 4, "tau_prior": "uniform"},
            25,
            "mu sigma sigma2 y_new tau",
            "sigma sigma2",
        ),
        ({"sides": [0] * 3 + [1] * 22}, 25, "mu sigma y_new", ""),
    ],
)
def test_moments_exist_as_the_tails_allow(options, n, with_mean, with_sd):
    actual = {
        name: tabulate_estimates(quantity)
        for name, quantity in fit_single_group(SERIES[:n], **options).get_quantities().items()
    }
    for index, expected in enumerate([with_mean, with_sd]):
        assert [name for name in actual if np.isfinite(actual[name][index])] == expected.split()


@pytest.mark.parametrize("model", MODELS)
def test_posterior_is_equivariant_under_scale_and_shift(model):
    def compute_scaled_intervals(values, unit):
        options = MODELS[model] | ({"rounded": 64 * unit} if "rounded" in MODELS[model] else {})
        centered = fit_single_group(values, **options).shift_to_origin()
        return [
            tabulate_estimates(quantity)[4:6] / unit for quantity in (centered.mu, centered.sigma)
        ]

    values = np.rint(SERIES * 100)
    expected = compute_scaled_intervals(values, 1)
    for transformed_values, unit in (
        (values + 2.0**50, 1),
        (values * 1e-120, 1e-120),
        (values * 1e120, 1e120),
    ):
        assert_allclose(compute_scaled_intervals(transformed_values, unit), expected, rtol=1e-7)


@pytest.mark.parametrize("model", [name for name in MODELS if name != "combined"])
def test_draws_contours_and_intervals_agree_with_no_warning(model):
    with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
        # Enough groups to be shared among threads.
        options = {
            key: [value] * 66 if np.ndim(value) else value for key, value in MODELS[model].items()
        }
        all_groups = fit_groups([SERIES] * 66, log=True, **options).posterior
        actual = get_reported_quantities(all_groups[[65]], log=True)
        [draws] = generate_reported_draws(all_groups[[65]], True, 4000, seed=0)
        assert [name for name in actual if name != "geometric_mean"] == list(draws)
        for name, values in draws.items():
            assert stats.kstest(actual[name].compute_tails(values)[0], "uniform").pvalue > 1e-3
            estimates = actual[name].compute_estimates(0.8)
            assert_proportion((estimates.hdi_lower < values) & (values < estimates.hdi_upper), 0.8)
            candidate_widths = np.diff(
                actual[name].compute_quantile(np.linspace([0, 0.8], [0.2, 1], 41))
            )
            assert estimates.hdi_upper - estimates.hdi_lower <= candidate_widths.min() * (1 + 1e-9)
        single_group = all_groups[[65]]
        densities = single_group.joint_pdf(draws["mu"], draws["sigma"])
        for mass, (mu, sigma) in zip(
            (0.5, 0.95), compute_contours(single_group, (0.5, 0.95)), strict=True
        ):
            level = single_group.shift_to_origin().joint_pdf(mu, sigma)
            assert_allclose(level, level.mean(), rtol=0.02)
            assert_proportion(densities > level.mean(), mass)
        sigma = single_group.sigma.compute_quantile(0.7)
        mu = single_group.mu.compute_quantile(0.5) + np.sinh(np.linspace(-6, 6, 6001)) * sigma
        assert_allclose(
            integrate.trapezoid(single_group.joint_pdf(mu, sigma), mu),
            single_group.sigma.pdf(sigma),
            rtol=1e-5,
        )
