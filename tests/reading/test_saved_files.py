"""Numbers, labels and summaries in files, from the text to the statistics."""

import random
import re
import statistics
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bayesnorm.reading.parsing.residuals import compute_decimal_residuals
from tests.support import ROOT, join_lines

SECONDS = {"ns": -9, "µs": -6, "us": -6, "ms": -3, "s": 0}


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "12", "1,000,000"],
        ["1.234,5", "12", "1.000.000"],
        ["1\u202f234,5", "12", "1\u00a0000\u00a0000"],
        ["1'234.5", "12", "1'000'000"],
    ],
)
def test_parses_thousands_separators(cli, cells):
    data = cli.run_json("summary", stdin="name;y\n" + join_lines(f"a;{cell}" for cell in cells))[
        "data"
    ]
    assert (data["min"], data["mean"]) == (12, pytest.approx(1001246.5 / 3))


@pytest.mark.parametrize(("late", "first"), [("5,5", 1.234), ("5.5", 1234)])
def test_late_decimal_mark_applies_to_entire_column(cli, late, first):
    data = cli.run_json("summary", stdin="name;y\n" + "a;1,234\n" * 150_000 + f"a;{late}\n")["data"]
    assert data["mean"] == pytest.approx((150_000 * first + 5.5) / 150_001, rel=1e-12)


def test_suggests_nearest_column_name(cli):
    assert "Did you mean 'weight'" in cli.run_expecting_error(
        "summary", "--column", "wieght", stdin="weight\n1\n2\n"
    )


def test_labels_stay_text_and_small_groups_are_named(cli):
    content = "g,y\n007,1\nNA,2\n7,9\n007 ,2\nNA,5\ne\u0301,1\né,3\n"
    result = cli.run_json("summary", "--by", "g", stdin=content)
    assert [(item["group"], item["data"]["n"]) for item in result["groups"]] == [
        ("007", 2),
        ("NA", 2),
        ("é", 2),
    ]
    assert (
        result["warnings"][0]["code"] == "group_too_small"
        and "'7'" in result["warnings"][0]["message"]
    )


def test_refuses_unfilled_labels(cli):
    assert "Fill the labels down" in cli.run_expecting_error(
        "summary", "--by", "g", stdin="g,y\na,1\n,2\nb,3\n,5\n"
    )


def test_row_named_like_statistic_may_be_data(cli):
    assert cli.run_json("summary", stdin="name,y\nAl,1\nBo,2\nCy,4\nMax,3\n")["data"]["n"] == 4
    assert cli.run_json("summary", stdin="name,y\nMax,1\nBo,2\nCy,4\n")["data"]["n"] == 3


def test_notes_labels_that_differ_only_in_case(cli):
    assert "'A', 'a'" in cli("summary", "--by", 1, stdin="A,1\nA,2\na,1\na,3\n").err


def test_groups_may_have_different_units(cli):
    content = "what,y,unit\nFe,980,mg\nCa,1.02,g\nFe,990,mg\nCa,1.04,g\n"
    assert len(cli.run_json("summary", "--by", "what", stdin=content)["groups"]) == 2


def test_refuses_pairs_in_different_orders(cli):
    options = ("compare", "--paired", "--by", "when", "--column", "y")
    before = "id,turn,when,y\n1,2,pre,10\n2,1,pre,20\n3,3,pre,30\n"
    after = ["1,1,post,11", "2,3,post,21.5", "3,2,post,30.5"]
    assert "'id' in different orders" in cli.run_expecting_error(
        *options, stdin=before + join_lines(after[::-1])
    )
    [result] = cli.run_json(*options, stdin=before + join_lines(after))["comparisons"]
    assert result["difference"]["median"] == pytest.approx(1)


