import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.derived.probability import compute_interval_probability
from bayesnorm.posterior.distributions.point_mass import exponentiate_quantity
from tests.support import make_posterior

mp.mp.dps = 40
SIZES = [2, 3, 4, 6, 31, 32, 1001, 99_999, 100_003, 10**7, 10**9, 10**12]
LEVELS = [1e-6, 0.5, 0.95, 1 - 1e-10]


def make_sigma_pdf(n):
    a = mp.mpf(n - 1) / 2
    constant = mp.log(2) + a * mp.log(a) - mp.loggamma(a)
    return lambda x: mp.exp(constant - (2 * a + 1) * mp.log(x) - a / x**2)


def compute_sigma_tail(n, x, upper):
    """By quadrature on the log scale, outwards from x."""
    density, width = make_sigma_pdf(n), (1 if upper else -1) / mp.sqrt(n)
    x = mp.mpf(x)
    steps = [0, 0.25, 1, 3, 8, 20, 60, 200] if upper else [0, 0.05, 0.25, 1, 3, 8]
    height = density(x)

    def compute_integrand(t):
        factor = mp.exp(width * t)
        return density(x * factor) / height * factor

    # Degree 4 gives over 25 digits; a higher one only confirms them.
    return mp.quad(compute_integrand, steps, maxdegree=4) * height * x * abs(width)


def make_t_pdf(n):
    nu = mp.mpf(n - 1)
    constant = mp.exp(mp.loggamma((nu + 1) / 2) - mp.loggamma(nu / 2)) / mp.sqrt(nu * mp.pi)
    return lambda z: constant * (1 + z * z / nu) ** (-(nu + 1) / 2)


@pytest.mark.parametrize("n", [2, 3, 10, 500])
def test_densities_and_tails_match_scipy(n):
    posterior, nu = make_posterior(n, 5, 2), n - 1
    variance = stats.invgamma(nu / 2, scale=nu * 4 / 2)
    x = np.array([1.7, 2.0, 2.4, 4.9])
    pairs = [
        (posterior.mu, stats.t(nu, 5, 2 / np.sqrt(n))),
        (posterior.y_new, stats.t(nu, 5, 2 * np.sqrt(1 + 1 / n))),
        (posterior.sigma2, variance),
    ]
    for distribution, reference in pairs:
        assert_allclose(distribution.pdf(x), reference.pdf(x), rtol=1e-10)
        assert_allclose(
            np.ravel(distribution.compute_tails(4.5)),
            [reference.cdf(4.5), reference.sf(4.5)],
            rtol=1e-10,
        )
    assert_allclose(posterior.sigma.pdf(x), 2 * x * variance.pdf(x**2), rtol=1e-10)


def test_joint_density_integrates_to_the_t_marginal():
    posterior = make_posterior(6, 5, 2)
    mu = np.array([6.3])
    actual = integrate.quad(lambda s: posterior.joint_pdf(mu, np.array([s]))[0], 0, np.inf)[0]
    assert actual == pytest.approx(stats.t(5, 5, 2 / np.sqrt(6)).pdf(6.3))


@pytest.mark.parametrize(
    ("n", "level"), [*zip(SIZES, LEVELS * 3, strict=True), (2, LEVELS[3]), (10**12, LEVELS[0])]
)
def test_intervals_are_accurate_to_ten_digits(n, level):
    """An error in mass, divided by the density, is the error in the interval's end."""
    posterior, tail = make_posterior(n), (1 - mp.mpf(level)) / 2
    actual, density = posterior.sigma.compute_estimates(level), make_sigma_pdf(n)
    for end, upper in ((actual.eti_lower[0], False), (actual.eti_upper[0], True)):
        assert abs(compute_sigma_tail(n, end, upper) - tail) / density(end) < 1e-11 * end
    squared = posterior.sigma2.compute_estimates(level)
    for power, ends in ((1, actual), (2, squared)):
        low, high = (mp.root(end[0], power) for end in (ends.hdi_lower, ends.hdi_upper))
        outside = compute_sigma_tail(n, low, False) + compute_sigma_tail(n, high, True)
        assert abs(outside - 2 * tail) / density(high) < 1e-10 * high
        heights = [density(end) / end ** (power - 1) for end in (low, high)]
        assert abs(mp.log(heights[0] / heights[1])) < 1e-12 * n**0.5 * 30
    z = mp.mpf(posterior.mu.standard.compute_half_width(level)[0])
    inside = 2 * mp.quad(make_t_pdf(n), [0, *(z / 4**k for k in range(20, -1, -1))], maxdegree=4)
    assert abs(inside - level) / (2 * make_t_pdf(n)(z)) < 1e-11 * z


