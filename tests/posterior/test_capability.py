import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.derived.capability import compute_out_of_spec, compute_pp, compute_ppk
from bayesnorm.posterior.log_scale import generate_reported_draws
from bayesnorm.posterior.normal import NormalInvChi2
from tests.support import assert_proportion, make_posterior

# κ, ν, and the limits in units of s about μₙ.
SPECS = [
    (30, 29, -4.9, 4.2),
    (2, 1, -1, 2),
    (2, 1, 5, 6),
    (2, 1, -30, 31),
    (5, 4, -30, 30),
    (100, 99, -1e-3, 1e-3),
    (10**6, 10**6 - 1, -3, 3.001),
    (0.1, 500, -3, 4),
    (400, 1.5, -3, 4),
    (30, 29, -31, 30),
]


def compute_for_limits(posterior, lsl, usl):
    limits = DoubleFloat.from_value(lsl), DoubleFloat.from_value(usl)
    return {
        "pp": compute_pp(posterior, *limits),
        "ppk": compute_ppk(posterior, *limits),
        "out_of_spec": compute_out_of_spec(posterior, *limits),
    }


def compute_probability_within(kappa, nu, lsl, usl, get_max_offset):
    """P(|μ − middle|/σ < slack(half/σ)), by adaptive quadrature over the quantiles of σ."""
    middle, half = (lsl + usl) / 2, (usl - lsl) / 2

    def compute_integrand(p):
        v = np.sqrt(special.chdtri(nu, p) / nu)
        distance = max(get_max_offset(half * v), 0)
        return np.diff(
            special.ndtr(np.sqrt(kappa) * (middle * v + np.array([-distance, distance])))
        )[0]

    last = (
        optimize.brentq(lambda h: get_max_offset(h) - 1e-12, 0, 1e4)
        if get_max_offset(0) <= 0
        else 0
    )
    end = special.chdtrc(nu, nu * (last / half) ** 2)
    return integrate.quad(
        compute_integrand, 0, end, points=end * (1 - 0.3 ** np.arange(1, 8)), epsabs=1e-10
    )[0]


@pytest.mark.parametrize(("kappa", "nu", "lsl", "usl"), SPECS)
def test_quantiles_match_quadrature_over_sigma(kappa, nu, lsl, usl):
    actual, p = (
        compute_for_limits(NormalInvChi2.from_scalars(0, kappa, nu, 1), lsl, usl),
        [0.025, 0.5, 0.975],
    )
    expected = stats.chi(nu, scale=(usl - lsl) / 6 / nu**0.5).ppf(p)
    assert_allclose(actual["pp"].compute_quantile(np.array(p)), expected, rtol=1e-9)
    for mass in p:
        ppk, fraction = (actual[name].compute_quantile(mass)[0] for name in ("ppk", "out_of_spec"))

        def solve_offset(h, fraction=fraction):
            def compute_residual(d):
                return special.ndtr(d - h) + special.ndtr(-d - h) - fraction

            return (
                optimize.brentq(compute_residual, 0, h + 40, xtol=1e-14)
                if compute_residual(0) < 0
                else 0
            )

        above = compute_probability_within(kappa, nu, lsl, usl, lambda h, ppk=ppk: h - 3 * ppk)
        assert above == pytest.approx(1 - mass, abs=1e-6)
        assert actual["ppk"].compute_tails(ppk)[1] == pytest.approx(above, abs=1e-7)
        if 1e-300 < fraction < 1 - 1e-9:
            assert actual["out_of_spec"].compute_tails(fraction)[0] == pytest.approx(mass, abs=1e-6)
            assert compute_probability_within(kappa, nu, lsl, usl, solve_offset) == pytest.approx(
                mass, abs=1e-6
            )


@pytest.mark.parametrize("n", [2, 3, 20, 1000])
@pytest.mark.parametrize("distance", [-2, 0, 4])
def test_one_limit_is_the_noncentral_t(n, distance):
    for limits in ((np.nan, distance), (-distance, np.nan)):
        actual = compute_for_limits(make_posterior(n), *limits)
        ppk, fraction = (actual[name].compute_estimates(0.95) for name in ("ppk", "out_of_spec"))
        ends = np.r_[ppk.eti_lower, ppk.median, ppk.eti_upper]
        probabilities = stats.nct.sf(distance * n**0.5, n - 1, 3 * ends * n**0.5)
        assert_allclose(probabilities, [0.025, 0.5, 0.975], atol=2e-7)
        fractions = np.r_[fraction.eti_upper, fraction.median, fraction.eti_lower]
        assert_allclose(fractions, stats.norm.sf(3 * ends), rtol=1e-6)
        assert np.isnan(list(vars(actual["pp"].compute_estimates(0.95)).values())).all()


def test_estimates_match_simulation():
    posterior, limits = NormalInvChi2.from_scalars(0.2, 7, 11, 0.4), np.array([-0.9, 1.1])
    actual = compute_for_limits(posterior, *limits)
    [draws] = generate_reported_draws(posterior, False, 200_000, 0)
    below, above = np.abs(limits[:, None] - draws["mu"]) / draws["sigma"]
    simulated = {
        "pp": 2 / (6 * draws["sigma"]),
        "ppk": np.minimum(below, above) / 3,
        "out_of_spec": stats.norm.sf([below, above]).sum(axis=0),
    }
    for name, values in simulated.items():
        estimates = actual[name].compute_estimates(0.9)
        assert_proportion((estimates.eti_lower < values) & (values < estimates.eti_upper), 0.9)
        assert_proportion((estimates.hdi_lower < values) & (values < estimates.hdi_upper), 0.9)
        assert abs(estimates.mean[0] - values.mean()) < 4 * stats.sem(values)


@pytest.mark.parametrize("n", [2, 3, 5])
@pytest.mark.parametrize("distance", [1e5, 1e12])
def test_ppk_of_a_distant_limit_is_proportional_to_the_precision(n, distance):
    ppk = compute_for_limits(make_posterior(n), -distance, 2 * distance)["ppk"]
    masses = np.array([0.025, 0.5, 0.975])
    precision = ppk.compute_quantile(masses) * 3 / distance
    assert_allclose(stats.chi2.cdf((n - 1) * precision**2, n - 1), masses, atol=1e-6)


def test_limits_are_applied_per_group():
    lsl, usl = np.array([[-3, np.nan, -1], [4, 2, np.nan]])
    vectorized = compute_for_limits(make_posterior(12)[[0, 0, 0]], lsl, usl)
    for name, quantity in vectorized.items():
        separate = [
            compute_for_limits(make_posterior(12), *limits)[name]
            for limits in zip(lsl, usl, strict=True)
        ]
        assert_allclose(
            quantity.compute_quantile(0.3), [single.compute_quantile(0.3)[0] for single in separate]
        )
