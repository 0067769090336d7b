"""Results show their documented names, and give `n`, `posterior` and their table."""

import io
import re

import pandas as pd
import pytest

import bayesnorm
from bayesnorm.quantities import QUANTITIES
from tests.support import ROOT

TABLE = {"site": ["a", "b"] * 3 + ["a"], "mass": [3.1, 4.0, 3.4, 4.3, 3.3, 4.6, 3.6]}
GROUPS = {"column": "mass", "by": "site"}


@pytest.fixture(scope="module")
def results():
    return [
        bayesnorm.fit(TABLE, **GROUPS, usl=5),
        bayesnorm.check(TABLE["mass"]),
        bayesnorm.compare(TABLE, **GROUPS, log=True),
        bayesnorm.plan(TABLE["mass"], require="mu > 3.5"),
    ]


def test_dir_lists_exactly_the_documented_names(results):
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    table = manual.partition("## Results")[2].partition("\n## ")[0]
    cells = [line.split("|")[2] for line in table.splitlines() if line.startswith("|")]
    documented = {"labels", *re.findall(r"`(\w+)", "".join(cells))}
    listed = {name for result in [*results, results[0].mu] for name in dir(result)}
    assert documented <= listed <= documented | set(QUANTITIES)
    assert "ppk" in dir(results[0]) and not {"ppk", "difference", "curve"} & set(dir(results[1]))


def test_to_pandas_gives_the_rows_of_the_csv(results):
    for result in results[:3]:
        expected = pd.read_csv(io.StringIO(result.to_csv())).select_dtypes("number").dropna(axis=1)
        actual = result.to_pandas()[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_data_frame_constructor_names_to_pandas(results):
    with pytest.raises(TypeError, match="to_pandas"):
        pd.DataFrame(results[0])
    fits = pd.DataFrame(TABLE).groupby("site")["mass"].apply(bayesnorm.fit)
    assert [fit.n for fit in fits] == [4, 3]


def test_n_counts_censored_values_and_not_missing_ones(results):
    assert results[0].n.tolist() == [4, 3]
    n = bayesnorm.fit(["<1", "2", None, "3", "5"]).n
    assert n == 4 and type(n) is int


def test_posterior_gives_the_conjugate_parameters():
    fit = bayesnorm.fit([1, 3], mu0=5, kappa0=2, nu0=3, sigma0=2)
    expected = {"mu_n": 3.5, "kappa_n": 4, "nu_n": 5, "sigma_n": ((12 + 2 + 9) / 5) ** 0.5}
    assert fit.posterior == pytest.approx(expected) == fit.to_dict()["posterior"]
    with pytest.raises(bayesnorm.Refusal, match="only for independent normal"):
        _ = bayesnorm.fit(TABLE["mass"], model="t").posterior
