"""Columns of one table are compared as independent only if their rows do not correlate."""

import numpy as np
import pytest
from scipy import stats

import bayesnorm

BEFORE = np.array([24, 13, 23, 7, 12, 45, 56, 6, 36.0])
AFTER = np.array([25.9, 13.3, 24.1, 7.6, 12.7, 47.8, 59.3, 6.7, 38.0])
UNRELATED = np.array([20, 31, 12, 25, 18, 22, 19, 16, 27.0])


def is_refused(table, **options):
    try:
        bayesnorm.compare(table, column=[name for name in table if name != "site"], **options)
    except bayesnorm.Refusal as error:
        assert "paired=True" in str(error) and "paired=False" in str(error)
        return True
    return False


@pytest.mark.parametrize("log", [False, True])
def test_refusal_follows_pearson_test_of_complete_rows(log):
    generator, outcomes = np.random.default_rng(0), []
    for _ in range(30):
        a, b = np.exp(generator.normal(size=(2, 14)) + 1.3 * generator.normal(size=14))
        a[3] = b[7] = np.nan
        complete = np.array([a, b])[:, np.isfinite(a + b)]
        test = stats.pearsonr(*(np.log(complete) if log else complete), alternative="greater")
        outcomes.append(is_refused({"a": a, "b": b}, log=log))
        assert outcomes[-1] == (test.pvalue < 0.01)
    assert 5 < sum(outcomes) < 25


@pytest.mark.parametrize("command", [("compare",), ("plan", "--require", "difference > 0")])
def test_either_flag_resolves_the_refusal(cli, command):
    data = "a,b\n" + "".join(f"{a},{b}\n" for a, b in zip(BEFORE, AFTER, strict=True))
    arguments = (*command, "--all-columns")
    assert "--no-paired" in cli.run_expecting_error(*arguments, stdin=data)
    assert cli.run_json(*arguments, "--paired", stdin=data)["method"] == "paired"
    assert cli.run_json(*arguments, "--no-paired", stdin=data)["method"] == "unequal_variance"


def test_only_two_sorted_columns_are_exempt():
    assert not is_refused({"a": np.sort(BEFORE), "b": np.sort(UNRELATED)})
    assert is_refused({"a": np.sort(BEFORE), "b": np.sort(AFTER)[[1, 0, *range(2, 9)]]})


def test_each_column_is_tested_against_the_baseline():
    table = {"a": UNRELATED, "b": BEFORE, "c": AFTER}
    assert not is_refused(table) and is_refused(table, baseline="c")


def test_correlation_is_tested_within_each_label():
    site = np.repeat(["north", "south"], 9)
    table = {"a": np.r_[BEFORE, BEFORE + 900], "b": np.r_[UNRELATED, UNRELATED + 900]}
    assert not is_refused(table | {"site": site}, within="site")
    assert is_refused(table | {"site": site, "b": np.r_[UNRELATED, AFTER]}, within="site")


def test_columns_without_a_complete_row_are_compared():
    gaps = np.full(9, np.nan)
    assert not is_refused({"a": np.r_[BEFORE, gaps], "b": np.r_[gaps, AFTER]})


def test_sources_with_one_label_each_are_matched_by_label():
    encode, decode = ({"name": [name] * 9, "t": BEFORE} for name in ("encode", "decode"))
    with pytest.raises(bayesnorm.Refusal, match="'encode' is not in"):
        bayesnorm.compare(encode, decode, by="name")
    assert bayesnorm.compare(encode, encode, by="name").difference.median == pytest.approx(0)
