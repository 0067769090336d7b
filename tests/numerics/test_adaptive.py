import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesnorm.numerics.adaptive import compute_log_integral
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.numerics.roots import solve_newton
from bayesnorm.numerics.terms import Terms, WeightedValues

ROW = np.zeros(1, dtype=int)
STANDARD_ESTIMATE = InitialEstimate.from_center(np.zeros(1), np.ones(1))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([stats.norm, stats.cauchy, stats.t(3), stats.loggamma(0.5), stats.laplace]),
    st.floats(-100, 100),
    st.floats(-3, 4),
)
def test_density_is_accurate_for_any_initial_estimate(family, center, decades):
    scale = 10**decades
    density = Density.from_log_function(
        lambda _, x: family.logpdf((x - center) / scale), STANDARD_ESTIMATE
    )
    assert density.log_total[0] == pytest.approx(np.log(scale), abs=1e-6)
    masses = np.array([1e-8, 0.025, 0.5, 0.9])
    below, above = ((density.invert_tail(ROW, masses, side) - center) / scale for side in (-1, 1))
    assert_allclose([family.cdf(below), family.sf(above)], [masses, masses], rtol=1e-5)
    assert_allclose(density.compute_tail(ROW, center + scale * above, 1), masses, rtol=1e-7)


def test_discontinuity_at_panel_edge_is_resolved():
    def truncated_log_pdf(_, x):
        return stats.norm.logpdf(x) + special.log_ndtr((1e-3 - x) * 1e6)

    assert np.exp(compute_log_integral(truncated_log_pdf, STANDARD_ESTIMATE)[0]) == pytest.approx(
        special.ndtr(1e-3), abs=1e-7
    )


def test_narrow_mode_is_found_below_log_floor():
    actual = compute_log_integral(
        lambda _, x: stats.norm.logpdf(x, 3.3, 1e-3), STANDARD_ESTIMATE, log_floor=np.array([-5.0])
    )
    assert actual[0] == pytest.approx(0, abs=1e-7)


def test_second_mode_is_found_within_search_range():
    def bimodal_log_pdf(_, x):
        return np.logaddexp(stats.t.logpdf(x, 30), stats.t.logpdf(x - 5000, 30))

    with_search_range = InitialEstimate(
        STANDARD_ESTIMATE.center,
        STANDARD_ESTIMATE.width,
        STANDARD_ESTIMATE.center,
        np.array([6000.0]),
    )
    assert_allclose(
        np.exp(
            [
                compute_log_integral(bimodal_log_pdf, estimate)[0]
                for estimate in (with_search_range, STANDARD_ESTIMATE)
            ]
        ),
        [2, 1],
        rtol=1e-7,
    )


def test_rows_do_not_affect_each_other():
    nu = np.geomspace(1, 1000, 700)
    estimate = InitialEstimate.from_center(0 * nu, 0 * nu + 1)
    density = Density.from_log_function(
        lambda rows, x: -(nu[rows, None] + 1) / 2 * np.log1p(x * x / nu[rows, None]), estimate
    )
    assert_allclose(density.invert_tail(np.arange(700), 0.01, 1), stats.t.isf(0.01, nu), rtol=1e-7)


def test_compression_preserves_sum():
    generator = np.random.default_rng(0)
    row, values = np.repeat([0, 2], [50_000, 30]), generator.standard_t(2, 50_030).round(4)
    compressed = WeightedValues.from_unsorted(row, values, np.ones(len(row))).compress(np.ones(3))
    assert len(compressed) < 3000
    points = np.array([[-3, 0.1, 7.0]] * 3)
    sums = Terms(3, compressed.row, compressed.weight, (compressed.value,)).sum_kernel(
        lambda x, y: np.log1p((y - x) ** 2), np.arange(3), points
    )
    expected = [
        np.log1p((values[row == index, None] - points[0]) ** 2).sum(axis=0) for index in range(3)
    ]
    assert_allclose(sums, expected, rtol=1e-12)


def test_newton_converges_after_overshoot():
    roots = np.array([-7.0, 0.2, 30])
    actual = solve_newton(
        lambda x, points: (np.arctan(x - points), 1 / (1 + (x - points) ** 2)), np.zeros(3), roots
    )
    assert_allclose(actual, roots, rtol=1e-13)
