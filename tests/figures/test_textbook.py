"""The textbook figures, read back from their Axes and compared with scipy.stats."""

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats

import bayesnorm
from bayesnorm.errors import Refusal
from bayesnorm.figures.catalog import build_fit_charts
from tests.figures.support import (
    find_marks,
    fit_groups,
    get_annotations,
    get_artist_xy,
)
from tests.support import DEMO_VALUES, assert_proportion

N, MEAN, SD = len(DEMO_VALUES), DEMO_VALUES.mean(), DEMO_VALUES.std(ddof=1)
MU, Y_NEW = stats.t(N - 1, MEAN, SD / N**0.5), stats.t(N - 1, MEAN, SD * (1 + 1 / N) ** 0.5)
DEMO = bayesnorm.fit(DEMO_VALUES, seed=0)
MASSES = (0.5, 0.8, 0.95, 0.99)


def compute_sigma_pdf(x, nu=N - 1, s=SD):
    return 2 * x * stats.invgamma.pdf(x**2, nu / 2, scale=nu * s**2 / 2)


def generate_draws(count=1000, seed=0):
    generator = np.random.RandomState(seed)
    sigma = SD * np.sqrt((N - 1) / generator.chisquare(N - 1, count))
    mu = generator.normal(MEAN, sigma / N**0.5)
    return mu, sigma, generator.normal(mu, sigma)


def assert_contours(axes):
    """Assert that each contour has constant density, its mass and its label, and is visible."""
    sample = np.column_stack(generate_draws(20_000, seed=1)[:2])
    for mass, (x, y) in zip(MASSES, find_marks(axes, "exact contours"), strict=True):
        density = stats.norm.pdf(x, MEAN, y / N**0.5) * compute_sigma_pdf(y)
        assert_allclose(density, density[0], rtol=0.01)
        assert_proportion(Path(np.column_stack([x, y])).contains_points(sample), mass)
        assert get_annotations(axes)[f"{mass:.0%}"] == pytest.approx((MEAN, y.max()), rel=1e-3)
        assert axes.get_xlim()[0] < x.min() and x.max() < axes.get_xlim()[1]
        assert axes.get_ylim()[0] < y.min() and y.max() < axes.get_ylim()[1]


def test_joint_shows_draws_contours_and_marginals():
    main, above, beside = DEMO.figure("joint").axes
    mu, sigma, _ = generate_draws()
    assert_contours(main)
    assert_allclose(get_artist_xy(main, "draws"), [mu, sigma])
    x, y = get_artist_xy(above, "exact marginal")
    assert_allclose(y, MU.pdf(x))
    assert_allclose(get_artist_xy(above, "KDE")[1], stats.gaussian_kde(mu)(x))
    (exact, sigma_grid), (estimate, _) = (line.get_xydata().T for line in beside.lines)
    assert_allclose(exact, compute_sigma_pdf(sigma_grid))
    assert_allclose(
        estimate, stats.gaussian_kde(np.log(sigma))(np.log(sigma_grid)) / sigma_grid, atol=1e-12
    )
    assert (above.get_xlim(), beside.get_ylim()) == (main.get_xlim(), main.get_ylim())
    assert (main.get_xlabel(), main.get_ylabel()) == ("μ, mean of y", "σ, sd of y")


def test_factored_shows_the_first_draw_and_its_conditional():
    main, beside = bayesnorm.fit(DEMO_VALUES, seed=3).figure("factored").axes
    (mu, *_), (sigma, *_), _ = generate_draws(seed=3)
    assert_contours(main)
    assert_allclose(get_artist_xy(main, "first joint draw").ravel(), [mu, sigma])
    assert_allclose(get_artist_xy(main, "first draw of σ"), [main.get_xlim(), [sigma, sigma]])
    x, y = get_artist_xy(main, "density of μ given")
    given = stats.norm.pdf(x, MEAN, sigma / N**0.5)
    assert_allclose((y - sigma) / (y.max() - sigma), given / given.max(), atol=1e-12)
    density, sigma_grid = get_artist_xy(beside, "exact marginal of σ")
    assert_allclose(density, compute_sigma_pdf(sigma_grid))


def test_mixture_shows_conditionals_and_their_average():
    above, below = DEMO.figure("mixture").axes
    x, exact = get_artist_xy(below, "exact marginal")
    conditionals = stats.norm.pdf(x, MEAN, generate_draws()[1][:, None] / N**0.5)
    assert_allclose([y for _, y in find_marks(above, "μ given one draw")], conditionals[:25])
    assert_allclose(exact, MU.pdf(x))
    assert_allclose(get_artist_xy(below, "average")[1], conditionals.mean(axis=0))
    assert above.get_ylim() == below.get_ylim()
    assert above.get_ylim()[1] > conditionals[:25].max()


