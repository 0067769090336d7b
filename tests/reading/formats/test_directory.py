"""Directories of part files."""

import gzip
from pathlib import Path
from unittest import mock

import pytest

from bayesnorm.reading.formats.dispatch import open_table
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.table import Projection
from tests.reading.formats.support import read_summary


def test_reads_parts_as_one_table(cli):
    parts = {
        "site=a/part-0.csv": b"k,y\nx,1.5\nx,2.25\n",
        "site=a/part-1.csv": b"k,y\n",
        "site=b%20c/part-0.csv.gz": gzip.compress(b"y,k\n4,x\n7,x\nNA,x\n"),
        "site=b%20c/.part-0.crc": b"\x01\x02",
        "_SUCCESS": b"",
    }
    for name, content in parts.items():
        Path("parts", name).parent.mkdir(parents=True, exist_ok=True)
        Path("parts", name).write_bytes(content)
    result = cli.run_json("summary", "parts", "--by", "site")["groups"]
    assert [(item["group"], item["data"]["mean"]) for item in result] == [
        ("a", 1.875),
        ("b c", 5.5),
    ]
    Path("parts/site=a/part-1.csv").write_text("k,y\nx,3\nx,4o\nx,5\n")
    assert "parts, site=a/part-1.csv, line 3:" in cli.run_expecting_error("summary", "parts")
    Path("parts/site=a/part-1.csv").write_text("k,z\nx,3\n")
    assert "part-1.csv: it has the columns" in cli.run_expecting_error("summary", "parts")
    Path("parts/site=a/part-1.csv").write_text("k,y\n,ms\nx,3\n")
    assert "'ms' is not a number" in cli.run_expecting_error("summary", "parts")
    Path("parts/site=a/part-1.csv").rename("parts/site=a/part-0.csv.bak")
    assert "Move 'site=a/part-0.csv.bak' out" in cli.run_expecting_error("summary", "parts")


def write_parts(parts):
    for name, content in parts.items():
        Path("parts", name).parent.mkdir(parents=True, exist_ok=True)
        Path("parts", name).write_text(content)


def test_filters_on_encoded_and_null_partitions(cli):
    write_parts(
        {
            "the%20year=2023/p.csv": "y\n7\n5\n",
            "the%20year=2024/p.csv": "y\n1.5\n2.25\n",
            "the%20year=__HIVE_DEFAULT_PARTITION__/p.csv": "y\n9\n8\n",
        }
    )
    for condition in ("the year >= 2024", "the year = 2024"):
        assert read_summary(cli, "parts", "--where", condition)["mean"] == 1.875


def test_partition_key_may_also_be_stored(cli):
    write_parts({"site=a/p.csv": "site,y\na,1\na,2\n", "site=b/p.csv": "site,y\nb,4\nb,6\n"})
    groups = cli.run_json("summary", "parts", "--by", "site")["groups"]
    assert [group["data"]["mean"] for group in groups] == [1.5, 5]


@pytest.mark.parametrize(
    ("marker", "path", "name"),
    [
        ("_delta_log/0.json", "parts", "Delta"),
        ("metadata/v1.metadata.json", "parts", "Iceberg"),
        ("metadata/v1.metadata.json", "parts/data/site=a", "Iceberg"),
    ],
)
def test_refuses_table_formats_with_overwritten_files(cli, marker, path, name):
    write_parts({marker: "{}", "data/site=a/p.csv": "y\n1\n2\n"})
    message = cli.run_expecting_error("summary", path)
    assert name in message and "SQL" in message


def test_infers_layout_once_and_merges_small_parts(cli):
    write_parts({f"{index}.csv": f"k,y\nx,{index}.5\n" for index in range(9)})
    with open_table("parts", ReadOptions()) as reader:
        with mock.patch("bayesnorm.reading.formats.delimited.infer_layout") as infer_layout:
            [task] = reader.iter_tasks([1], [])
        assert not infer_layout.called
        batch = task.read_batch(Projection(numeric={1: "."}))
        assert batch.cells[1].to_pylist() == [index + 0.5 for index in range(9)]
        assert reader.format_location(batch.lines[4]) == "4.csv, line 2"


def test_unclosed_quote_does_not_continue_into_next_part(cli):
    write_parts({"1.csv": 'k,y\na,1\nb,2\n"c,3\n', "2.csv": 'k,y\nd",4\ne,5\n'})
    assert "1.csv: line 4" in cli.run_expecting_error("summary", "parts")
