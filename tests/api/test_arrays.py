"""A bare array skips the reader, and sketches are deferred. Neither changes a result."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayesnorm

GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        GENERATOR.lognormal(0, 1, 50),
        GENERATOR.normal(1e9, 1, 200_000).cumsum(),
        GENERATOR.integers(-3, 3, 40),
        np.array([2**60 + 1, 2**60 + 3, 2**60 + 8]),
        np.array([1.5, np.nan, 2.5, 4]),
        np.array([1.5, 2.5, 4], dtype=np.float32),
    ],
)
def test_array_gives_the_same_result_as_an_unnamed_series(values):
    actual, expected = bayesnorm.check(values), bayesnorm.check(pd.Series(values))
    assert str(actual) == str(expected)
    assert actual.sigma.eti == pytest.approx(expected.sigma.eti, rel=1e-12)
    assert actual.outliers == pytest.approx(expected.outliers)


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda y: pd.Series(y, copy=False), lambda y: {"y": y}]
)
def test_result_ignores_later_changes_to_the_array(wrap):
    values = np.r_[GENERATOR.normal(10, 1, 30), 50]
    result = bayesnorm.check(wrap(values))
    values[:] = 0
    assert [outlier.value for outlier in result.outliers] == [50]


def test_pickle_holds_the_sketch_and_not_the_values():
    fit = bayesnorm.fit(GENERATOR.normal(0, 1, 500_000))
    stored = pickle.dumps(fit)
    assert len(stored) < 500_000 and pickle.loads(stored).figure().axes


@pytest.mark.parametrize("options", [{}, {"require": "mu > 0"}, {"model": "ar1"}])
def test_array_skips_the_reader(monkeypatch, options):
    monkeypatch.delattr("bayesnorm.reading.pipeline.read_dataset")
    assert bayesnorm.fit([1.5, 2.5, 4, 3], **options).n == 4
