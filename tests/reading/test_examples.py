"""Small tables as people save them: each is read, or refused with advice that works."""

import shlex

import pytest

from tests.reading.datasets import (
    assert_statistics,
    get_refusal,
    parse_advice,
    read_text,
)
from tests.support import join_lines

Y = [1.5, 2.25, 4]


ROWS = "a,1.5\nb,2.25\nc,4\n"


# The text, the flags, and the expected values.
READ = {
    "any error is missing": ("y\n1.5\n#ДЕЛ/0!\n2.25\n#¿NOMBRE?\n#N/B\nErr:502\n4\n", "", Y),
    "an error as a label": ("id,y\n#REF!,1.5\nb,2.25\nc,4\n", "", Y),
    "overflow marks in a date": ("day;y\n########;1,5\n02.01.2024;2,25\n03.01.2024;4\n", "", Y),
    "framed comments": ("y\n1.5\n#####\n# day 2\n#####\n2.25\n4\n", "", Y),
    "units of any name in brackets": ("id,y\n,[widgets]\n" + ROWS, "", Y),
    "units in every column": ("t,y\ns,mV\n0,1.5\n1,2.25\n2,4\n", "--column y", Y),
    "a unit under one column": ("mass\ng\n1.5\n2.25\n4\n", "", Y),
    "a survey's three headers": (
        "Start,Q1,Q2\nStart Date,How long?,How far?\n{id},{q1},{q2}\n"
        "2024-01-01,1.5,7\n2024-01-02,2.25,8\n2024-01-03,4,9\n",
        "--column Q1",
        Y,
    ),
    "names over groups of names": (",Before,\nid,y,z\na,1.5,1\nb,2.25,1\nc,4,2\n", "--column y", Y),
    "settings over a series": ("User,Bo\nTemp,21\n\nid,y\nS1,1.5\nS2,2.25\nS3,4\n", "", Y),
    "settings over a wider table": ("Gain,2\nRate,100\nid,g,y\na,x,1.5\nb,x,2.25\nc,x,4\n", "", Y),
    "names that start with digits": ("id,24h,48h\na,1.5,1\nb,2.25,1\nc,4,2\n", "--column 2", Y),
    "a remark of several words": ("yr  y\n01  1.5\n02  2.25  not final\n03  4\n", "--column y", Y),
    "a remark on most rows": ("yr  y\n01  1.5\n02  2.25  draft\n03  4  draft\n", "--column y", Y),
    "a named remark": ("id  y     note\na   1.5\nb   2.25  late\nc   4\n", "", Y),
    "mysql": (
        "+---+------+\n| k | y    |\n+---+------+\n| a | 1.5  |\n| b | 2.25 |\n| c | 4    |\n"
        "+---+------+\n3 rows in set (0.00 sec)\n",
        "",
        Y,
    ),
    "duckdb": (
        "┌─────────┬────────┐\n│    k    │   y    │\n│ varchar │ double │\n├─────────┼────────┤\n"
        "│ a       │    1.5 │\n│ b       │   2.25 │\n│ c       │    4.0 │\n└─────────┴────────┘\n",
        "",
        Y,
    ),
    "polars": (
        "shape: (3, 2)\n┌─────┬──────┐\n│ k   ┆ y    │\n│ --- ┆ ---  │\n│ str ┆ f64  │\n"
        "╞═════╪══════╡\n"
        "│ a   ┆ 1.5  │\n│ b   ┆ 2.25 │\n│ c   ┆ 4.0  │\n└─────┴──────┘\n",
        "--column y",
        Y,
    ),
    "a rule between all rows": (
        "╔═══╦═════╗\n║ k ║ y   ║\n╠═══╬═════╣\n║ a ║ 1.5 ║\n╟───╫─────╢\n║ b ║ 2.25║\n"
        "╟───╫─────╢\n║ c ║ 4   ║\n╚═══╩═════╝\n",
        "",
        Y,
    ),
    "a box round one column": (
        "┌──────┐\n│  y   │\n├──────┤\n│ 1.5  │\n│ 2.25 │\n│ 4    │\n└──────┘\n",
        "",
        Y,
    ),
    "a printed data frame": ("   k     y\n0  a  1.50\n1  b  2.25\n2  c  4.00\n", "", Y),
    "a tibble": (
        "# A tibble: 3 × 2\n  k         y\n  <chr> <dbl>\n1 a      1.5 \n2 b      2.25\n3 c      "
        "4   \n",
        "",
        Y,
    ),
    "a time of day beside values": ("time,temp\n10:00,21\n10:05,23\n10:10,22\n", "", [21, 23, 22]),
    "dates beside counts": ("day,n\n2024-01-01,3\n2024-01-02,5\n2024-01-03,9\n", "", [3, 5, 9]),
    "scores beside no remarks": ("score,comment\n71,\n80,\n65,\n", "", [71, 80, 65]),
    "wells beside counts": ("well,n\n1A,3\n1B,5\n1C,9\n2D,4\n", "", [3, 5, 9, 4]),
    "prefixes": ("1.5 kg\n2250 g\n4 kg\n", "", Y),
    "prefixes in a ratio": ("c\n1.5 mg/L\n2250 µg/L\n0.4 mg/dL\n", "", Y),
    "prefixes, decimal commas": ("id;t\na;1,5 s\nb;2250 ms\nc;4 s\n", "", Y),
    "a unit beside its heading's": ("t (ms)\n1.5\n2.25\n0.004 s\n", "", Y),
    "Go's durations": ("1m30s\n45.5s\n2m\n1h0m1s\n900ms\n", "", [90, 45.5, 120, 3601, 0.9]),
    "hours on a clock": ("lap\n59:30\n1:00:10.5\n58:00\n", "", [3570, 3610.5, 3480]),
    "seconds beside a clock": ("lap\n1:01.5\n59.5\n1:00.2\n", "", [61.5, 59.5, 60.2]),
    "the shell's lines": ("real\t0m1.500s\nreal\t0m2.250s\nreal\t0m4.000s\n", "", Y),
    "currency": ('p\n"$1,500.00"\n$2.25\n-$4\n', "", [1500, 2.25, -4]),
    "one unit spelled twice": ("y,unit\n1.5,ml\n2.25,mL\n4,ml\n", "", Y),
    "sexes are no units": ("y,sex\n1.5,M\n2.25,F\n4,M\n", "", Y),
    "wards are no units": ("y,unit\n1.5,ICU\n2.25,ER\n4,ICU\n", "--same-unit", Y),
    "a filter picks the unit": (
        "k,y\nv,9 mL\nv,8 mL\nv,7 mL\nv,7 mL\nm,1.5 g\nm,2250 mg\nm,4 g\n",
        "--where k=m",
        Y,
    ),
    "another column's comma": (
        "x;y\n0,5;1,234\n0,7;1,251\n0,2;1,229\n",
        "--column y",
        [1.234, 1.251, 1.229],
    ),
    "a rating called Average": (
        "r,y\nAverage,1.5\nGood,2.25\nAverage,4\nPoor,7\nGood,3\n",
        "",
        [*Y, 7, 3],
    ),
    "a name with a summary word": (
        "film,y\nMean Girls,1.5\nHeat,2.25\nSum of All Fears,4\n",
        "",
        Y,
    ),
    "a state called SD": ("state,y\nND,1.5\nSD,2.25\nTX,4\n", "", Y),
    "a total that is filtered": ("k,y\n" + ROWS + "Total,7.75\n", "--where 'k != Total'", Y),
    "values before short labels": ("height,sex\n170,M\n160,F\n180,M\n", "", [170, 160, 180]),
    "the same, between tabs": ("y\tg\n71\tctl\n85\tctl\n90\ttrt\n", "", [71, 85, 90]),
    "the same, aligned": ("y sex\n170 M\n160 F\n180 M\n", "", [170, 160, 180]),
    "units under two words": ("wall time\n1.5 s\n2250 ms\n4 s\n", "", Y),
    "rows flagged as measured": ("k,flag,y\na,=,1.5\nb,=,2.25\nc,=,4\n", "", Y),
    "a last label with a colon": ("k,y\na,1.5\nb,4\nLot 7: retest,2.25\n", "", Y),
    "a last label in brackets": ("k,y\na,1.5\nb,2.25\n(blank),4\n", "", Y),
    "a setting far from the values": (
        "User,Jo\nTemp,215\n\nname,y\nAl,1.5\nBo,2.25\nCy,4\n",
        "",
        Y,
    ),
    "limits above a named header": (
        "Nominal,2\nUSL,5\nLSL,1\n\nname,y\nAl,1.5\nBo,2.25\nCy,4\n",
        "--column y",
        Y,
    ),
    "row names, and words last": (
        '"y" "g"\n"1" 1.5 "a"\n"2" 2.25 "b"\n"3" 4 "a"\n',
        "--column y",
        Y,
    ),
    "pandas' durations": (
        "t\n0 days 00:00:01.5\n0 days 00:01:00\n1 days 00:00:02\n",
        "",
        [1.5, 60, 86402],
    ),
    "a truth value in any case": (
        "ok,y\nTRUE,1.5\nTRUE,2.25\nFALSE,9\nTRUE,4\n",
        "--where ok=true",
        Y,
    ),
    "doubling": (join_lines(2**k for k in range(11)), "", [2**k for k in range(11)]),
}


