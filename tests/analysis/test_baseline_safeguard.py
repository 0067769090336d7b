"""Autocorrelation in either group of a comparison withholds `met`."""

import numpy as np
import pytest
from scipy import signal

import bayesnorm


@pytest.mark.parametrize("autocorrelated_index", [0, 1])
def test_autocorrelation_on_either_side_withholds_met(autocorrelated_index):
    groups = np.random.default_rng(2).normal(size=(2, 60)) / 10
    groups[autocorrelated_index] = signal.lfilter([10], [1, -0.7], groups[autocorrelated_index])
    bound = bayesnorm.compare(*groups, model="normal").difference.quantile(0.03)
    requirement = f"difference > {bound}"
    assert bayesnorm.compare(*groups, model="normal", require=requirement).passed
    assert not bayesnorm.compare(*groups, require=requirement).passed
