"""Estimates with known standard errors."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import bayesnorm

ROOT = Path(__file__).parents[2]
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
UNEQUAL = {"y": [10.1, 10.4, 3.0], "se": [1e-4, 0.2, 50]}


def integrate_over_tau(table, tau_prior):
    """Return the cdfs of each quantity, from BDA3 (5.17), (5.20) and (5.21) on a grid of log τ."""
    y, se = np.array(table["y"])[:, None], np.array(table["se"])[:, None]
    tau = np.exp(np.linspace(-25, 25, 20001))
    w = 1 / (se**2 + tau**2)
    mu, variance = (w * y).sum(0) / w.sum(0), 1 / w.sum(0)
    density = tau * np.sqrt(variance) * stats.norm.pdf(y, mu, w**-0.5).prod(0)
    if tau_prior == "jeffreys":
        density *= tau * np.sqrt((w**2).sum(0))
    density /= density.sum()
    b = se[0] ** 2 * w[0]
    normals = {
        "mu": (mu, variance),
        "y_new": (mu, variance + tau**2),
        "theta": (y[0] + b * (mu - y[0]), b * tau**2 + b**2 * variance),
    }

    def compute_cdf(name, x):
        if name == "tau":
            cdf = integrate.cumulative_simpson(density, initial=0)
            return np.interp(np.log(x), np.log(tau), cdf)
        mean, variance = normals[name]
        return density @ stats.norm.cdf(x, mean, np.sqrt(variance))

    return compute_cdf


@pytest.mark.parametrize("tau_prior", ["jeffreys", "uniform"])
@pytest.mark.parametrize("table", [SCHOOLS, UNEQUAL], ids=["schools", "unequal"])
def test_intervals_match_quadrature(table, tau_prior):
    summary = bayesnorm.fit(table, se="se", tau_prior=tau_prior).to_dict()
    assert not {"sigma", "sigma2"} & summary.keys()
    summary["theta"] = summary["batches"][0]["mu"]
    compute_cdf = integrate_over_tau(table, tau_prior)
    for name in ("mu", "tau", "y_new", "theta"):
        tails = [compute_cdf(name, x) for x in summary[name]["eti"]]
        assert tails == pytest.approx([0.025, 0.975], abs=2e-6)


def test_draws_follow_the_marginals():
    fit = bayesnorm.fit(SCHOOLS, se="se")
    draws = fit.draws(4000, seed=0)
    assert list(draws) == ["mu", "y_new", "tau"]
    for name, values in draws.items():
        lower, upper = getattr(fit, name).eti
        assert np.mean((lower < values) & (values < upper)) == pytest.approx(0.95, abs=0.012)


def test_intervals_cover_simulated_parameters():
    generator, count = np.random.RandomState(0), 500
    se = generator.uniform(0.5, 2, 6 * count)
    y = 1.5 * generator.randn(6 * count) + se * generator.randn(6 * count)
    table = {"y": y, "se": se, "study": np.tile(np.arange(count), 6)}
    fit = bayesnorm.fit(table, column="y", se="se", by="study", level=0.9)
    for truth, (lower, upper) in ((0, fit.mu.eti), (1.5, fit.tau.eti)):
        assert 0.86 < np.mean((lower < truth) & (truth < upper)) < 0.97


def test_standard_errors_are_converted_to_the_unit_of_the_estimates():
    table = {"mass (g)": SCHOOLS["y"], "u (mg)": [1000 * se for se in SCHOOLS["se"]]}
    expected = bayesnorm.fit(SCHOOLS, se="se").tau.eti
    assert bayesnorm.fit(table, se="u (mg)").tau.eti == pytest.approx(expected)


def test_figure_shows_each_estimate_with_its_name():
    table = {**SCHOOLS, "name": list("ABCDEFGH")}
    [axes] = bayesnorm.fit(table, se="se", batch="name").figure().axes
    assert [label.get_text() for label in axes.get_yticklabels()][:8] == table["name"]
    positions = [np.array(line.get_xdata(), float) for line in axes.lines]
    assert any(len(x) == 16 and np.allclose(x[::2], SCHOOLS["y"]) for x in positions)


def test_stored_summary_of_the_eight_schools_is_redrawn(cli, tmp_path):
    cli("run", "-c", str(ROOT / "configs/eight-schools.yaml"), "--out", str(tmp_path))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["tau"]["median"] == pytest.approx(5.2385, rel=1e-4)
    image = (tmp_path / "result.png").read_bytes()
    (tmp_path / "result.png").unlink()
    cli("plot", "--out", str(tmp_path))
    assert (tmp_path / "result.png").read_bytes() == image


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"se": [1] * 7 + [0]}, {}, "above 0"),
        ({"se": [1] * 7 + [None]}, {}, "above 0"),
        ({"y": ["<1", *"2345678"]}, {}, "not as both"),
        ({"z": [1.5] * 8}, {"all_columns": True}, "exactly one column"),
        ({}, {"log": True}, "Give the logs"),
        ({}, {"usl": 30}, "unknown sigma"),
        ({}, {"coverage": 0.9}, "unknown sigma"),
        ({}, {"prob": "sigma > 1"}, "does not exist"),
        ({}, {"quantity": "cv"}, "does not exist"),
        ({}, {"model": "t"}, "cannot be combined"),
        ({}, {"nu0": 3, "sigma0": 1}, "takes no prior"),
    ],
)
def test_unsupported_input_is_refused(changes, options, message):
    with pytest.raises(bayesnorm.Refusal, match=message):
        bayesnorm.fit(SCHOOLS | changes, se="se", **options)


def test_comparison_is_refused():
    fit = bayesnorm.fit(SCHOOLS, se="se")
    with pytest.raises(bayesnorm.Refusal, match="unknown sigma"):
        bayesnorm.compare({"a": fit, "b": fit})


def test_page_does_not_mention_sigma():
    page = bayesnorm.fit(SCHOOLS, se="se").to_html()
    assert "tau their sd" in page and "sigma its" not in page
