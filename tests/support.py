"""Data and builders that several test files share."""

from pathlib import Path

import numpy as np

from bayesnorm.analysis.fit import Fit
from bayesnorm.analysis.fitted_groups import Prior, fit_groups
from bayesnorm.data.dataset import Dataset, Groups
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Segments, make_texts
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.models import load_model
from bayesnorm.posterior.normal import NormalInvChi2

ROOT = Path(__file__).parent.parent
DEMO, NEWCOMB = ROOT / "sample_data/demo.csv", ROOT / "sample_data/newcomb.csv"
DEMO_VALUES = np.array([93, 112, 122, 135, 122, 150, 118, 90, 124, 114.0])
PRIOR = ("--mu0", 100, "--kappa0", 2, "--nu0", 3, "--sigma0", 15)


def join_lines(values):
    return "".join(f"{value}\n" for value in values)


def compute_sample_statistics(samples):
    """One group for each row."""
    samples = np.atleast_2d(np.asarray(samples, dtype=float))
    segments = Segments.from_lengths(np.full(len(samples), samples.shape[1]))
    return SampleStatistics.from_values(
        samples.ravel(), None, np.arange(samples.size) + 1, segments
    )


def fit_samples(samples, prior=None):
    statistics = compute_sample_statistics(samples)
    names = make_texts(list(map(str, range(len(statistics)))))
    groups = Groups.from_statistics(names, statistics)
    return fit_groups(
        Dataset(groups, grouped=len(statistics) > 1),
        load_model("normal"),
        Prior(prior) if prior else Prior(),
    )


def make_posterior(n, mean=0.0, sd=1.0):
    return NormalInvChi2.from_scalars(mean, n, n - 1, sd)


def assert_proportion(successes, expected, max_standard_errors=4):
    """Assert that the proportion of `successes` is near its probability `expected`."""
    standard_error = np.sqrt(expected * (1 - expected) / np.size(successes))
    assert abs(np.mean(successes) - expected) < max_standard_errors * standard_error


def find_sample_warnings(samples, prior=None):
    """Return the warnings of each row of `samples` that has any."""
    return Fit(Settings(), (), fit_samples(samples, prior)).group_warnings
