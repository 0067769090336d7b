"""Typed numbers keep their precision, whatever their magnitude and the decimal context."""

import decimal

import pytest

import bayesnorm
from tests.support import DEMO_VALUES, ROOT


def fit_with_offset(offset, tmp_path, **options):
    path = tmp_path / f"{offset}.txt"
    path.write_text("".join(f"{offset}.{tenths}\n" for tenths in (1, 3, 2)))
    typed = {name: value.format(offset) for name, value in options.items()}
    return bayesnorm.fit(path, **typed).to_dict()


def test_prior_mean_keeps_precision_with_a_large_offset(tmp_path):
    prior = {"mu0": "{}.2", "kappa0": "1e6", "nu0": "1", "sigma0": "0.1"}
    [answer] = fit_with_offset(10**13, tmp_path, **prior, prob="mu > {}.2")["probabilities"]
    assert answer["probability"] == pytest.approx(0.5, abs=1e-9)


def test_spec_limits_keep_precision_with_a_large_offset(tmp_path):
    near, far = (
        fit_with_offset(index, tmp_path, usl="{}.3", prob="ppk > 0.3") for index in (1, 10**13)
    )
    assert far["probabilities"] == [
        {"statement": "ppk > 0.3", "probability": pytest.approx(item["probability"], rel=1e-9)}
        for item in near["probabilities"]
    ]


def test_the_callers_decimal_context_changes_nothing():
    def format_fit():
        return str(bayesnorm.fit(DEMO_VALUES, level=0.9973, usl=170, prob="out_of_spec < 1.2345%"))

    expected = format_fit()
    with decimal.localcontext(prec=3, traps=[decimal.Inexact]):
        assert format_fit() == expected


def test_an_infinite_limit_is_not_taken_for_a_column():
    with pytest.raises(bayesnorm.Refusal, match=r"usl.*not a finite number"):
        bayesnorm.fit(DEMO_VALUES, usl=float("inf"))


def test_version_matches_the_first_changelog_entry():
    lines = (ROOT / "CHANGELOG.md").read_text().splitlines()
    assert next(line for line in lines if line.startswith("## ")) == f"## {bayesnorm.__version__}"