@pytest.mark.parametrize("n", SIZES[2:])
def test_moments_of_sigma_do_not_cancel(n):
    a = mp.mpf(n - 1) / 2
    mean = mp.sqrt(a) * mp.exp(mp.loggamma(a - 0.5) - mp.loggamma(a))
    actual = make_posterior(n).sigma.compute_estimates(0.9)
    assert actual.mean[0] == pytest.approx(float(mean), rel=1e-12)
    assert actual.sd[0] == pytest.approx(float(mp.sqrt(a / (a - 1) - mean**2)), rel=1e-11, abs=0)


@pytest.mark.parametrize("n", [50_000, 10**6, 10**10])
@pytest.mark.parametrize("z", [-25, -6, 6, 25])
def test_far_tails_of_sigma_have_relative_accuracy(n, z):
    x = 1 + z / np.sqrt(2 * n)
    actual = make_posterior(n).sigma.compute_tails(x)[z > 0][0]
    assert actual == pytest.approx(float(compute_sigma_tail(n, x, z > 0)), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("name", "mean_from", "sd_from"),
    [("mu", 3, 4), ("y_new", 3, 4), ("sigma", 3, 4), ("sigma2", 4, 6)],
)
def test_moments_exist_only_with_enough_values(name, mean_from, sd_from):
    for n in range(2, 8):
        actual = getattr(make_posterior(n), name).compute_estimates(0.95)
        assert (np.isnan(actual.mean[0]), np.isnan(actual.sd[0])) == (n < mean_from, n < sd_from)


@pytest.mark.parametrize("n", [2, 3, 5, 30, 10**6])
@pytest.mark.parametrize("sd", [1e-4, 0.05, 0.4, 1, 2.5])
@pytest.mark.parametrize("level", [0.3, 0.95])
def test_log_t_has_the_shortest_interval_and_its_peak(n, sd, level):
    log = make_posterior(n, 0, sd).y_new
    t, actual = stats.t(n - 1, 0, log.scale[0]), exponentiate_quantity(log).compute_estimates(level)
    low, high = actual.hdi_lower[0], actual.hdi_upper[0]
    assert t.cdf(np.log(high)) - t.cdf(np.log(low)) == pytest.approx(level, abs=1e-9)
    below = np.linspace(0, 1 - level, 20_001)
    assert high - low <= (np.exp(t.ppf(below + level)) - np.exp(t.ppf(below))).min() * (1 + 1e-9)
    assert np.isnan([actual.mean, actual.sd]).all()
    # The slope of the log density vanishes where s·z² + (ν + 1)z + s·ν = 0.
    s, discriminant = log.scale[0], n**2 - 4 * log.scale[0] ** 2 * (n - 1)
    mode = np.exp(-2 * s * s * (n - 1) / (n + np.sqrt(discriminant))) if discriminant > 0 else 0
    assert actual.mode[0] == pytest.approx(mode, rel=1e-11)


def test_mode_of_sigma_is_the_peak_of_its_density():
    sigma = make_posterior(7, 0, 3).sigma
    peak = optimize.minimize_scalar(lambda x: -sigma.pdf(np.array([x]))[0], (1, 3, 6)).x
    assert sigma.compute_estimates(0.5).mode[0] == pytest.approx(peak, rel=1e-6)


@pytest.mark.parametrize("n", [2, 4, 30, 10**9])
def test_quantiles_invert_far_tails(n):
    masses = np.array([1e-300, 1e-20, 0.3, 0.5, 0.999])
    for quantity in (make_posterior(n).mu, make_posterior(n).sigma):
        assert_allclose(
            quantity.compute_tails(quantity.compute_quantile(masses))[0], masses, rtol=1e-8
        )
    assert make_posterior(n).mu.compute_quantile(np.array([0, 1.0])).tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("n", [2, 9])
@pytest.mark.parametrize(
    ("lower", "length"), [(0, 7e-9), (-1e-13, 3e-13), (2, 2.0**-40), (1, 5e-4)]
)
def test_narrow_interval_has_relative_accuracy(n, lower, length):
    ends = DoubleFloat.from_value(lower), DoubleFloat.from_value(lower) + length
    expected = mp.quad(make_t_pdf(n), [lower, mp.mpf(lower) + length])
    inside, _ = compute_interval_probability(make_posterior(n, 0, n**0.5).mu, *ends)
    assert inside[0] == pytest.approx(float(expected), rel=1e-11, abs=0)


def test_cauchy_cdf_is_accurate_near_median():
    below, _ = make_posterior(2, 0, 2**0.5).mu.compute_tails(7e-9)
    assert below[0] - 0.5 == pytest.approx(7e-9 / np.pi, rel=1e-7)
