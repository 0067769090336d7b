"""Generate the input files named on the command line. A name is KIND-SIZE.SUFFIX."""

import gzip
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet
import xlsxwriter


def generate_values(count, seed=0):
    return np.random.default_rng(seed).normal(100, 15, count).round(4)


def generate_labels(prefix, label_count, count, seed):
    return prefix + pl.Series(np.random.default_rng(seed).integers(label_count, size=count)).cast(
        str
    )


def make_tall_table(row_count):
    return pl.DataFrame({"y": generate_values(row_count)})


def make_wide_table(row_count):
    generator = np.random.default_rng(1)
    table = {
        "id": np.arange(row_count),
        "site": generator.choice(["north, upper", "south", "east side"], row_count),
        "y": np.where(generator.random(row_count) < 0.01, np.nan, generate_values(row_count)),
        "temperature": generator.normal(20, 2, row_count).round(2),
    }
    return pl.DataFrame(table).fill_nan(None)


def make_keyed_table(row_count):
    return make_tall_table(row_count).with_columns(
        g=generate_labels("site ", 50, row_count, 2), lot=generate_labels("L", 8, row_count, 3)
    )


def make_lot_table(group_count):
    """Return about 30 values in each group, from five lots."""
    row_count = 30 * group_count
    return make_tall_table(row_count).with_columns(
        g=generate_labels("g", group_count, row_count, 2), lot=generate_labels("L", 5, row_count, 3)
    )


def censor_low_values(table):
    return table.with_columns(y=pl.when(pl.col("y") < 80).then(pl.lit("<80")).otherwise("y"))


def make_pair_table(row_count):
    table = make_tall_table(row_count).with_columns(
        id=np.arange(row_count) // 2, g=np.resize(["old", "new"], row_count)
    )
    return table.sample(fraction=1, shuffle=True, seed=0)


def make_duration_table(row_count):
    y = pl.col("y")
    as_text = (
        pl.when(y < 100).then(y.cast(str) + "ms").otherwise((y / 1000).round(7).cast(str) + "s")
    )
    return make_tall_table(row_count).select(y=as_text)


def write_parts(path, count):
    path.mkdir()
    for index, part in enumerate(make_tall_table(10_000 * count).iter_slices(10_000)):
        part.write_csv(path / f"part-{index:05}.csv")


def write_go_benchmarks(path, count, seed):
    """Write ten runs of each of `count` benchmarks, with 2% noise."""
    times = np.geomspace(10, 1e7, count)[:, None] * (
        generate_values(10 * count, seed).reshape(-1, 10) + 650
    )
    lines = (
        f"BenchmarkCase{index}-8 \t 1000\t {time / 750:.2f} ns/op\n"
        for index, run_times in enumerate(times)
        for time in run_times
    )
    path.write_text(f"goos: linux\ngoarch: amd64\n{''.join(lines)}PASS\n")


def write_parquet(path, row_count, make_table):
    """Write a million rows at a time, to bound the memory."""
    part = make_table(min(row_count, 10**6)).to_arrow()
    with pyarrow.parquet.ParquetWriter(path, part.schema) as writer:
        for _ in range(row_count // len(part)):
            writer.write_table(part)


def write_stray_workbook(path, size):
    """Write `size` values and a cell far from them, which gets the workbook refused."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", generate_values(size))
        sheet.write("AC1000000", "x")


TABLE_FACTORIES = {
    "tall": make_tall_table,
    "unrounded": lambda size: pl.DataFrame({"y": np.random.default_rng(0).normal(100, 15, size)}),
    "keyed": make_keyed_table,
    "lots": make_lot_table,
    "pairs": make_pair_table,
    "durations": make_duration_table,
    "groups": lambda group_count: make_lot_table(group_count).drop("lot"),
    "twogroups": lambda size: make_tall_table(size).with_columns(g=np.resize(["a", "b"], size)),
    "binary": lambda size: pl.DataFrame({"y": np.resize([0, 1, 1], size)}),
    "by50": lambda row_count: make_keyed_table(row_count).drop("lot"),
    "censored": lambda row_count: censor_low_values(make_keyed_table(row_count)),
    "censoredlots": lambda group_count: censor_low_values(make_lot_table(group_count)),
    "columns": lambda count: pl.DataFrame(generate_values(1000 * count).reshape(1000, count)),
}
WRITERS = {
    **{
        f"{kind}.csv": lambda path, size, make_table=make_table: make_table(size).write_csv(path)
        for kind, make_table in TABLE_FACTORIES.items()
    },
    "wide.csv": lambda path, size: make_wide_table(size).write_csv(path, quote_style="non_numeric"),
    "commas.csv": lambda path, size: make_tall_table(size).write_csv(
        path, separator=";", decimal_comma=True
    ),
    "utf16.csv": lambda path, size: path.write_text(
        make_tall_table(size).write_csv(), encoding="utf-16"
    ),
    "offset.csv": lambda path, size: (make_tall_table(size) + 1e9).write_csv(
        path, float_precision=4
    ),
    "tall.csv.gz": lambda path, size: path.write_bytes(
        gzip.compress(make_tall_table(size).write_csv().encode(), 1)
    ),
    **{
        f"{kind}.parquet": partial(write_parquet, make_table=TABLE_FACTORIES[kind])
        for kind in ("tall", "by50", "unrounded")
    },
    "tall.xlsx": lambda path, size: make_tall_table(size).write_excel(path),
    "stray.xlsx": write_stray_workbook,
    "keyed.jsonl": lambda path, size: make_keyed_table(size).write_ndjson(path),
    "parts": write_parts,
    "old.txt": lambda path, size: write_go_benchmarks(path, size, seed=0),
    "new.txt": lambda path, size: write_go_benchmarks(path, size, seed=1),
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        kind, size, suffix = re.fullmatch(r"(\w+)-([\de]+)(.*)", name).groups()
        WRITERS[kind + suffix](Path(name), int(float(size)))