def test_predictive_shows_each_sampling_step():
    main, single_draw, all_draws = DEMO.figure("predictive").axes
    mu, sigma, y_new = generate_draws()
    assert_contours(main)
    assert_allclose(get_artist_xy(main, "first draw").ravel(), [mu[0], sigma[0]])
    x, y = get_artist_xy(single_draw, "normal density")
    assert_allclose(y, stats.norm.pdf(x, mu[0], sigma[0]))
    assert_allclose(single_draw.lines[-1].get_xdata(), y_new[:1])
    x, y = get_artist_xy(all_draws, "exact predictive")
    assert_allclose(y, Y_NEW.pdf(x))
    assert_allclose(get_artist_xy(all_draws, "draws")[0], y_new)
    assert Y_NEW.cdf(all_draws.get_xlim()[0]) < 0.003 > Y_NEW.sf(all_draws.get_xlim()[1])


def test_prior_shows_the_three_densities():
    mu, sigma = bayesnorm.fit(DEMO_VALUES, mu0=100, kappa0=2, nu0=3, sigma0=15).figure("prior").axes
    squares = 3 * 15**2 + (N - 1) * SD**2 + 2 * N / (2 + N) * (MEAN - 100) ** 2
    for label, (center, kappa, nu, s) in {
        "prior": (100, 2, 3, 15),
        "data alone": (MEAN, N, N - 1, SD),
        "posterior": ((200 + N * MEAN) / (2 + N), 2 + N, 3 + N, np.sqrt(squares / (3 + N))),
    }.items():
        x, y = get_artist_xy(mu, label)
        assert_allclose(y, stats.t.pdf(x, nu, center, s / kappa**0.5))
        x, y = get_artist_xy(sigma, label)
        assert_allclose(y[x > 1], compute_sigma_pdf(x[x > 1], nu, s))


def test_the_noninformative_prior_is_flat_in_mu_and_in_log_sigma():
    mu, sigma = DEMO.figure("prior").axes
    x, y = get_artist_xy(sigma, "noninformative")
    assert np.ptp(get_artist_xy(mu, "noninformative")[1]) == 0
    assert_allclose(x * y, x[0] * y[0])


def test_groups_shows_intervals_and_arrowheads():
    samples = [DEMO_VALUES, 2 * DEMO_VALUES[:6], DEMO_VALUES + 5, DEMO_VALUES[:2]]
    mu, sigma = fit_groups(samples, level=0.9).figure("groups").axes
    n, mean, sd = np.array([(len(y), y.mean(), y.std(ddof=1)) for y in samples]).T[:, :, None]
    for label, p in {"90% equal": [0.05, 0.95], "50%": [0.25, 0.75], "median": [0.5]}.items():
        rows = np.repeat(range(4), len(p))
        assert_allclose(
            get_artist_xy(mu, label), [stats.t.ppf(p, n - 1, mean, sd / n**0.5).ravel(), rows]
        )
        ends = sd * np.sqrt((n - 1) / stats.chi2.isf(p, n - 1))
        assert_allclose(get_artist_xy(sigma, label), [ends.ravel(), rows])
    assert [label.get_text() for label in mu.get_yticklabels()] == ["g0", "g1", "g2", "g3"]
    assert mu.yaxis_inverted()
    [arrow] = [line for line in sigma.lines if line.get_marker() == ">"]
    assert_allclose(arrow.get_xydata()[0], [sigma.get_xlim()[1], 3])


def test_groups_get_separate_figures_and_draws():
    charts = build_fit_charts(fit_groups([DEMO_VALUES] * 2, seed=0), ["joint"])
    assert list(charts) == ["joint-g0", "joint-g1"]
    first, second = (chart.panels[0].elements[0].y for chart in charts.values())
    assert_allclose(first, generate_draws()[1])
    assert not np.allclose(first, second)
    with pytest.raises(Refusal, match="at most 100"):
        build_fit_charts(fit_groups([DEMO_VALUES] * 101), ["joint"])


@pytest.mark.parametrize("n", [2, 3, 66, 100_000])
@pytest.mark.parametrize(("mean", "sd"), [(50, 8), (1e-20, 1e-21), (1e9, 1e-3)])
def test_first_draw_and_inner_contours_are_visible(n, mean, sd):
    values = np.random.default_rng(n).normal(mean, sd, n)
    for seed in range(3):
        charts = build_fit_charts(bayesnorm.fit(values, seed=seed))
        for panel in (*charts["factored"].panels, *charts["predictive"].panels):
            for element in panel.elements:
                assert np.isfinite(element.x).all() and np.isfinite(element.y).all()
                if getattr(element, "role", "") == "highlight":
                    assert (
                        0 < panel.x.to_fraction(element.x) < 1
                        and 0 < panel.y.to_fraction(element.y) < 1
                    )
        assert {"50%", "80%"} <= {
            getattr(element, "text", "") for element in charts["joint"].panels[0].elements
        }


def test_the_config_sets_ranges_and_labels():
    appearance = {
        "mu_limits": (90, 150),
        "sigma_limits": (0, 50),
        "label": "height",
        "sigma_label": "sd",
    }
    fit = bayesnorm.fit([f"{value} cm" for value in DEMO_VALUES], figures=appearance)
    main = fit.figure("joint").axes[0]
    assert (main.get_xlim(), main.get_ylim()) == ((90, 150), (0, 50))
    assert (main.get_xlabel(), main.get_ylabel()) == ("μ, mean of height (cm)", "sd")