def test_documented_query_matches_raw_values(cli):
    generator = np.random.default_rng(0)
    day = np.r_[generator.integers(0, 9, 500), 99, 98]  # one shard of one row, and one of nulls
    value = np.r_[generator.normal(1e6, 1, 501), np.nan]
    readings = pa.table(
        {
            "site": generator.choice(["a", "b"], 502),
            "day": day,
            "value": pa.array(value, from_pandas=True),
        }
    )
    [query] = re.findall(r"```sql\n(.*?);?\n```", (ROOT / "docs/reading.md").read_text(), re.DOTALL)
    database = duckdb.connect()
    database.register("readings", readings)
    database.sql(query).write_csv("shards.csv")
    merged = cli.run_json("summary", "shards.csv", "--stats", "--by", "site")["groups"]
    assert len(merged) == 2
    for group in merged:
        selected = value[(readings["site"].to_numpy() == group["group"]) & ~np.isnan(value)]
        assert group["data"]["n"] == len(selected)
        assert group["data"]["mean"] == pytest.approx(selected.mean(), rel=1e-14)
        assert group["data"]["sd"] == pytest.approx(selected.std(ddof=1), rel=1e-9)


@pytest.mark.parametrize("row", ["2.5,1,1", "3,,1", "3,1,", "3,1,-1", "1,1,2"])
def test_refuses_invalid_shard_with_its_line(cli, row):
    assert "line 3" in cli.run_expecting_error(
        "summary", "--stats", stdin=f"n,mean,sd\n4,1,1\n{row}\n"
    )


@given(seed=st.integers(0, 2**32))
def test_converts_mixed_units_to_first_unit(cli, seed):
    rng = random.Random(seed)
    units = rng.choices(list(SECONDS), k=rng.randint(3, 12))
    values = [Decimal(index + 20 * rng.randint(50, 99)) / 100 for index in range(len(units))]
    cells = [
        f"{value.scaleb(SECONDS[units[0]] - SECONDS[unit]):f}{rng.choice(['', ' '])}{unit}"
        for value, unit in zip(values, units, strict=True)
    ]
    data = cli.run_json("summary", "--skip-footer", 0, stdin=join_lines(["time", *cells]))["data"]
    assert data["mean"] == pytest.approx(float(statistics.mean(values)), rel=1e-14)
    assert data["sd"] == pytest.approx(float(statistics.stdev(values)), rel=1e-12)


def generate_decimals(digits):
    pattern = rf"[+-]?{digits}([eE][+-]?[0-2]?[0-5]?[0-9])?"
    return st.lists(st.from_regex(pattern, fullmatch=True), min_size=1)


@given(
    generate_decimals(r"[0-9]{1,25}(\.[0-9]{0,20})?") | generate_decimals(r"[0-9]{1,8}\.[0-9]{7}")
)
@example(["9.99999999999999e-250", "999999999999999", "99999999.9999999e23"])
def test_residuals_equal_rounding_error(texts):
    values = np.array(list(map(float, texts)))
    for text, value, result in zip(
        texts, values, compute_decimal_residuals(pa.array(texts), values), strict=True
    ):
        assert (
            abs(Fraction(text) - Fraction(value) - Fraction(result)) <= abs(Fraction(text)) / 10**30
        )


@pytest.mark.parametrize("base", [1, 10**7, 10**13, 1_700_000_000_000_000_000])
def test_large_offset_loses_no_digits(cli, base):
    """NIST's NumAcc sets are built this way."""
    cells = [f"{base}.2"] + [f"{base}.1", f"{base}.3"] * 500
    assert cli.run_json("summary", stdin=join_lines(cells))["data"]["sd"] == pytest.approx(
        0.1, rel=1e-15
    )


def test_large_offset_loses_no_digits_in_logs_or_probabilities(cli):
    cells = join_lines(f"170000000000000000{digit}" for digit in (1, 2, 3))
    assert cli.run_json("summary", "--log", stdin=cells)["data"]["sd"] == pytest.approx(
        1 / 1.7e18, rel=1e-2
    )
    result = cli.run_json("summary", "--prob", "mu > 1700000000000000002", stdin=cells)
    assert result["probabilities"][0]["probability"] == pytest.approx(0.5)