# The text, the flags, the line in the message, and the values after its first advice is taken.
REFUSED = {
    "any word in a first row": ("Pupil,Score\nAl,krank\nBo,71\nCy,80\n", "", 2, [71, 80]),
    "a capital word there": ("Pupil,Score\nAl,Away\nBo,71\nCy,80\n", "", 2, [71, 80]),
    "words in all its cells": (
        "Pupil,A,B\nAl,ill,ill\nBo,71,2\nCy,80,3\n",
        "--column A",
        2,
        [71, 80],
    ),
    "a word in a series": ("S1,lost\nS2,71\nS3,80\n", "", 1, [71, 80]),
    "a second, narrower table": ("k,g,y\nx,u,9\nz,u,8\nw,u,7.5\nk,y\n" + ROWS, "", 5, Y),
    "a second table, named": ("k,w\nx,9\nz,8\n\nk,y\n" + ROWS, "--column y", 5, Y),
    "a short table under": ("k,g,y\na,u,1.5\nb,u,2.25\nc,u,4\n\nk,w\nx,9\n", "", 6, [9]),
    "pandas' 0": ("0\n71\n80\n65\n77\n", "", 1, [71, 80, 65, 77]),
    "a year as a name": ("2024\n1.5\n2.25\n4\n", "", 1, Y),
    "a label of two words": ("Sao Paulo 12\nLima 11\nQuito 15\n", "", 1, [11, 15]),
    "a total in any language": ("k,y\n" + ROWS + "合計,7.75\n", "", 5, Y),
    "a total on top": ("k,y\nAlle,7.75\n" + ROWS, "", 2, Y),
    "a total with notes under it": ("k,y\n" + ROWS + "Yht.,7.75\n\nSource: the lab\n", "", 5, Y),
    "a mean and an sd": (
        "y\n10.12\n10.45\n9.87\n10.31\n9.95\n10.14\n0.24\n",
        "",
        7,
        [10.12, 10.45, 9.87, 10.31, 9.95],
    ),
    "a mean for each class": (
        "k,y\nAl,71\nBo,80\nCy,66\nSnitt,72.3\nDi,55\nEd,90\nFay,61\nSnitt,68.7\n",
        "",
        5,
        [71, 80, 66, 55, 90, 61],
    ),
    "subtotals without a word": (
        "g,k,y\nA,x,12\nA,y,15\nA,,27\nB,x,31\nB,y,22\nB,,53\n",
        "",
        4,
        [12, 15, 31, 22],
    ),
    "a total of rounded values": (
        "k,y\na,33.3\nb,33.3\nc,21.1\nd,12.2\nΣ,100.0\n",
        "",
        6,
        [33.3, 33.3, 21.1, 12.2],
    ),
    "a total in units": ("k,y\na,1.5 g\nb,2250 mg\nc,4 g\nZusammen,7.75 g\n", "", 5, Y),
    "a mean rounded to a whole": (
        "k,y\nAl,12.1\nBo,10.8\nCy,14.6\nDi,11.3\nClass average,12\n",
        "",
        6,
        [12.1, 10.8, 14.6, 11.3],
    ),
    "a count": (
        "k,y\nAl,121.1\nBo,118.8\nCy,126.6\nDi,123.3\nAnzahl,4\n",
        "",
        6,
        [121.1, 118.8, 126.6, 123.3],
    ),
    "group means at the foot": (
        "g,y\na,5.01\na,6.03\na,5.55\nb,8.12\nb,9.44\nb,8.71\nMedia a,5.53\nMedia b,8.76\n",
        "",
        8,
        [5.01, 6.03, 5.55, 8.12, 9.44, 8.71],
    ),
    "a second column under a gap": ("w\n9\n8\n7.5\n\ny\n1.5\n2.25\n4\n", "", 6, Y),
    "a first value in brackets": ("y\n(5.0)\n1.5\n2.25\n4\n", "", 2, Y),
    "currencies": ("y,in\n20,USD\n68,EUR\n21,USD\n", "", 3, None),
    "a median": ("k,y\n" + ROWS + "Median,2.25\n", "", 5, Y),
    "a total of filtered rows": ("k,y\nx,0.5\n" + ROWS + "Alle,8.25\n", "--where 'y > 1'", 6, Y),
    "a typo in the mark": (
        "k;y\na;12.345\nb;12.401\nc;1,5\nd;12.377\n",
        "",
        4,
        [12345, 12401, 1.5, 12377],
    ),
    "a point in another column is no evidence": (
        'x,y\n0.5,"1,234"\n0.75,"1,251"\n',
        "--column y",
        2,
        [1234, 1251],
    ),
    "a non-detect qualifier": ("y,q\n1.5,U\n2.25,J\n4,\n", "", 2, None),
    "dates are no evidence": ("Tag;y\n01.02;1,234\n02.02;1,251\n", "--column y", 2, [1234, 1251]),
    "thousands alone": ("y\n1.234\n987\n1.105\n", "", 2, [1.234, 987, 1.105]),
    "the odd unit, though first": ("y\n5 mL\n1.5 g\n2.25 g\n4 g\n", "", 2, None),
    "the odd plain number": ("y\n1.5 g\n2.25\n4 g\n5 g\n", "", 3, None),
    "the odd mark, though first": ("k;y\na;1,5\nb;2.25\nc;4.5\nd;3.5\n", "", 2, None),
    "a hidden number": ("y\n1.5\n########\n4\n", "", 3, None),
    "units before the values": ("id,unit,y\n1,kg,70\n2,lb,150\n3,kg,80\n", "--column y", 3, None),
    "units that vary far down": (
        "y,u\n" + "1.5,mg\n2.5,mg\n" * 70_000 + "2,g\n" + "1.5,mg\n" * 5000,
        "",
        140_002,
        None,
    ),
    "a remark in a gap": (
        "yr    t    rain\n2001  8.4  62.8\n2002       29.3  Provisional\n2003  7.7  25.9\n",
        "--column t",
        3,
        None,
    ),
    "a print that was cut": ("k,y\na,1.5\nb,2.25\n...,...\nz,4\n", "", 4, None),
    "a sign between two columns": (
        "pb,flag,cd\n1.5,<,0.5\n2.5,,0.75\n3.5,,0.25\n",
        "--column pb",
        2,
        None,
    ),
}


