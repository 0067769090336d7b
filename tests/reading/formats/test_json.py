"""JSON lists and JSON Lines."""

import json

import pytest

from tests.reading.formats.support import read_summary
from tests.support import join_lines


@pytest.mark.parametrize(
    "content",
    [
        "[1.5, 2.25, null, 4]",
        '[1.5, "2.25", "NA", 4]',
        "[1.5, 2.25, nan, 4,]",
        '[{"y": 1.5, "id": "01"}, {"y": 2.25, "id": "02"}, {"id": "03"}, {"y": 4, "id": "04"}]',
        '[["k", "y"], ["a", 1.5], ["b", 2.25], ["c", null], ["d", 4]]',
        '[["a", 1.5], ["b", 2.25], ["c", null], ["d", 4]]',
        '{"t": {"y": 1.5}}\n\n{"t": {"y": 2.25}}\n{"t": {}}\n{"t": {"y": 4}}\n',
        '{"y": 1.5, "ok": true}\r\n{"y": 2.25}\r\n{"y": NaN}\r\n{"y": 4}',
        '\ufeff{"y": 1.5}\n{"y": 2.25}\n{"y": "n/a"}\n{"y": 4}\n',
    ],
)
def test_reads_lists_and_lines(cli, content):
    data = read_summary(cli, stdin=content)
    assert (data["n"], data["missing"], data["mean"]) == (3, 1, pytest.approx(7.75 / 3))


def test_keeps_long_integers_and_locates_errors(cli):
    assert (
        read_summary(cli, stdin=join_lines(f'{{"y": {2**62 + index}}}' for index in range(3)))["sd"]
        == 1
    )
    assert "line 3" in cli.run_expecting_error(
        "summary", stdin='{"y": 1}\n{"y": 2}\n{"y": 3\n{"y": 4}\n'
    )
    assert "item 2" in cli.run_expecting_error(
        "summary", stdin='[{"y": 1.5}, {"y": true}, {"y": 3.5}]'
    )
    assert "truncated" in cli.run_expecting_error("summary", stdin="[\n1,\n2,\n3")


def test_reads_lines_longer_than_detection_prefix(cli):
    content = join_lines(json.dumps({"y": value, "log": "x" * 300_000}) for value in (1.5, 2.5))
    assert read_summary(cli, stdin=content)["mean"] == 2


def generate_wide_records(count):
    return join_lines(
        json.dumps({"a": 1.5 + index % 2, "log": "x" * 5000}) for index in range(count)
    )


def test_finds_field_that_starts_after_leading_rows(cli, monkeypatch):
    monkeypatch.setattr("bayesnorm.reading.formats.json.LEADING_ROW_COUNT", 10)
    content = generate_wide_records(1000)
    content += '{"a": 2, "b": {"c": 4.5}}\n{"a": 3, "b": {"c": 5.5}}\n'
    assert read_summary(cli, "--column", "b.c", stdin=content)["mean"] == 5
    assert read_summary(cli, "--column", "a", "--where", "b.c > 0", stdin=content)["n"] == 2
    groups = cli.run_json("summary", "--all-columns", stdin=content)["groups"]
    assert [group["data"]["n"] for group in groups] == [1002, 2]


def test_refuses_censoring_flag_that_starts_late(cli):
    content = generate_wide_records(200) + '{"a": 0.5, "flag": "U"}\n'
    assert "--left-censored" in cli.run_expecting_error("summary", stdin=content)
