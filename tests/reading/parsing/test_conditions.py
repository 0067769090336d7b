"""Row filters."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.errors import BadUsage
from bayesnorm.reading.parsing.conditions import parse_condition
from tests.reading.datasets import get_refusal, read_text
from tests.support import join_lines

TABLE = (
    "id,kind,year,y\n007,a,2007,3.5\n7,a b,2008,4\n8,a,2008.0,oops\n9,NA,NA,5\n10,a,2009,6.5\n"
    "11,,2010,8\n"
)


@pytest.mark.parametrize(
    ("conditions", "total"),
    [
        (["year != 2008"], 23),
        (["year>=2009"], 14.5),
        (["kind == a", "year <> 2008"], 10),
        (["kind = 'a b'"], 4),
        (["id = 007"], 3.5),
        (["id = 7"], 7.5),
        (["kind = "], 8),
        (["KIND = NA"], 5),
        (["y > 4", "id != 8"], 19.5),
    ],
)
def test_filter_keeps_matching_rows(conditions, total):
    groups = read_text(TABLE, column=("y",), where=tuple(conditions)).groups
    assert groups.statistics.n[0] * groups.statistics.mean.high[0] == pytest.approx(total)
    assert groups.statistics.n[0] + groups.filtered[0] == 6


def test_ordering_needs_numbers_and_empty_result_lists_labels():
    assert "line 4" in get_refusal(TABLE, column=("year",), where=("y > 4",))
    assert "'a', 'a b'" in get_refusal(TABLE, column=("y",), where=("kind = A",))


@given(
    st.lists(
        st.sampled_from([*"<>=!'\" \\.*(\0", "y", "1", "e9999", " and ", "≥", "\ud800"]), max_size=9
    )
)
def test_random_condition_is_applied_or_refused(tokens):
    try:
        condition = parse_condition("".join(tokens))
    except BadUsage as error:
        assert "where" in str(error)
    else:
        message = get_refusal("y,z\n1,2\n3,5\n", column=("z",), where=(condition.text,))
        assert message is None or message.startswith("standard input")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ('g = "x≤1"', ("g", "=", "x≤1", None)),
        ("T−x ≥ −2", ("T−x", ">=", "−2", -2)),
        ("g≠a−b", ("g", "!=", "a−b", None)),
    ],
)
def test_operators_inside_names_and_labels_are_preserved(text, parts):
    actual = parse_condition(text)
    assert (actual.name, actual.operator, actual.label, actual.number) == parts


def test_equal_numbers_with_different_spellings_are_refused():
    table = "version,ms\n3.9,10.1\n3.1,9.9\n3.1,9.8\n3.10,20.2\n3.10,20.5\n"
    for condition in ("version = 3.1", "version = 3.10", "version != 3.1"):
        assert "quote it" in get_refusal(table, column=("ms",), where=(condition,))
    quoted = read_text(table, column=("ms",), where=('version = "3.10"',))
    assert quoted.groups.statistics.mean.high[0] == 20.35


@pytest.mark.parametrize(
    ("condition", "n"), [("year >= 2024", 2), ("year = 2023", 3), ("year != 2023", 2)]
)
def test_filter_applies_to_partition_column(cli, condition, n):
    for year, values in ((2023, [9, 8, 6.5]), (2024, [1.5, 2.25])):
        Path(f"table/year={year}").mkdir(parents=True)
        Path(f"table/year={year}/part.csv").write_text(join_lines(["y", *values]))
    assert cli.run_json("summary", "table", "--column", "y", "--where", condition)["data"]["n"] == n


@pytest.mark.parametrize("condition", ["type = 1", "type != 9"])
def test_numeric_equality_drops_malformed_rows(cli, condition):
    table = "t,type,y\n1,1,1.5\n2,9,door open,by Ann,3\n3,1.0,2.5\n4,9\n5,1,4.25\n"
    arguments = ("summary", "--column", "y", "--where", condition)
    assert cli.run_json(*arguments, stdin=table)["data"]["n"] == 3
    assert "line 7" in cli.run_expecting_error(*arguments, stdin=table + "6,1.0\n7,1,2\n")
