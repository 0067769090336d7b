"""Pairs in an exact ratio have a point mass, whatever the rounding error of their logarithms."""

import numpy as np
import pytest

import bayesnorm

OPTIONS = {"paired": True, "log": True}


@pytest.mark.parametrize("model", ["normal", "t"])
@pytest.mark.parametrize(("ratio", "scale"), [(2, 1), (3, 1e9), (0.25, 2.0**-40), (1.001, 1e3)])
def test_proportional_pairs_have_exactly_that_ratio(ratio, scale, model):
    before = scale * np.array([13.0, 27, 101, 555, 4, 1234])
    after = np.round(before / scale * ratio, 3) * scale
    if scale >= 1:
        after = np.round(after)
    bounds = [f"ratio <= {ratio}", f"ratio >= {ratio}"]
    assert bayesnorm.compare(before, after, model=model, require=bounds, **OPTIONS).passed


def test_tiny_differences_beside_a_large_offset_are_not_rounding_error():
    before = 1e15 + np.array([1.0, 2, 3, 4, 5, 6])
    after = before + np.array([1, -1, 0.5, 0.25, -0.5, 0])
    assert bayesnorm.compare(before, after, **OPTIONS).difference.sd > 0
