"""Parsing of numbers and censoring limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.errors import Refusal
from tests.reading.datasets import NAMES, get_refusal, read_text
from tests.support import join_lines


@pytest.mark.parametrize(
    "content",
    [
        "y\n1.5\n< 0.5\n≤0.5\n>9\n2.5\n",
        "y\n1.5 mg\n<500 µg\n<0.5 mg\n>9 mg\n2.5 mg\n",
        "k;y\na;1,5\nb;<0,5\nc;<0,5\nd;>9\ne;2,5\n",
        "y,flag\n1.5,\n0.5,<\n0.5,<\n9,>\n2.5,=\n",
        "y,unit,flag\n1.5,mg,=\n0.5,mg,<\n0.5,mg,<\n9,mg,>\n2.5,mg,=\n",
        "k,flag,y\na,<,0.5\nb,<,0.5\nc,>,9\nd,=,1.5\ne,=,2.5\n",
        "n,flag,y\n1,,1.5\n2,<,0.5\n3,<,0.5\n4,>,9\n5,J,2.5\n",
        "x,x_flag,y_flag,y\n0.25,<,,1.5\n0.5,,<,0.5\n1.5,,<,0.5\n2.5,,>,9\n0.75,,,2.5\n",
    ],
)
def test_censored_values_are_separate_from_measurements(content):
    data = read_text(content, column=("y",))
    counts = data.observations
    assert (data.groups.statistics.n[0], data.groups.statistics.mean.high[0]) == (2, 2)
    assert list(zip(counts.reading.high, counts.side, counts.count, strict=True)) == [
        (0.5, -1, 2),
        (9, 1, 1),
    ]


UNITS = [
    "ms",
    " s",
    "us",
    "m",
    "h",
    " min",
    "kg",
    "%",
    "$",
    "°C",
    "/",
    " mg/L",
    ":",
    "1",
    "30",
    ".5",
    ",",
    "<",
    "-",
    " ",
    "e9",
]


@given(st.lists(st.lists(st.sampled_from(UNITS), min_size=1, max_size=5).map("".join), max_size=5))
def test_random_units_give_finite_values_or_refusal(cells):
    try:
        statistics = read_text(
            "k\tt\n" + join_lines(f"a\t{cell}" for cell in ["2 s", *cells])
        ).groups.statistics
    except Refusal as error:
        assert str(error).startswith("standard input")
    else:
        assert statistics.n[0] == 0 or np.isfinite(statistics.mean.high[0])


@pytest.mark.parametrize("header", ["", "Sample,C\n", "Sample name,Conc (mg/L)\n"])
@pytest.mark.parametrize("cell", ["{}.1 ± 0.{}", "{} ft {} in", '"{}.5 +/- 0.{}"'])
@pytest.mark.parametrize("mark", ",;")
def test_cell_with_two_numbers_is_refused(header, cell, mark):
    rows = (
        f"{name},{cell.format(12 + index, 2 + index % 2)}" for index, name in enumerate(NAMES[:6])
    )
    assert get_refusal((header + join_lines(rows)).replace(",", mark))


@pytest.mark.parametrize("cell", ["ND<0.5", "ND <0.5", "n.d. < 0.5"])
def test_non_detect_with_limit_is_censored(cell):
    observations = read_text(f"well,y\nA,1.4\nB,{cell}\nC,2.2\n").observations
    assert (list(observations.reading.high), list(observations.side)) == ([0.5], [-1])


@pytest.mark.parametrize("row_count", [50, 60_000])
def test_large_offset_in_one_group_keeps_precision(row_count):
    rows = "a,10000000000000.1\nb,1\na,10000000000000.3\nb,-7\n" * row_count
    statistics = read_text("g,y\n" + rows, by=("g",)).groups.statistics
    n = 2 * row_count
    assert statistics.sd[0] == pytest.approx(0.1 * np.sqrt(n / (n - 1)), rel=1e-13)
