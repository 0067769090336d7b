"""The keywords' types equal the schema, and a user's script passes strict mypy without casts."""

import re
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from mypy import api as mypy_api

import bayesnorm
from bayesnorm.options.keyword_types import KEYWORDS
from bayesnorm.options.schema import OPTIONS, is_repeatable, list_options
from tests.support import ROOT

VALID_SCRIPT = """
from decimal import Decimal
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesnorm


def get_half_width(fit: bayesnorm.Fit) -> float:
    lower, upper = fit.mu.eti
    return (upper - lower) / 2


def is_likely(fit: bayesnorm.Fit) -> bool:
    return fit.probability("mu > 2") > 0.9


def get_widths(fit: bayesnorm.Fit) -> NDArray[np.float64]:
    return fit.mu.eti[1] - fit.mu.eti[0]


fit = bayesnorm.fit([1, 2, 4, 5], level=0.9, lsl=None, usl=np.float32(9), coverage=0.9)
total = 0.0
total += fit.sigma.median**2 / fit.n + 2 * abs(fit.mu.mean) - float(fit.y_new.sf(3))
text = f"{fit.mu.median:.2f} {round(fit.mu.sd, 1)} {max(fit.mu.mode, 0.0)} {get_half_width(fit)}"
lower, upper = fit.tolerance["interval"]
if is_likely(fit) and 0 < fit.posterior["mu_n"] <= upper:
    total = np.sqrt(fit.posterior["kappa_n"])
grid = np.linspace(0, 5)
axes = fit.mu.plot(ax=Figure().subplots(), label="n = 4", color="red")
axes.plot(grid, fit.mu.pdf(grid) / fit.mu.pdf(grid).max())

table = {"site": ["a", "b"] * 3, "mass": [3.1, 4.0, 3.4, 4.3, 3.3, 4.6]}
sites = bayesnorm.fit(table, column="mass", by=["site"], model="t", seed=np.random.default_rng(1))
for label, median in zip(sites.labels, sites.mu.median.round(2)):
    text += f"{label} {median:.1f} {sites[label].mu.sd:.1f}"
total += sites.mu.median[0] + (1 - sites.mu.cdf(4)).sum() + len(sites.n) + get_widths(sites).max()
assert (sites.mu.median > 4).any() and sites.mu.sd[sites.mu.median > 4].shape == (1,)
assert not (abs(-100.0 * sites.mu.sd) < 0).all()
bayesnorm.fit([1, 2], prior_from=fit).to_pandas()
bayesnorm.fit(n=np.int64(5), mean=Decimal("1.5"), sd=1, quantity=["cv"], figures={"title": "a"})
ratio: float = bayesnorm.compare([1, 2, 3], [2, 3, 5], log=True, baseline=2).ratio.median
count: int | None = bayesnorm.plan(fit, require="mu > 2", assurance=0.5).additional_n
"""
INVALID_LINES = [
    "bayesnorm.fit([1], levle=0.9)",
    "bayesnorm.fit([1], model='gamma')",
    "bayesnorm.fit(Path('a'), paired=True)",
    "bayesnorm.compare([1], [2], log='yes')",
    "bayesnorm.check([1], draws=1.5)",
    "bayesnorm.plan([1], figure=['pie'])",
    "fit.mu.median.upper()",
    "text = fit.probability('mu > 1')",
    "fit.mu.eti[0] + None",
]


def list_literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation)) - {None}
    return {literal for argument in get_args(annotation) for literal in list_literals(argument)}


@pytest.mark.parametrize(
    ("function", "excluded_topics"),
    [
        ("fit", ("compare", "plan")),
        ("check", ("compare", "statistics", "plan")),
        ("compare", ("statistics", "plan")),
        ("plan", ()),
    ],
)
def test_keywords_equal_the_schema(function, excluded_topics):
    types = get_type_hints(KEYWORDS[function], localns={"Fit": bayesnorm.Fit})
    excluded = {*list_options(*excluded_topics), "out", "image_format"}
    assert set(types) == {*OPTIONS, "figures"} - excluded
    for name in set(types) - {"figures"}:
        assert list_literals(types[name]) == set(OPTIONS[name].choices), name
        assert ("Iterable" in str(types[name])) == is_repeatable(name), name
        assert (types[name] == bool | None) == (not OPTIONS[name].metavar), name


def test_valid_script_runs():
    exec(VALID_SCRIPT, namespace := {})
    assert namespace["ratio"] < 1


def test_mypy_rejects_exactly_the_invalid_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # shares the configuration and the cache of the package's own check
    script = tmp_path / "notebook.py"
    script.write_text(VALID_SCRIPT + "\n".join(INVALID_LINES))
    report, _, _ = mypy_api.run([str(script)])
    lines = script.read_text().splitlines()
    rejected = [lines[int(number) - 1] for number in re.findall(r":(\d+): error", report)]
    assert list(dict.fromkeys(rejected)) == INVALID_LINES, report