@pytest.mark.parametrize(("content", "flags", "values"), READ.values(), ids=READ)
def test_table_is_read(cli, content, flags, values):
    assert_statistics(cli.run_json("summary", *shlex.split(flags), stdin=content)["data"], values)


@pytest.mark.parametrize(("content", "flags", "line", "values"), REFUSED.values(), ids=REFUSED)
def test_table_is_refused_and_advice_works(cli, content, flags, line, values):
    arguments = ("summary", *shlex.split(flags))
    message = cli.run_expecting_error(*arguments, stdin=content)
    assert f"line {line}:" in message
    for advice in parse_advice(message):
        assert cli(*arguments, *advice, stdin=content).err != message
    if values and len(values) > 1:
        advice = parse_advice(message)[0]
        assert_statistics(cli.run_json(*arguments, *advice, stdin=content)["data"], values)


def test_first_row_with_typo_is_refused():
    table = "lot;y\nnorth;8x09.44\n7;956.12\nsouth;948.96\nnorth;876.7\n7;943.14\n8;1117.9\n"
    assert "line 2: '8x09.44' is not a number" in get_refusal(table, column=("y",))


def test_commas_in_log_timestamps_are_not_delimiters():
    rows = (f"2024-03-01 12:00:0{index},123 took {y}" for index, y in enumerate([1.5, 2.75, 3.25]))
    assert read_text(join_lines(rows), column=("4",)).groups.statistics.mean.high[0] == 2.5
