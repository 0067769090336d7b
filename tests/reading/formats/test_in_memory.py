"""Arrays, frames and other Python objects."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import bayesnorm

VALUES = [1.5, 2.25, 4.0, 7.0]


def get_data(values, **options):
    return bayesnorm.fit(values, **options).to_dict()["data"]


@pytest.mark.parametrize(
    "data",
    [
        xr.DataArray(VALUES, dims="x", coords={"x": [10, 20, 30, 40]}, name="y"),
        xr.DataArray(np.reshape(VALUES, (2, 2))),
        pl.LazyFrame({"y": VALUES}),
        pl.Series(VALUES),
        np.ma.masked_equal([*VALUES, -1], -1),
        {"y": VALUES, "nested": [[1], [2, 3], [], None], "blob": [b"\xff"] * 4},
    ],
    ids=["DataArray", "2-D DataArray", "LazyFrame", "Series", "masked", "unused columns"],
)
def test_container_matches_list(data):
    assert get_data(data)["sd"] == get_data(VALUES)["sd"]


def test_data_array_coordinates_are_labels():
    data = xr.DataArray([[1.0, 6], [3, 8]], dims=("run", "site"), coords={"site": ["a", "b"]})
    groups = bayesnorm.fit(data, by="site").to_dict()["groups"]
    assert [(group["group"], group["data"]["mean"]) for group in groups] == [("a", 2), ("b", 7)]


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("Y", 365.2425 * 86_400), ("W", 604_800), ("m", 60), ("10ms", 0.01), ("ps", 1e-12)],
)
def test_converts_timedelta_of_any_unit(unit, seconds):
    data = get_data(np.array([1, 3, "NaT"], dtype=f"m8[{unit}]"))
    assert (data["mean"], data["missing"]) == (pytest.approx(2 * seconds, rel=1e-14), 1)


def test_periods_are_labels():
    months = pd.PeriodIndex(["2024-01", "2024-01", "2024-02", "2024-02"], freq="M")
    result = bayesnorm.fit(pd.DataFrame({"month": months, "y": VALUES}), by="month")
    assert [group["group"] for group in result.to_dict()["groups"]] == ["2024-01", "2024-02"]


@pytest.mark.parametrize(
    "data", [object(), 1.5, len, np.zeros((2, 2, 2)), [1j, 2j], xr.DataArray(1.0), {"y": 1}]
)
def test_refuses_other_types(data):
    with pytest.raises(bayesnorm.Refusal):
        bayesnorm.fit(data)


@pytest.mark.parametrize("options", [{}, {"model": "t"}])
def test_result_does_not_alias_input(options):
    values = np.random.default_rng(0).normal(size=30)
    expected = bayesnorm.fit(values.copy(), **options)
    result = bayesnorm.fit(values, **options)
    values[:] = 0
    assert result.to_dict() == expected.to_dict()
    np.testing.assert_array_equal(result.draws(5)["mu"], expected.draws(5)["mu"])
