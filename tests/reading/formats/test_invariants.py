"""Properties that hold for every table, checked on seeded random ones."""

import json
import random
import statistics
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.reading.formats.support import read_summary, save_workbook
from tests.support import join_lines

SEEDS = range(20)


def generate_rows(rng):
    """Return rows of a label and a value. Some labels equal a column's name."""
    labels = rng.choices(["a", "b", "y", "north", "Run 7"], k=rng.randint(5, 40))
    return [[label, round(rng.gauss(50, 9), 2)] for label in labels]


def format_rows(rows, delimiter=","):
    return join_lines(delimiter.join(map(str, row)) for row in rows)


def assert_reads_rows(cli, rows, *arguments, **options):
    values = [value for _, value in rows]
    data = read_summary(cli, *arguments, "--column", "y", **options)
    expected = len(values), statistics.mean(values), statistics.stdev(values)
    assert (data["n"], data["mean"], data["sd"]) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_repeated_headers_drop_no_rows(cli, seed):
    rng = random.Random(seed)
    rows = generate_rows(rng)
    header = [["b", "y"], ["", "(mm)"]][: rng.randint(1, 2)]
    table = list(header)
    for row in rows:
        table += [row, *rng.choice([[], [], header, [[], *header]])]
    assert_reads_rows(cli, rows, stdin=format_rows(table, rng.choice(",;\t")))
    save_workbook(A=table)
    assert_reads_rows(cli, rows, "book.xlsx")


@pytest.mark.parametrize("seed", SEEDS)
def test_filter_drops_event_lines_of_any_width(cli, seed):
    rng = random.Random(seed)
    rows = [["M", value] for _, value in generate_rows(rng)]
    table = [["tag", "y"], rows[0]]
    for row in rows[1:]:
        table += [*rng.choice([[], [], [], [["End"]], [["Zero", "ok", 3, 4]]]), row]
    assert_reads_rows(cli, rows, "--where", "tag = M", stdin=format_rows(table))


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_result_is_independent_of_format(cli, seed):
    rows = generate_rows(random.Random(seed))
    records = [{"g": label, "y": value} for label, value in rows]
    Path("table.json").write_text(json.dumps(records))
    Path("table.jsonl").write_text(join_lines(map(json.dumps, records)))
    parquet.write_table(pa.Table.from_pylist(records), "table.parquet")
    Path("table.csv").write_text("g,y\n" + join_lines(f"{label},{value}%" for label, value in rows))
    Path("parts").mkdir()
    for index, start in enumerate(range(0, len(rows), 4)):
        Path(f"parts/{index}.csv").write_text(format_rows([["g", "y"], *rows[start : start + 4]]))
    book = openpyxl.Workbook()
    book.active.append(["g", "y"])
    for label, value in rows:
        book.active.append([label, value / 100])
        book.active.cell(book.active.max_row, 2).number_format = "0.00%"
    book.save("table.xlsx")
    for path in ["parts", *Path().glob("table.*")]:
        assert_reads_rows(cli, rows, path)


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_unused_parquet_columns_change_nothing(cli, seed):
    rng = random.Random(seed)
    rows = generate_rows(rng)
    unused = [[1, 2], {"y": 1, "z": {"a": [2], "b": 3}}, b"\xff\xfe", None, True]
    columns = [(f"y.{index}", [value] * len(rows)) for index, value in enumerate(unused)]
    columns.append(("y", [value for _, value in rows]))
    rng.shuffle(columns)
    parquet.write_table(pa.table(dict(columns)), "table.parquet")
    assert_reads_rows(cli, rows, "table.parquet")
    assert "neither numbers nor labels" in cli.run_expecting_error(
        "summary", "table.parquet", "--column", "y.0"
    )


def test_thousands_of_unused_columns_change_nothing(cli):
    rows = generate_rows(random.Random(0))[:6]
    columns = {f"c{index}": [index + 0.5] * len(rows) for index in range(20_000)}
    columns["y"] = [value for _, value in rows]
    parquet.write_table(pa.table(columns), "table.parquet")
    assert_reads_rows(cli, rows, "table.parquet")
    assert_reads_rows(cli, rows, stdin=format_rows([columns, *zip(*columns.values(), strict=True)]))
