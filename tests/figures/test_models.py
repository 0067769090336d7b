"""The figures of the models that have no conjugate form."""

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats

import bayesnorm
from bayesnorm.errors import Refusal
from bayesnorm.figures.catalog import build_fit_charts, compute_run_code
from tests.figures.support import (
    append_censored,
    find_marks,
    get_annotations,
    get_artist_xy,
)

VALUES = np.random.default_rng(0).normal(10, 1, 25)
MU, SIGMA = np.meshgrid(np.linspace(6, 14, 301), np.linspace(0.2, 4, 301), indexing="ij")


def compute_ar1_likelihood():
    total = 0
    for rho in np.linspace(-1, 1, 81)[1:-1]:
        steps = VALUES[1:] - rho * VALUES[:-1]
        squares = steps.var() + (steps.mean() - (1 - rho) * MU) ** 2
        sd = SIGMA * np.sqrt(1 - rho**2)
        total += stats.norm.pdf(VALUES[0], MU, SIGMA) * (np.exp(-squares / sd**2 / 2) / sd) ** 24
    return total


MODELS = {
    "t": (
        {"data": VALUES, "model": "t"},
        lambda: stats.t.pdf(VALUES, 4, MU[..., None], SIGMA[..., None]).prod(-1),
    ),
    "ar1": ({"data": VALUES, "model": "ar1"}, compute_ar1_likelihood),
    "censored": (
        {"data": append_censored(VALUES, [8.5] * 4)},
        lambda: (
            stats.norm.pdf(VALUES, MU[..., None], SIGMA[..., None]).prod(-1)
            * stats.norm.cdf(8.5, MU, SIGMA) ** 4
        ),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_contours_and_marginals_match_a_grid_posterior(name):
    options, compute_likelihood = MODELS[name]
    weights = compute_likelihood() / SIGMA
    weights /= weights.sum()
    figure = bayesnorm.fit(**options).figure("joint")
    main, above, _ = figure.axes
    for mass, curve in zip((0.5, 0.8, 0.95, 0.99), find_marks(main, "exact contours"), strict=True):
        inside = Path(curve.T).contains_points(np.c_[MU.ravel(), SIGMA.ravel()])
        assert weights.ravel()[inside].sum() == pytest.approx(mass, abs=0.01)
    x, y = get_artist_xy(above, "exact marginal")
    assert_allclose(y, np.interp(x, MU[:, 0], weights.sum(1) * 300 / 8), atol=0.02)
    assert any(f"{name} model" in text.get_text() for text in figure.texts)


def test_t_model_has_other_defaults_and_refuses_conjugate_figures():
    fit = bayesnorm.fit(VALUES, model="t", seed=0)
    assert set(build_fit_charts(fit)) == {"joint", "result"}
    assert not find_marks(fit.figure("predictive").axes[1], "normal density")
    assert compute_run_code(fit) != compute_run_code(bayesnorm.fit(VALUES, model="ar1", seed=0))
    for name in ("factored", "mixture", "prior"):
        with pytest.raises(Refusal, match=f"'{name}'.* the t model does not have"):
            fit.figure(name)


def test_censored_values_are_shown_as_limits():
    figure = bayesnorm.fit(append_censored(VALUES, [8.5, 8.5, 8]), log=True).figure()
    assert_allclose(get_artist_xy(figure.axes[0], "data")[0], np.sort(VALUES))
    assert_allclose(get_artist_xy(figure.axes[0], "value below")[0], [8, 8.5, 8.5])
    assert any(" n = 28 " in text.get_text() for text in figure.texts)
    [histogram] = bayesnorm.fit(append_censored(np.tile(VALUES, 3), [8.5] * 25)).figure().axes
    x, y = get_artist_xy(histogram, "data")
    assert np.trapezoid(y, x) == pytest.approx(0.75)
    assert get_annotations(histogram)["25 below"][0] == pytest.approx(8.5)
