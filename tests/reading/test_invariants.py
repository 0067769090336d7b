"""Seeded property tests of the invariants in docs/reading.md."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tests.reading.datasets import NAMES, assert_statistics, get_refusal, parse_advice, read_text
from tests.support import join_lines

SEEDS = st.integers(0, 2**32)
UNUSED_CELLS = {
    "list": ["0,1", "2,3"],
    "decimal comma": ["0,5", "12,25"],
    "decimal point": ["0.5", "12.25"],
    "text": ["see log", "ok", "n/a", "3.o"],
    "date": ["01.02.2024", "2024-03-01"],
    "quantity": ["5 kg", "7 mL"],
    "blank": [""],
}


def generate_values(rng, decimals=2):
    """Return values with a fixed number of decimals, of which no last rows are a summary."""
    while True:
        values = [f"{value:.{decimals}f}" for value in rng.uniform(1, 99, rng.integers(5, 30))]
        if get_refusal(join_lines(["y", *values])) is None:
            return values


def read_statistics(content, **options):
    statistics = read_text(content, **options).groups.statistics
    return np.array([statistics.n, statistics.mean.high, statistics.sd])


@given(
    seed=SEEDS,
    kinds=st.lists(st.sampled_from(list(UNUSED_CELLS)), min_size=1, max_size=4),
    delimiter=st.sampled_from("\t|"),
)
def test_unused_columns_do_not_change_result(seed, kinds, delimiter):
    rng = np.random.default_rng(seed)
    values = generate_values(rng, decimals=3)
    columns = [["y", *values]]
    for number, kind in enumerate(kinds):
        column = [f"extra{number}", *rng.choice(UNUSED_CELLS[kind], len(values))]
        columns.insert(rng.integers(len(columns) + 1), column)
    content = join_lines(map(delimiter.join, zip(*columns, strict=True)))
    expected = read_statistics(join_lines(["y", *values]))
    assert (read_statistics(content, column=("y",)) == expected).all()


def test_20_000_unused_columns_do_not_change_result():
    header = "y," + ",".join(f"c{index}" for index in range(20_000))
    rows = [f"{y}" + ",7.5" * 20_000 for y in (1.5, 2.25, 4)]
    assert read_statistics(join_lines([header, *rows]), column=("y",))[1] == pytest.approx(7.75 / 3)


def test_nested_and_binary_columns_do_not_change_result(cli):
    columns = {"list": [[1], [], [2, 3]], "bytes": [b"\xff", b"", b"\0"], "y": [1.5, 2.25, 4]}
    parquet.write_table(pa.table(columns | {"struct": [{"a": 1}] * 3}), "table.parquet")
    assert_statistics(
        cli.run_json("summary", "table.parquet", "--column", "y")["data"], columns["y"]
    )


@given(seed=SEEDS, decimal_mark=st.sampled_from(".,"), has_units=st.booleans())
def test_row_order_does_not_change_statistics(seed, decimal_mark, has_units):
    rng = np.random.default_rng(seed)
    values = rng.uniform(1, 99, 30).round(2)
    cells = [
        (f"{value} g" if rng.random() < 0.5 else f"{value * 1000:.0f} mg")
        if has_units
        else str(value)
        for value in values
    ]
    cells = [cell.replace(".", decimal_mark) for cell in cells] + ["NA"] * 300
    groups = read_text(
        "k;y\n" + join_lines(f"a;{cell}" for cell in rng.permutation(cells)), skip_footer=0
    ).groups
    scale = 1000 if groups.unit[0] == "mg" else 1
    assert groups.statistics.n[0] == 30
    assert groups.statistics.mean.high[0] / scale == pytest.approx(values.mean(), rel=1e-13)
    assert groups.statistics.sd[0] / scale == pytest.approx(values.std(ddof=1), rel=1e-13)


@settings(max_examples=20)
@given(
    start=st.sampled_from([0, 150, 250, 5000, 60_000]),
    form=st.sampled_from(["{}.5", "{},5", "{} ms"]),
)
def test_first_row_of_column_does_not_change_statistics(start, form):
    rows = [f"{index % 7}.25;" for index in range(start)] + [
        f"1.5;{form.format(y)}" for y in (3, 4, 8)
    ]
    n, _, sd = read_statistics("a;b\n" + join_lines(rows), all_columns=True, skip_footer=0)
    assert list(n) == [start + 3, 3]
    assert sd[1] == pytest.approx(np.std([3, 4, 8], ddof=1))


def test_column_that_starts_beyond_lookahead_is_refused():
    content = "a,b\n" + "1.5,\n2.25,\n" * 600_000 + "4,7.5\n"
    assert "line 1200002: numbers start" in get_refusal(content, all_columns=True)
    assert list(read_text(content, column=("a", "b")).groups.statistics.n) == [1_200_001, 1]


LABELS = [
    "y",
    "g",
    "Total Recall",
    "mean girls",
    "ND",
    "SD",
    "NA",
    "mm",
    "007",
    "1e3",
    "2024-01-05",
    "-",
    "Max",
    "Ünï",
    "a b c d e",
    "3.o",
    "TRUE",
    *NAMES[:3],
]


@settings(max_examples=50)
@given(seed=SEEDS, labels=st.lists(st.sampled_from(LABELS), min_size=3, max_size=3, unique=True))
def test_label_spelling_does_not_change_result(seed, labels):
    rng = np.random.default_rng(seed)
    values = generate_values(rng, decimals=4)
    groups = [0, 1, 2, *rng.integers(3, size=len(values) - 3)]

    def format_table(names):
        return "g,y\n" + join_lines(
            f"{names[group]},{y}" for group, y in zip(groups, values, strict=True)
        )

    expected = read_statistics(format_table(["p", "q", "r"]), by=("g",))
    np.testing.assert_array_equal(read_statistics(format_table(labels), by=("g",)), expected)


@settings(max_examples=40)
@given(seed=SEEDS, defect=st.sampled_from(["total", "named", "code", "qualifier"]))
def test_first_advice_gives_correct_result(cli, seed, defect):
    rng = np.random.default_rng(seed)
    values = list(map(float, generate_values(rng)[: len(NAMES)]))
    assume(not values[-1].is_integer())  # It could be a second defect: the count of the rows.
    rows = [f"{name},{value}," for name, value in zip(NAMES, values, strict=False)]
    position = rng.integers(4, len(rows) + 1)
    extra_rows = {
        "total": f"Σ,{sum(values[:position]):.2f},",
        "named": "Median,50,",
        "code": "Zoe,absent,",
        "qualifier": "Zoe,0.5,U",
    }
    rows.insert(position, extra_rows[defect])
    Path("table.csv").write_text(join_lines(["name,y,q", *rows]))
    advice = parse_advice(cli.run_expecting_error("summary", "table.csv"))[0]
    data = cli.run_json("summary", "table.csv", *advice)["data"]
    assert data["censored"] == (defect == "qualifier")
    assert_statistics(data | {"n": data["n"] - data["censored"]}, values)


@pytest.mark.parametrize(
    "cell",
    ["ND", "n.d.", "BDL", "<LOD", "< LOQ", "0.5 U", "ND (0.5)", "not detected", "TNTC", "inf"],
)
def test_advice_never_drops_censored_value(cli, cell):
    message = cli.run_expecting_error("summary", stdin=f"k,y\na,1.5\nb,{cell}\nc,2.25\nd,4\n")
    assert "line 3" in message
    assert "--na" not in message
