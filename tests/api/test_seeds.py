"""The default seed is the same for the same input, and independent for different inputs."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesnorm
from tests.support import DEMO, DEMO_VALUES


def test_draws_of_two_fits_give_the_difference_of_exercise_3_3():
    control = bayesnorm.fit(n=32, mean=1.013, sd=0.24).draws(20_000)["mu"]
    treated = bayesnorm.fit(n=36, mean=1.173, sd=0.20).draws(20_000)["mu"]
    assert np.quantile(treated - control, [0.025, 0.975]) == pytest.approx([0.05, 0.27], abs=0.004)


@pytest.mark.parametrize(
    "options", [{"log": True}, {"model": "t"}, {"mu0": 100, "kappa0": 1, "nu0": 1, "sigma0": 15}]
)
def test_seed_depends_on_model_and_prior(options):
    plain, other = bayesnorm.fit(DEMO_VALUES), bayesnorm.fit(DEMO_VALUES, **options)
    assert plain.to_dict()["sampling"] != other.to_dict()["sampling"]


@pytest.mark.parametrize(("shift", "factor"), [(1, 1), (0, 2), (1e13, 1)])
def test_shifted_or_scaled_data_get_independent_draws(shift, factor):
    draws = [bayesnorm.fit(y).draws()["sigma"] for y in (DEMO_VALUES, factor * DEMO_VALUES + shift)]
    assert abs(np.corrcoef(draws)[0, 1]) < 0.15


def test_recorded_seed_reproduces_the_draws(cli):
    cli("sample", DEMO)
    seed = json.loads(Path("out/summary.json").read_text())["sampling"]["seed"]
    expected = Path("out/draws.csv").read_text()
    assert cli("sample", DEMO, "--seed", seed, "-o", "-").out == expected
    assert bayesnorm.fit(DEMO_VALUES).to_dict()["sampling"]["seed"] == seed


def test_group_has_its_rows_of_the_whole_table():
    fit = bayesnorm.fit({"g": list("ababab"), "y": [1, 5, 2, 7, 4, 8]}, by="g")
    assert list(fit["b"].draws(5)["mu"]) == list(fit.draws(5)["mu"][5:])


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_generator_is_accepted_as_seed(generator):
    expected = bayesnorm.fit(DEMO_VALUES, seed=generator(1)).draws(3)["mu"]
    assert list(bayesnorm.fit(DEMO_VALUES).draws(3, seed=generator(1))["mu"]) == list(expected)
