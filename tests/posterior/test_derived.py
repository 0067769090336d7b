"""Each derived quantity under each model, against the model's draws and independent quadrature."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.terms import iterate_padded_chunks
from bayesnorm.posterior.derived.capability import compute_out_of_spec, compute_pp, compute_ppk
from bayesnorm.posterior.derived.effect_size import compute_effect_size, compute_standardized_mean
from bayesnorm.posterior.derived.moments import (
    compute_arithmetic_mean,
    compute_cv,
    compute_lognormal_cv,
)
from bayesnorm.posterior.derived.tolerance import compute_tolerance_limits
from bayesnorm.posterior.derived.variables import Variable
from bayesnorm.posterior.log_scale import generate_reported_draws
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.solvers import mixture_density
from tests.posterior import brute_force as brute
from tests.posterior.builders import fit_groups, fit_single_group
from tests.support import assert_proportion, make_posterior

VALUES = np.array([1.2, 1.4, 0.8, 1.0, 1.6, 1.8, 1.4, 2.0, 1.0, 0.6, 1.2, 0.8, 1.4, 1.2, 1.8])
SIDES, BATCHES, STEP = np.resize([0, 0, -1, 0, 1], 15), np.arange(15) // 3, 0.2
MODELS = {
    "normal": {},
    "t": {"name": "t"},
    "ar1": {"name": "ar1"},
    "batches": {"batches": BATCHES},
    "censored": {"sides": SIDES},
    "rounded": {"rounded": STEP},
    "combined": {"name": "t", "rounded": STEP, "sides": SIDES},
}
LSL, USL, COVERAGE, LEVEL = -0.2, 2.6, 0.9, 0.8
LIMITS = DoubleFloat.from_value(LSL), DoubleFloat.from_value(USL)


def get_noise(model):
    return stats.t(4) if MODELS[model].get("name") == "t" else stats.norm()


@cache
def fit_model(model):
    return fit_single_group(VALUES, **MODELS[model])


@cache
def build_quantities(model):
    posterior = fit_model(model)
    quantities = {
        "pp": compute_pp(posterior, *LIMITS),
        "ppk": compute_ppk(posterior, *LIMITS),
        "out_of_spec": compute_out_of_spec(posterior, *LIMITS),
    }
    if MODELS[model].get("name") != "t":
        quantities["arithmetic_mean"] = compute_arithmetic_mean(posterior)
        quantities["cv"] = compute_cv(posterior)
        quantities["lognormal_cv"] = compute_lognormal_cv(posterior)
    if model == "batches":
        quantities["cp"] = compute_pp(posterior, *LIMITS, is_within_batch=True)
        quantities["cpk"] = compute_ppk(posterior, *LIMITS, is_within_batch=True)
    return quantities


@pytest.mark.parametrize("model", MODELS)
@np.errstate(over="ignore")
def test_quantities_match_the_draws(model):
    [draws] = generate_reported_draws(fit_model(model), False, 4000, seed=0)
    mu, sigma, noise = draws["mu"], draws["sigma"], get_noise(model)
    scale, half_spread = np.hypot(sigma, draws.get("tau", 0)), noise.ppf(special.ndtr(3))
    distance = np.minimum(mu - LSL, USL - mu)
    simulated = {
        "pp": (USL - LSL) / (2 * half_spread * scale),
        "ppk": distance / (half_spread * scale),
        "cp": (USL - LSL) / (6 * sigma),
        "cpk": distance / (3 * sigma),
        "out_of_spec": noise.cdf((LSL - mu) / scale) + noise.sf((USL - mu) / scale),
        "arithmetic_mean": np.exp(mu + scale**2 / 2),
        "cv": scale / np.abs(mu),
        "lognormal_cv": np.sqrt(np.expm1(scale**2)),
    }
    for name, quantity in build_quantities(model).items():
        estimates, values = quantity.compute_estimates(LEVEL), simulated[name]
        assert_proportion((estimates.eti_lower < values) & (values < estimates.eti_upper), LEVEL)
        assert_proportion((estimates.hdi_lower <= values) & (values < estimates.hdi_upper), LEVEL)
        assert estimates.hdi_lower <= estimates.mode <= estimates.hdi_upper
        if estimates.hdi_lower > 0:
            assert_allclose(
                quantity.pdf(estimates.hdi_lower), quantity.pdf(estimates.hdi_upper), rtol=1e-4
            )
        if name in ("arithmetic_mean", "cv", "lognormal_cv"):
            assert np.isnan([estimates.mean, estimates.sd]).all()
        else:
            assert abs(estimates.mean[0] - values.mean()) < 4 * stats.sem(values), name
    limits = compute_tolerance_limits(fit_model(model), COVERAGE, LEVEL, log=False)
    lower, upper, start, end = (noise.cdf((limit - mu) / scale) for limit in vars(limits).values())
    for share in (1 - lower, upper, end - start):
        assert_proportion(share > COVERAGE, LEVEL)


def make_grid_mass(model):
    """Return the function of (lower, upper, S) that is proportional to ∫ p(μ, log S) dμ."""
    options, noise = MODELS[model], get_noise(model)
    sides, half_step = options.get("sides", np.zeros(len(VALUES))), options.get("rounded", 0) / 2
    nodes, weights = brute.make_rule(np.linspace(0, 1, 13))

    def compute_mass(lower, upper, scale):
        center, radius = VALUES.mean(), 4 * scale + 0.3
        lower, upper = np.clip([lower, upper], center - radius, center + radius)
        mu = lower + (upper - lower) * nodes[:, None]
        z, h = (VALUES[:, None, None] - mu) / scale, half_step / scale
        measured = (
            noise.sf(np.abs(z) - h) - noise.sf(np.abs(z) + h) if half_step else noise.pdf(z) / scale
        )
        side = sides[:, None, None]
        factors = np.where(side == 0, measured, noise.sf(side * z))
        return weights @ factors.prod(axis=0) * (upper - lower)

    return compute_mass


def make_mixture_mass(model, is_within_batch):
    """Return the same function, by generalised least squares with full covariance matrices."""
    x, weights = brute.make_rule(np.arange(-18, 12, 0.4))
    n, ratio = len(VALUES), np.ones_like(x)
    if model == "ar1":
        lag = np.subtract.outer(np.arange(n), np.arange(n))
        roots = np.tril(np.tanh(x)[:, None, None] ** np.abs(lag))
        roots[:, :, 1:] /= np.cosh(x)[:, None, None]
        nu, weights = n - 1, weights / np.cosh(x) ** 2
    else:
        same = np.equal.outer(BATCHES, BATCHES)
        roots = np.linalg.cholesky(np.eye(n) + np.exp(2 * x)[:, None, None] * same)
        nu, weights = n - 1, weights * np.exp(x) * brute.compute_jeffreys_prior(BATCHES, np.exp(x))
        ratio = ratio if is_within_batch else np.hypot(1, np.exp(x))
    log_root, kappa, location, squares = brute.solve_least_squares(VALUES, roots)
    masses = brute.normalize_masses(
        -log_root - np.log(kappa) / 2 - nu / 2 * np.log(squares), weights
    )

    def compute_mass(lower, upper, scale):
        sigma = scale[:, None] / ratio
        chi2 = squares / sigma**2
        z = (np.stack([lower, upper])[..., None] - location) * np.sqrt(kappa) / sigma
        return (np.diff(special.ndtr(z), axis=0)[0] * chi2 * stats.chi2.pdf(chi2, nu)) @ masses

    return compute_mass


def integrate_region(compute_mass, get_bounds, max_scale=1e5):
    """Return ∫ mass d log S up to `max_scale`, where the interval may close like a square root."""
    end = np.log(max_scale)
    edges = np.r_[np.arange(-4, 1, 0.2), np.arange(1, 12), end - 0.2 * 0.3 ** np.arange(8)]
    log_scale, weights = brute.make_rule(np.r_[edges[edges < end], end], 8)
    scale = np.exp(log_scale)
    return weights @ compute_mass(*np.broadcast_arrays(*get_bounds(scale), scale))


def describe_coverage_region(noise, lower, upper, outside):
    """Return the bounds and the largest S at which at most `outside` is beyond (lower, upper)."""
    middle, half_length = (lower + upper) / 2, (upper - lower) / 2

    def get_bounds(scale):
        low, high = np.zeros_like(scale), half_length / scale
        for _ in range(40):
            d = (low + high) / 2
            is_beyond = noise.sf(half_length / scale + np.stack([d, -d])).sum(axis=0) > outside
            low, high = np.where(is_beyond, low, d), np.where(is_beyond, d, high)
        return middle - d * scale, middle + d * scale

    return get_bounds, half_length / noise.isf(outside / 2)


def describe_region(name, value, noise):
    """Return the bounds on μ, the largest S, and whether the quantity is below `value` there."""
    half_length, margin = (USL - LSL) / 2, value * noise.ppf(special.ndtr(3))
    if name in ("pp", "cp"):
        return lambda _: (-np.inf, np.inf), half_length / margin, False
    if name in ("ppk", "cpk"):
        return lambda s: (LSL + margin * s, USL - margin * s), half_length / margin, False
    if name == "out_of_spec":
        return *describe_coverage_region(noise, LSL, USL, value), True
    if name == "arithmetic_mean":
        return lambda s: (-np.inf, np.log(value) - s * s / 2), 1e5, True
    if name == "cv":
        return lambda s: (-s / value, s / value), 1e5, False
    return lambda _: (-np.inf, np.inf), np.sqrt(np.log1p(value**2)), True


@pytest.mark.parametrize("model", MODELS)
def test_quantities_match_independent_quadrature(model):
    noise = get_noise(model)

    @cache
    def make_integrator(is_within_batch):
        is_mixture = model in ("ar1", "batches")
        mass = make_mixture_mass(model, is_within_batch) if is_mixture else make_grid_mass(model)
        total = integrate_region(mass, lambda _: (-np.inf, np.inf))
        return lambda *region: integrate_region(mass, *region) / total

    for name, quantity in build_quantities(model).items():
        for mass in (0.2, 0.9):
            [value] = quantity.compute_quantile(mass)
            *region, is_below = describe_region(name, value, noise)
            inside = make_integrator(name in ("cp", "cpk"))(*region)
            expected = inside if is_below else 1 - inside
            actual = [mass, *quantity.compute_tails(value)[0]]
            assert_allclose(actual, expected, atol=1e-6, rtol=0, err_msg=name)
    limits = compute_tolerance_limits(fit_model(model), COVERAGE, LEVEL, log=False)
    lower, upper, start, end = np.ravel(list(vars(limits).values()))
    z = noise.ppf(COVERAGE)
    regions = [
        [lambda s: (lower + z * s, np.inf)],
        [lambda s: (-np.inf, upper - z * s)],
        describe_coverage_region(noise, start, end, 1 - COVERAGE),
    ]
    assert_allclose([make_integrator(False)(*region) for region in regions], LEVEL, atol=1e-6)


@pytest.mark.parametrize("model", ["t", "ar1", "batches"])
@pytest.mark.parametrize("level", [1e-3, 0.5, 1 - 1e-6])
def test_tolerance_limit_is_a_quantile_at_any_level(model, level):
    """μ + zS is below the upper limit where the ppk against that limit exceeds z/k."""
    posterior, noise = fit_model(model), get_noise(model)
    upper = compute_tolerance_limits(posterior, COVERAGE, level, log=False).upper_bound
    ppk = compute_ppk(posterior, DoubleFloat.from_value(np.nan), DoubleFloat.from_value(upper))
    tails = ppk.compute_tails(noise.ppf(COVERAGE) / noise.ppf(special.ndtr(3)))
    assert_allclose(np.ravel(tails), [1 - level, level], rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("is_within_batch", [False, True])
def test_table_matches_probabilities_for_large_batches_without_effect(is_within_batch):
    values = np.random.RandomState(0).randn(20_000)
    posterior = fit_single_group(values, batches=np.arange(len(values)) % 4)
    limits = DoubleFloat.from_value(np.nan), DoubleFloat.from_value(2.0)
    ppk = compute_ppk(posterior, *limits, is_within_batch)
    for probability in (0.025, 0.5):
        [below], _ = ppk.compute_tails(ppk.compute_quantile(probability))
        assert below == pytest.approx(probability, abs=1e-6)


@pytest.mark.parametrize(("model", "max_count"), [("ar1", 4e6), ("batches", 6e5)])
def test_ppk_table_of_a_mixture_has_bounded_cost(model, max_count, monkeypatch):
    counts = []

    def count_terms(segments, point_count):
        counts.append(segments.lengths.sum() * point_count)
        return iterate_padded_chunks(segments, point_count)

    monkeypatch.setattr(mixture_density, "iterate_padded_chunks", count_terms)
    compute_ppk(fit_model(model), *LIMITS).compute_quantile(0.5)
    assert 0 < sum(counts) < max_count


def test_ppk_under_ar1_has_an_sd():
    """σ has no sd, but μ/σ and 1/σ have light tails."""
    [draws] = generate_reported_draws(fit_model("ar1"), False, 40_000, seed=0)
    values = np.minimum(draws["mu"] - LSL, USL - draws["mu"]) / (3 * draws["sigma"])
    estimates = build_quantities("ar1")["ppk"].compute_estimates(LEVEL)
    assert estimates.sd[0] == pytest.approx(values.std(), rel=0.02)


def test_conjugate_probability_builds_no_table(monkeypatch):
    monkeypatch.delattr(Variable, "tabulate_density")
    below, above = compute_ppk(fit_model("normal"), *LIMITS).compute_tails(0.8)
    assert 0.01 < below[0] < 0.99 and below + above == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"name": "t"}, {"name": "ar1"}])
def test_rows_are_independent_and_survive_slicing_and_pickling(options):
    samples = [VALUES, VALUES[:6] + 0.3, VALUES[4:] * 0.5]
    posterior = fit_groups(samples, **options).posterior[np.array([2, 0, 1])]
    limits = [limit + np.zeros(3) for limit in LIMITS]
    for compute in (compute_pp, compute_ppk, compute_out_of_spec):
        sliced = pickle.loads(pickle.dumps(compute(posterior, *limits)[np.array([2])]))
        expected = compute(fit_single_group(samples[1], **options), *LIMITS)
        assert_allclose(sliced.compute_tails(0.3), expected.compute_tails(0.3), atol=1e-8)
        actual, separate = (vars(part.compute_estimates(0.9)) for part in (sliced, expected))
        assert_allclose(list(actual.values()), list(separate.values()), rtol=1e-5)


@pytest.mark.parametrize("n", [2, 30, 10**12])
@pytest.mark.parametrize("mean", [1e7, -1e14])
def test_cv_at_a_large_offset_is_sigma_over_the_mean(n, mean):
    posterior = make_posterior(n, mean)
    sigma = posterior.sigma.compute_quantile(brute.QUANTILE_PROBABILITIES)
    actual = compute_cv(posterior).compute_quantile(brute.QUANTILE_PROBABILITIES) * abs(mean)
    assert_allclose(actual, sigma, rtol=1e-6 / np.sqrt(min(n, 1e6)))


@pytest.mark.parametrize(("n", "mean"), [(2, 0), (2, 2), (10, -0.3), (10**4, 0.01)])
def test_standardized_mean_and_cv_match_the_noncentral_t(n, mean):
    def compute_cdf(x):
        return stats.nct.sf(mean * n**0.5, n - 1, x * n**0.5)

    posterior = make_posterior(n, mean)
    ratio = compute_standardized_mean(posterior).compute_quantile(brute.QUANTILE_PROBABILITIES)
    assert_allclose(compute_cdf(ratio), brute.QUANTILE_PROBABILITIES, atol=1e-6)
    inverse = 1 / compute_cv(posterior).compute_quantile(brute.QUANTILE_PROBABILITIES)
    assert_allclose(
        compute_cdf(inverse) - compute_cdf(-inverse), 1 - brute.QUANTILE_PROBABILITIES, atol=1e-6
    )


@pytest.mark.parametrize(("n", "sd"), [(2, 0.5), (5, 3), (30, 1e-7), (10**12, 2)])
def test_arithmetic_mean_matches_quadrature_over_sigma(n, sd):
    posterior = make_posterior(n, 0, sd)
    scores, weights = brute.make_rule(np.arange(-7, 7, 0.02))
    sigma = posterior.sigma.compute_quantile(special.ndtr(scores))
    log_mean = compute_arithmetic_mean(posterior).base
    for mass, value in zip(
        brute.QUANTILE_PROBABILITIES,
        log_mean.compute_quantile(brute.QUANTILE_PROBABILITIES),
        strict=True,
    ):
        cdf = special.ndtr((value - sigma**2 / 2) * n**0.5 / sigma)
        if n > 2 or mass < 0.9:  # beyond that, the rule does not resolve the step in cdf
            assert cdf @ (weights * stats.norm.pdf(scores)) == pytest.approx(mass, abs=1e-6)
        assert log_mean.compute_tails(value)[0] == pytest.approx(mass, abs=1e-6)


@pytest.mark.parametrize(("sizes", "sd"), [((2, 3), 1), ((8, 40), 5), ((10**9, 6), 0.3)])
def test_effect_size_matches_quadrature_over_both_sigmas(sizes, sd):
    group, baseline = make_posterior(sizes[0], 1.5, sd), make_posterior(sizes[1], 0.2, 1)
    scores, weights = brute.make_rule(np.arange(-6.5, 6.6, 0.25))
    weights = weights * stats.norm.pdf(scores)
    first, second = np.meshgrid(
        *(side.sigma2.compute_quantile(special.ndtr(scores)) for side in (group, baseline))
    )
    effect_size = compute_effect_size(group, baseline, is_pooled=False)
    for mass, value in zip(
        brute.QUANTILE_PROBABILITIES,
        effect_size.compute_quantile(brute.QUANTILE_PROBABILITIES),
        strict=True,
    ):
        z = (value * np.sqrt((first + second) / 2) - 1.3) / np.sqrt(
            first / sizes[0] + second / sizes[1]
        )
        assert weights @ special.ndtr(z) @ weights == pytest.approx(mass, abs=1e-6)
        assert effect_size.compute_tails(value)[0] == pytest.approx(mass, abs=1e-6)


def test_pooled_effect_size_matches_the_noncentral_t():
    group, baseline = (NormalInvChi2.from_scalars(mean, n, 14, 2) for mean, n in ((3, 6), (1, 10)))
    [upper] = compute_effect_size(group, baseline, is_pooled=True).compute_quantile(0.975)
    root_kappa = (1 / 6 + 1 / 10) ** -0.5
    shift = optimize.brentq(lambda shift: stats.nct.sf(root_kappa, 14, shift) - 0.975, 0, 9)
    assert upper == pytest.approx(shift / root_kappa, rel=1e-6)


@pytest.mark.parametrize("low", [0, 10])
def test_cv_of_two_rounded_levels_has_few_panels_and_a_tail_of_index_one(low):
    """μ concentrates between the levels as σ → 0, and P(cv < c) is then proportional to c."""
    cv = compute_cv(fit_single_group(low + np.array([0, 1, 0, 0, 1, 1, 0, 1.0]), rounded=1))
    assert len(cv.base.standard.get_table(is_deep=True).density.row) < 30
    below, _ = cv.compute_tails(np.array([[1e-5], [1e-7]]))
    assert below[0] == pytest.approx(100 * below[1], rel=1e-3)
