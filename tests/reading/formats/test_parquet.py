"""Parquet files."""

import tempfile
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import bayesnorm
from tests.reading.formats.support import read_summary


def test_keeps_all_digits_of_each_type(cli):
    columns = {
        "g": pa.array([7, 7, 7, 7]).dictionary_encode(),
        "real": [1.0, None, 2.0, 3.0],
        "counter": [2**62 + 1, None, 2**62 + 2, 2**62 + 3],
        "money": [Decimal("1.100"), None, Decimal("2.100"), Decimal("3.100")],
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    for name in ("real", "counter", "money"):
        result = cli.run_json(
            "summary", "--column", name, "--by", "g", stdin=Path("t.parquet").read_bytes()
        )
        [group] = result["groups"]
        assert (group["group"], group["data"]["missing"], group["data"]["sd"]) == (
            "7",
            1,
            pytest.approx(1),
        )


def test_converts_durations_to_seconds(cli):
    columns = {"run": [1, 2], "time": pa.array([980, 1020], pa.duration("ms"))}
    parquet.write_table(pa.table(columns), "t.parquet")
    assert "'run', 'time'" in cli.run_expecting_error("summary", "t.parquet")
    outcome = cli("summary", "t.parquet", "--column", "time")
    assert "mean 1.0000," in outcome.out and "in s" in outcome.out


def test_reads_uuid_labels_and_duplicate_names(cli):
    ids = pa.array([uuid.UUID(int=index % 2).bytes for index in range(6)], pa.uuid())
    single = pa.array([1.5, -999.9, 2.25, 0.1, 4, 7], pa.float32())
    parquet.write_table(
        pa.table([ids, single, pa.array(range(6)), single], ["id", "y", "y", ""]), "t.parquet"
    )
    result = cli.run_json("summary", "t.parquet", "--column", 2, "--by", "id", "--na", -999.9)
    assert [(item["group"][-2:], item["data"]["n"]) for item in result["groups"]] == [
        ("00", 3),
        ("01", 2),
    ]
    assert read_summary(cli, "t.parquet", "--column", 3, "--where", "4 > 0.1")["n"] == 4
    assert "all named 'y'" in cli.run_expecting_error("summary", "t.parquet", "--column", "y")


@pytest.mark.parametrize(
    "flags", [("--skip", 1), ("--delimiter", ","), ("--decimal", ","), ("--no-header",)]
)
def test_refuses_inapplicable_option(cli, flags):
    parquet.write_table(pa.table({"y": [Decimal("1.234"), Decimal("2.345")]}), "t.parquet")
    Path("t.json").write_text("[1.5, 2.5]")
    for name in ("t.parquet", "t.json"):
        assert "does not apply" in cli.run_expecting_error("summary", name, *flags)


def test_refuses_corrupt_or_concatenated_file(cli):
    table = pa.table({"y": np.random.default_rng(0).normal(size=500)})
    parquet.write_table(
        table, "t.parquet", compression="none", use_dictionary=False, write_page_checksum=True
    )
    content = Path("t.parquet").read_bytes()
    assert "several Parquet files" in cli.run_expecting_error("summary", stdin=content * 2)
    assert "damaged" in cli.run_expecting_error(
        "summary", stdin=content[:999] + b"\x01\x02" + content[1001:]
    )


def test_detects_total_in_last_row_group(cli):
    values = np.random.default_rng(0).normal(50, 5, 400_000).round(2)
    table = pa.table({"k": ["a"] * len(values) + ["Alle"], "y": [*values, values.sum()]})
    parquet.write_table(table, "t.parquet", row_group_size=100_000)
    assert "line 400001: this is the sum" in cli.run_expecting_error("summary", "t.parquet")


@pytest.mark.parametrize("arguments", [("summary",), ("compare", "--all-columns", "--paired")])
def test_full_temporary_disk_is_not_attributed_to_input(cli, monkeypatch, arguments):
    parquet.write_table(pa.table({"a": [1.0, 2], "b": [3.0, 5]}), "t.parquet")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "wb", buffering=0))  # noqa: SIM115
    message = cli.run_expecting_error(*arguments, stdin=Path("t.parquet").read_bytes())
    assert "TMPDIR" in message and "standard input" not in message


@pytest.mark.parametrize("options", [{}, {"where": "g != 7"}, {"where": "g >= 2"}])
def test_row_groups_keep_their_order_and_their_own_dictionaries(tmp_path, options):
    generator = np.random.default_rng(0)
    labels = np.array(["7", " 7", "2", "1"], dtype=object)[generator.integers(4, size=6000)]
    labels[3500] = None
    table = pa.table({"g": labels, "y": generator.normal(size=6000).cumsum()})
    parquet.write_table(table, tmp_path / "t.parquet", row_group_size=500)
    stored, expected = (
        bayesnorm.fit(source, column="y", by="g", model="ar1", **options)
        for source in (tmp_path / "t.parquet", table)
    )
    assert stored.labels == expected.labels and len(stored) > 1
    assert stored.rho.median == pytest.approx(expected.rho.median)
