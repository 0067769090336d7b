"""Each model's 95% interval covers data of its own kind, where the normal model's does not."""

import numpy as np
import pytest

from bayesnorm.posterior.derived.contrasts import compute_difference
from tests.posterior.builders import fit_groups, fit_normal
from tests.support import assert_proportion

DATASET_COUNT = 400


def is_covered(quantity, truth):
    below = quantity.compute_tails(truth)[0]
    return (below > 0.025) & (below < 0.975)


def simulate_t(generator):
    return generator.standard_t(4, (DATASET_COUNT, 20)), {"name": "t"}, "sigma"


def simulate_ar1(generator):
    values = generator.normal(size=(DATASET_COUNT, 60))
    for index in range(1, 60):
        values[:, index] = 0.6 * values[:, index - 1] + 0.8 * values[:, index]
    return values, {"name": "ar1"}, "mu"


def simulate_batches(generator):
    batch = np.arange(60) // 4
    values = (
        generator.normal(size=(DATASET_COUNT, 60))
        + generator.normal(size=(DATASET_COUNT, 15))[:, batch]
    )
    return values, {"batches": [batch] * DATASET_COUNT}, "mu"


def simulate_censored(generator):
    values = generator.normal(size=(DATASET_COUNT, 25))
    return values.clip(-0.3), {"sides": -1 * (values < -0.3)}, "mu"


def simulate_rounded(generator):
    values = 1.7 * np.rint(generator.normal(size=(DATASET_COUNT, 150)) / 1.7)
    return values, {"rounded": 1.7}, "sigma"


@pytest.mark.parametrize(
    "simulate", [simulate_t, simulate_ar1, simulate_batches, simulate_censored, simulate_rounded]
)
def test_intervals_have_nominal_coverage(simulate):
    values, options, biased_quantity = simulate(np.random.default_rng(0))
    actual, truth = fit_groups(values, **options).posterior, {"mu": 0.0, "sigma": 1.0}
    for name in truth:
        assert_proportion(
            is_covered(getattr(actual, name), truth[name]), 0.95, max_standard_errors=3
        )
    with pytest.raises(AssertionError):
        assert_proportion(
            is_covered(getattr(fit_normal(values), biased_quantity), truth[biased_quantity]), 0.95
        )


def test_t_passes_unchanged_timings_with_spikes():
    generator = np.random.default_rng(0)
    spikes = np.where(
        generator.random((DATASET_COUNT, 30)) < 0.05,
        generator.uniform(1.5, 3, (DATASET_COUNT, 30)),
        1,
    )
    logs = np.log(spikes * generator.normal(1, 0.01, (DATASET_COUNT, 30)))
    passed = [
        np.mean(
            compute_difference(posterior[0::2], posterior[1::2]).compute_tails(np.log(1.02))[0]
            >= 0.95
        )
        for posterior in (fit_groups(logs, name="t").posterior, fit_normal(logs))
    ]
    assert passed[0] >= 0.95
    assert passed[1] < 0.35
