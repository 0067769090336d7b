import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.derived.contrasts import compute_difference, compute_sigma_ratio
from bayesnorm.posterior.derived.effect_size import compute_effect_size
from bayesnorm.posterior.distributions.point_mass import exponentiate_quantity
from bayesnorm.posterior.futures import FutureEffectSize
from bayesnorm.posterior.log_scale import generate_reported_draws
from bayesnorm.posterior.normal import NormalInvChi2
from tests.support import assert_proportion, make_posterior

PAIRS = [(2, 2), (2, 3), (3, 10**9), (30, 2), (12, 40), (10**6, 10**12)]


def compute_convolved_tail(x, first, second):
    """P(difference > x), as the narrower t's density against the wider one's tail."""
    narrow, wide = sorted((first.mu, second.mu), key=lambda t: t.scale[0])
    density, tail = (
        stats.t(narrow.standard.nu[0]).pdf,
        stats.t(wide.standard.nu[0], 0, wide.scale[0]).sf,
    )
    s, decades = narrow.scale[0], 2.0 ** np.arange(-3, 90, 0.25)
    steps = np.r_[-decades, 0, decades]
    edges = np.unique(np.r_[steps, x / s + wide.scale[0] / s * steps])
    nodes, weights = np.polynomial.legendre.leggauss(20)
    half = np.diff(edges)[:, None] / 2
    z = edges[:-1, None] + half * (1 + nodes)
    return (half * weights * density(z) * tail(x - s * z)).sum()


@pytest.mark.parametrize(("sizes", "ratio"), list(itertools.product(PAIRS, [1e-6, 0.03, 1, 1e6])))
def test_behrens_fisher_matches_a_direct_convolution(sizes, ratio):
    first, second = (
        make_posterior(sizes[0], 0, ratio * sizes[0] ** 0.5),
        make_posterior(sizes[1], 0, sizes[1] ** 0.5),
    )
    difference = compute_difference(first, second)
    for level in (0.5, 0.95, 0.999999):
        end = difference.compute_estimates(level).eti_upper[0]
        assert compute_convolved_tail(end, first, second) == pytest.approx(
            (1 - level) / 2, rel=1e-9, abs=0
        )
    far = 20 * difference.scale[0]
    assert difference.compute_tails(far)[1][0] == pytest.approx(
        compute_convolved_tail(far, first, second), rel=1e-8, abs=0
    )


def test_behrens_fisher_matches_mpmath():
    def t2_sf(z):  # of t(2), in closed form
        return (1 - z / mp.sqrt(2 + z * z)) / 2

    expected = mp.quad(
        lambda t: 2 / (mp.pi * mp.sqrt(3) * (1 + t * t / 3) ** 2) * t2_sf(4 - 2 * t),
        [-mp.inf, 0, 2, mp.inf],
    )
    difference = compute_difference(make_posterior(4, 0, 4), make_posterior(3, 0, 3**0.5))
    assert difference.compute_tails(4)[1][0] == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("ratio", [1e-6, 1, 7])
def test_two_against_two_is_cauchy(ratio):
    difference = compute_difference(make_posterior(2, 3, ratio), make_posterior(2, 1, 1))
    cauchy, estimates = (
        stats.cauchy(2, (1 + ratio) / 2**0.5),
        difference.compute_estimates(0.95),
    )
    assert_allclose(
        np.r_[estimates.eti_lower, estimates.eti_upper], cauchy.interval(0.95), rtol=1e-10
    )
    assert_allclose(difference.pdf(np.array([2.0, 9, 1e4])), cauchy.pdf([2, 9, 1e4]), rtol=1e-10)
    assert difference.compute_tails(1e30)[1][0] == pytest.approx(cauchy.sf(1e30), rel=1e-9, abs=0)
    assert np.isnan([estimates.mean, estimates.sd]).all()


@pytest.mark.parametrize("sizes", [*PAIRS[:-1], (10**6, 10**7)])
def test_sigma_ratio_is_the_root_of_an_f(sizes):
    estimates = compute_sigma_ratio(
        make_posterior(sizes[0], 0, 3), make_posterior(sizes[1], 0, 2)
    ).compute_estimates(0.9)
    f = stats.f(sizes[1] - 1, sizes[0] - 1)
    assert_allclose(
        f.cdf((np.r_[estimates.eti_lower, estimates.eti_upper] / 1.5) ** 2), [0.05, 0.95], rtol=1e-7
    )
    ends = np.r_[estimates.hdi_lower, estimates.hdi_upper] / 1.5
    assert np.diff(f.cdf(ends**2))[0] == pytest.approx(0.9, rel=1e-7)
    below = np.linspace(0, 0.1, 200)
    assert np.diff(ends)[0] <= np.min(f.ppf(below + 0.9) ** 0.5 - f.ppf(below) ** 0.5) * (1 + 1e-6)


def test_quantities_match_simulation():
    first, second = make_posterior(12, 0.3, 0.5), make_posterior(7, 0, 0.9)
    [a], [b] = (
        generate_reported_draws(first, False, 400_000, 1),
        generate_reported_draws(second, False, 400_000, 2),
    )
    difference, differences = compute_difference(first, second), a["mu"] - b["mu"]
    ratio = exponentiate_quantity(difference)
    for quantity, values in (
        (difference, differences),
        (compute_sigma_ratio(first, second), a["sigma"] / b["sigma"]),
        (ratio, np.exp(differences)),
    ):
        estimates = quantity.compute_estimates(0.9)
        assert_proportion((estimates.hdi_lower < values) & (values < estimates.hdi_upper), 0.9)
        assert_allclose(
            quantity.pdf(estimates.hdi_lower), quantity.pdf(estimates.hdi_upper), rtol=1e-8
        )
        assert quantity.pdf(estimates.mode * np.array([0.9999, 1, 1.0001])).argmax() == 1
        if quantity is not ratio:
            assert abs(estimates.mean[0] - values.mean()) < 4 * stats.sem(values)
            squares = (values - estimates.mean) ** 2
            assert abs(estimates.sd[0] ** 2 - squares.mean()) < 4 * stats.sem(squares)


@pytest.mark.parametrize(
    ("sizes", "bound"), [((7, 7), 0.2), ((3, 3), 1), ((4, 500), -0.8), ((40, 10**4), 4)]
)
def test_future_effect_size_matches_the_table(sizes, bound):
    means = (
        DoubleFloat.from_value(bound * np.array([0.5, 1.2, 2])),
        DoubleFloat.from_value(np.zeros(3)),
    )
    first, second = (
        NormalInvChi2(mean, np.full(3, float(n)), np.full(3, n - 1.0), np.array(scales))
        for mean, n, scales in zip(means, sizes, ([1, 0.3, 2], [1, 1.4, 0.2]), strict=True)
    )
    x = DoubleFloat.from_value(bound)
    actual, expected = FutureEffectSize(first, second), compute_effect_size(first, second, False)
    assert_allclose(actual.compute_tails(x), expected.compute_tails(x), atol=1e-3)
    assert_allclose(actual.pdf(x + np.zeros((2, 3))), [expected.pdf(x)] * 2, atol=0.01)
