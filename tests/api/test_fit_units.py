"""Fits in different units compare as their converted data do."""

import numpy as np
import pytest

import bayesnorm

GENERATOR = np.random.default_rng(0)
INCHES, FEET = GENERATOR.normal(24, 2, 12), GENERATOR.normal(2.2, 0.2, 12)
LOTS = np.arange(12) // 3


def get_results(comparison):
    [row] = comparison.to_dict()["comparisons"]
    data = row["summary"]["data"]
    return [*row["difference"]["eti"], *row["sigma_ratio"]["eti"], data["min"], data["max"]]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("options", [{}, {"model": "t"}, {"model": "ar1"}, {"batch": "lot"}])
def test_fits_convert_to_the_first_ones_unit(options, log):
    def fit_column(heading, values):
        return bayesnorm.fit({heading: values, "lot": LOTS}, column=heading, log=log, **options)

    first = fit_column("x (inches)", INCHES)
    converted = bayesnorm.compare(first, fit_column("x (feet)", FEET))
    expected = bayesnorm.compare(first, fit_column("x (inches)", 12 * FEET))
    assert get_results(converted) == pytest.approx(get_results(expected), rel=1e-6)


def test_a_prior_converts_with_its_fit_and_a_bare_bound_is_refused():
    def fit_column(heading, factor):
        prior = {"mu0": 2 * factor, "kappa0": 5, "nu0": 5, "sigma0": 0.3 * factor}
        return bayesnorm.fit({heading: factor * FEET}, **prior)

    first, in_metres = bayesnorm.fit({"x (cm)": 9 * INCHES}), fit_column("x (m)", 1)
    expected = get_results(bayesnorm.compare(first, fit_column("x (cm)", 100)))
    assert get_results(bayesnorm.compare(first, in_metres)) == pytest.approx(expected)
    with pytest.raises(bayesnorm.Refusal, match="no unit"):
        bayesnorm.compare(first, in_metres, require="difference < 5")
