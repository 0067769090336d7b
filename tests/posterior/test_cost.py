"""Bounds on the number of evaluations, for inputs on which quadrature is hardest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesnorm.numerics import terms
from bayesnorm.numerics.adaptive import compute_log_integral
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.panels import InitialEstimate, Panels
from bayesnorm.posterior.derived.capability import compute_out_of_spec
from tests.posterior.builders import fit_groups, fit_normal, fit_single_group


@pytest.fixture
def panel_counts(monkeypatch):
    """The number of panels in each evaluation of an adaptive integrand."""
    counts, from_intervals = [], Panels.from_intervals

    def count_panels(f, estimate, row, left, right):
        counts.append(len(row))
        return from_intervals(f, estimate, row, left, right)

    monkeypatch.setattr(Panels, "from_intervals", count_panels)
    return counts


@pytest.fixture
def term_counts(monkeypatch):
    """The number of kernel evaluations in each sum of terms."""
    counts, iterate_chunks = [], terms.iterate_padded_chunks

    def count_terms(segments, point_count):
        counts.append(segments.lengths.sum() * point_count)
        return iterate_chunks(segments, point_count)

    monkeypatch.setattr(terms, "iterate_padded_chunks", count_terms)
    return counts


@pytest.mark.parametrize(("distance", "span"), [(100, 1e-3), (3000, 1e-3), (1e6, 1), (1e8, 30)])
def test_out_of_spec_far_outside_close_limits_has_bounded_cost(distance, span, panel_counts):
    posterior = fit_normal([[-1.2, 0.3, 0.5, 1.4, -0.7, 0.1]])
    limits = map(DoubleFloat.from_value, (distance, distance + span))
    quantiles = compute_out_of_spec(posterior, *limits).compute_quantile(
        np.array([[0.025], [0.975]])
    )
    assert_allclose(quantiles, 1, rtol=0, atol=1e-12)
    assert sum(panel_counts) < 6000


@pytest.mark.parametrize("distance", [30, 3000, 1e6])
def test_out_of_spec_far_outside_the_limits_matches_the_noncentral_t(distance):
    """With n = 2 the tail is heavy. The upper limit is too distant to matter."""
    limits = map(DoubleFloat.from_value, (distance, 1e6 * distance))
    out_of_spec = compute_out_of_spec(fit_normal([[-1, 1]]), *limits)
    fractions = np.array([[0.9], [1 - 1e-6]])
    expected = stats.nct.sf(distance, 1, np.sqrt(2) * special.ndtri(fractions))
    actual = out_of_spec.compute_tails(DoubleFloat.from_value(fractions))[0]
    assert_allclose(actual, expected, rtol=0, atol=1e-7)


def test_search_for_modes_ends_in_noise(panel_counts):
    generator = np.random.default_rng(0)
    estimate = InitialEstimate(*np.array([[0.0], [1], [20], [30]]))
    log_integral = compute_log_integral(
        lambda _, x: -x * x / 2 + (x > 15) * generator.normal(size=x.shape), estimate
    )
    assert_allclose(log_integral, np.log(2 * np.pi) / 2, atol=1e-6)
    assert sum(panel_counts) < 600


def test_limits_below_one_detect_are_compressed(term_counts):
    limits = np.random.default_rng(0).uniform(1, 4, 3000)
    posterior = fit_groups([[5, *limits]], [[0] + [-1] * len(limits)], log=True).posterior
    sigma = posterior.sigma.compute_quantile(np.array([1e-9, 0.01, 0.5, 0.99]))
    mu = posterior.mu.compute_quantile(np.array([1 - 1e-9, 0.99, 0.5, 0.01]))
    term_counts.clear()
    actual = np.log(posterior.joint_pdf(mu, sigma))
    assert 0 < sum(term_counts) < 300 * len(mu)
    expected = stats.norm.logcdf(np.log(limits)[:, None], mu, sigma).sum(axis=0)
    expected += stats.norm.logpdf(np.log(5), mu, sigma) - np.log(sigma) - (sigma / 1.5) ** 2 / 2
    assert np.ptp(actual - expected) < 1e-9


def test_y_new_under_cauchy_noise_has_bounded_cost(term_counts):
    posterior = fit_single_group([31.68, 33.65, 33.81], name="t", df=1)
    posterior.get_quantities()["y_new"].compute_quantile(0.5)
    assert 0 < sum(term_counts) < 3.5e7


def test_tau_needs_few_adaptive_integrals(panel_counts):
    values = np.random.default_rng(0).normal(size=30)
    posterior = fit_single_group(values, batches=np.arange(30) % 5)
    posterior.get_quantities()["tau"].compute_quantile(0.5)
    assert 0 < sum(panel_counts) < 60
