"""Text as people save it gives the clean result, or a message that names the cause."""

import gzip
import io
import re

import pytest

from bayesnorm.reading.formats import source
from bayesnorm.reading.formats.dispatch import open_table
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.table import Projection
from tests.reading.datasets import read_text
from tests.reading.formats.support import read_summary
from tests.support import join_lines

CLEAN = {"n": 3, "mean": pytest.approx(7.75 / 3), "sd": pytest.approx(1.282900359861721)}


EQUIVALENT_TO_CLEAN = {
    "list": "1.5\n2.25\n4",
    "line ends": "\ufeffy\r\n1.5\r2.25\n\n  \n4\r\n\x1a",
    "typed row": "1.5, 2.25, 4\n",
    "typed row, spaces": "mass\n1.5 2.25 4\n",
    "typed row, decimal commas": "1,5; 2,25; 4",
    "typed list": "[1.5, 2.25, 4]",
    "lone decimal commas": "Masse\n1,5\n2,25\n4\n",
    "headerless decimal commas": "1,5\n2,25\n4\n",
    "semicolons": "Probe;Masse, g;\na;1,5;\nb;2,25;\nc;4;\n",
    "separator line": "sep=;\nname;y\na;1.5\nb;2.25\nc;4\n",
    "tabs": "name\ty\nNew York\t1.5\nb\t2.25\nc\t4\n",
    "markdown": "| name | y |\n|---|---|\n| a | 1.5 |\n| b | 2.25 |\n| c | 4 |\n",
    "psql": " name |  y\n------+------\n a    |  1.5\n b    | 2.25\n c    |    4\n(3 rows)\n",
    "aligned": "  name     y\n  a      1.5\n  b     2.25\n  c        4\n",
    "aligned names with spaces": "Site ID   Mass (g)\nNew York  1.5\nRome      2.25\nOslo      4\n",
    "named row": "weights: 1.5, 2.25, 4",
    "comment after a value": "1.5\n2.25 # odd\n4\n",
    "long comments": "# a comment of some length, 12\n" * 20_000 + "y\n1.5\n2.25\n4\n",
    "absent remarks": "name\ty\tComment\na\t1.5\nb\t2.25\nc\t4\n",
    "repeated header": "name,y\na,1.5\n\nname,y\nb,2.25\nc,4\n",
    "aligned decimal commas": "name y\na 1,5\nb 2,25\nc 4\n",
    "padded quotes": '"name", "y"\n"a, b", "1.5"\n"c", "2.25"\n"d", "4"\n',
    "quoted line breaks": 'note,y\n"a\n\nb",1.5\n"c ""x"", d",2.25\n5" pipe,4\n',
    "trailing delimiter on some rows": "name,y\na,1.5,\nb,2.25,\nc,4\n",
    "title": "Lab 3 results,\n,\nname,y\na,1.5\n,\nb,2.25\nc,4\n,\n,\n",
    "title over one column": "Lab results 2024\n\nmass\n1.5\n2.25\n4\n",
    "preamble": "Instrument,UV-1800\nGain:,2\nRate:,100\n\nname,y\na,1.5\nb,2.25\nc,4\n",
    "units row": "name,y\n,(g)\na,1.5\nb,2.25\nc,4\n",
    "comments": "# made 2024, by hand\ny\n1.5\n# 99\n2.25\n#7\n4\n# done\n",
    "labels with hashes": "run,y\n#1,1.5\n#2,2.25\n#3,4\n",
    "notes": 'name,y\na,1.5\nb,2.25\nc,4\n\n"Source: lab 3, 2024",\nchecked\n',
    "notes under one column": "y\n1.5\n2.25\n4\nMeasured on a cold day\n",
    "code fence": "```csv\nname,y\na,1.5\nb,2.25\nc,4\n```\n",
    "write.csv": '"","x"\n"1",1.5\n"2",2.25\n"3",4\n',
    "write.table": '"x"\n"1" 1.5\n"2" 2.25\n"3" 4\n',
    "pandas series": ",0\n0,1.5\n1,2.25\n2,4\n",
    "pandas index read twice": "Unnamed: 0,y\n0,1.5\n1,2.25\n2,4\n",
    "signs and exponents": "y\n+1.5\n225E\u221202\n0.4D+1\n",
    "a unit in every cell": "name,y\na,1.5 g\nb,2.25 g\nc,4 g\n",
    "a program's log": "time = 1.5\ntime = 2.25\ntime = 4\n",
    "a padded unit": "ST,+0001.50  g\nST,+0002.25  g\nST,+0004.00  g\n",
    "padded signs": "id,y\na,+ 1.5\nb,+   2.25\nc,+ 4\n",
    "levels of a designed experiment": "A B y\n- - 1.5\n+ - 2.25\n- + 4\n",
    "sizes that look like units": "y,size\n1.5,s\n2.25,m\n4,l\n",
    "dates": "day,y\n2024-01-01,1.5\n2024-01-02,2.25\n2024-01-03,4\n",
    "a name in the preamble": "Sample,Forest\nSpecies,Mass\nfox,1.5\nhare,2.25\nowl,4\n",
    "utf-16": "näme\ty\r\na\t1.5\r\nb\t2.25\r\nc\t4\r\n".encode("utf-16"),
    "windows-1252": "näme;y (°C)\né;1,5\nb;2,25\nc;4\n".encode("cp1252"),
    "gzip": gzip.compress(b"y\n1.5\n2.25\n4\n"),
}


REFUSED = {
    "empty": ("", "no data"),
    "header alone": ("name,y\n", "no data"),
    "a quote named as the delimiter": ('sep="\ny\n1\n2\n', "line 1: '\"' cannot separate"),
    "a letter named as the delimiter": ("sep=e\n1e3\n2e4\n", "line 1: 'e' cannot separate"),
    "one value": ("5\n", "at least two"),
    "constant": ("0.1\n0.10\n1e-1\n", "identical"),
    "typo": ("y\n1.5\n\n# c\n3.o\n4.5\n", "line 5"),
    "typo after a quoted line break": ('n,y\n"a\nb",1\nc,2\nd,x3\ne,5\n', "line 5"),
    "typo in the first value": ("l.5\n2.25\n4\n", "line 1"),
    "word as the first value": ("name,y\na,oops\nb,2.25\nc,4\n", "line 2"),
    "word as the last value": ("y\n1\n2\n4\noops\n", "line 5"),
    "infinite": ("y\n1\n1e999\n3\n", "line 3"),
    "censored word": ("ND\n1\n3\n", "censored"),
    "long row": ("name,y\na,1.5\nb,2,25\nc,4\n", "line 3"),
    "long first row": ("name,y\na,1,5\nb,2.25\nc,4\n", "line 2"),
    "every row long": ("name,y\na,1,5\nb,2,25\nc,4,0\n", "line 2"),
    "short row": ("name,y,note\na,1.5,x\n2.25,x\nc,4,x\n", "line 3"),
    "split into the trailing column": ("name,y,\na,1.5,\nb,2,25\nc,4,\n", "line 3"),
    "unclosed quote": ('name,y\na,1\n"b,2\nc,3\n"d",4\ne,5\n', "line 3"),
    "total": ("item,y\na,1.5\nb,2.25\nc,4\nTotal,7.75\n", "--skip-footer 1"),
    "mean and sd": ("item,y\na,1.5\nb,2.25\nc,4\n\nMean,2.58\nSD,1.28\n", "--skip-footer 2"),
    "bare total": ("y\n1.5\n2.25\n4\n7.75\n", "line 5"),
    "quote that never closes": ('name,y\na,1\nb,2\n"c d e f,3\ng,4\n', "line 4"),
    "statistics after a gap": ("name,y\nAl,1\nBo,2\nCy,5\n\nn,3\nMax,5\n", "--skip-footer 2"),
    "remark after a gap": ("id,y\nS1,1\nS2,2\nS3,5\n\nTemperature,21.5\n", "line 6"),
    "subtotal": ("g,y\na,1\na,2\na Total,3\nb,5\nb,6\n", "line 4"),
    "bare mean after a gap": ("y\n1\n2\n4\n\n2.33\n1.53\n", "line 6"),
    "row that slid left": ("id,x,y\na,,7\n2.5,,\nc,,9\nd,,6\n", "line 3"),
    "last row with a remark": ("name y\na 1\nb 2\nc 4 provisional\n", "line 4"),
    "spaces in thousands, or row numbers": ("x\n1 234\n2 345\n3 456\n", "--delimiter none"),
    "header a cell short": ("x\n12 500\n31 200\n18 750\n", "--delimiter none"),
    "signs apart": ("x\n- 1.5\n+ 2.5\n", "line 2"),
    "a balance's signs": ("+   0.015 g\n-   0.012 g\n+   0.008 g\n", "--delimiter none"),
    "signs after a code": ("N  +  12.345 g\nN  -   0.012 g\nN  +  12.348 g\n", "sign apart"),
    "signs under a title": ("Net weight\n+ 0.015\n- 0.012\n+ 0.008\n", "sign apart"),
    "bullets": ("- 1.5 g\n- 2.5 g\n- 4 g\n", "--delimiter space"),
    "row numbers beside laps": ("lap,time\n1,1:23.4\n2,1:25.1\n3,1:22.9\n", "'lap', 'time'"),
    "ids beside marks": ("id,mark\n101,17/20\n105,12/20\n109,15/20\n", "'id', 'mark'"),
    "limits at the top": (
        "Part,y\nNominal,25\n" + join_lines(f"P{i},25.0{i}" for i in range(9)),
        "line 2",
    ),
    "limits at the end": ("Part,y\nP1,25.04\nP2,25.01\nP3,24.98\nUSL,25.05\nLSL,24.95\n", "line 5"),
    "full marks": ("Student,y\nPoints Possible,100\nAl,78\nBo,85\nCy,91\n", "line 2"),
    "rounded average": ("Name,y\nAl,78\nBo,85\nCy,70\nDi,66\nClass average,74.8\n", "line 6"),
    "absent in the first row": ("Pupil,Score\nAl,absent\nBo,85\nCy,70\nDi,66\n", "line 2"),
    "a word in the first row": ("Name,Score\nAl,away\nBo,85\nCy,70\nDi,66\n", "line 2"),
    "mixed units in their own column": ("name,y,unit\na,980,mg\nb,1.02,g\nc,990,mg\n", "line 3"),
    "mixed units": ("1.5 kg\n2500 mL\n4 kg\n", "line 2"),
    "a number as a name": ("sample,450\na,1.5\nb,2.25\n", "--header"),
    "label or comment": ("colour,y\n#ff0000,1.5\nred,2\nblue,4\n", "line 2"),
    "values that start late": (
        "id,y\n" + join_lines(f"{index}," for index in range(100, 400)) + "400,1\n",
        "--column",
    ),
    "second table": ("name,y\na,1\nb,2\n\nitem,z\nc,3\nd,4\n", "line 5"),
    "several columns": ("height,weight\n1,2\n3,5\n", "'height', 'weight'"),
    "thousands or decimals": ('y\n"1,234"\n"2,345"\n', "--decimal"),
    "mixed marks": ("y\n1.5\n2.5\n3,5\n", "different decimal marks"),
    "years as names": ("site,2024\na,1.5\nb,2.25\n", "--header"),
    "binary": (bytes(range(1, 120)) * 20, "not text"),
    "other JSON": ('{"a": 1}', "hyperfine"),
    "cut gzip": (gzip.compress(b"1\n2\n" * 999)[:-9], "gzip"),
}


@pytest.mark.parametrize("content", EQUIVALENT_TO_CLEAN.values(), ids=EQUIVALENT_TO_CLEAN)
def test_variant_matches_clean_file(cli, content):
    data = cli.run_json("summary", stdin=content)["data"]
    assert {key: data[key] for key in (*CLEAN, "missing")} == CLEAN | {"missing": 0}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_cause(cli, content, cause):
    assert cause in cli.run_expecting_error("summary", stdin=content)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("item,y\na,1.5\nb,2.25\nc,4\nTotal,7.75\n\n", ["--skip-footer", 1]),
        ("item,y\na,1.5\nb,2.25\nTotal,4\n", ["--skip-footer", 0]),
        ("9\n9\n1.5\n2.25\n4\n", ["--skip", 2]),
        ("site,2024\na,1.5\nb,2.25\nc,4\n", ["--header"]),
        ("site,2024\na,1.5\nb,2.25\nc,4\n", ["--column", 2024]),
        ("1,500\n2,250\n4,000\n", ["--decimal", ","]),
        ('sep="\na,1.5\nb,2.25\nc,4\n', ["--delimiter", ","]),
        ("a:1.5\nb:2.25\nc:4\n", ["--delimiter", ":"]),
        ("y\n1.5\n-999.0\n2.25\nlost\n4\n", ["--na", -999, "--na", "LOST"]),
        ("id, Weight \n1,1.5\n2,2.25\n3,4\n", ["--column", "weight"]),
        ("2,x\n1.5,7\n2.25,8\n4,9\n", ["--header", "--column", 2]),
        ("# year  mean\n  1990   1.5\n  1991  2.25\n  1992     4\n", ["--column", "mean"]),
        ("ę,x\n1.5,1\n2.25,1\n4,1\n".encode("cp1250"), ["--encoding", "cp1250", "--column", "ę"]),
    ],
)
def test_option_resolves_ambiguity(cli, content, flags):
    data = cli.run_json("summary", *flags, stdin=content)["data"]
    assert {key: data[key] for key in CLEAN} == CLEAN


def test_counts_missing_values_but_not_empty_rows(cli):
    result = cli.run_json(
        "summary", stdin="g,y\na,\nb,NA\n,\nc,1\nd, nan \ne,***\nf,4\ng,#N/A\nh,\n"
    )
    assert (result["data"]["n"], result["data"]["missing"]) == (2, 6)
    assert [warning["code"] for warning in result["warnings"]] == ["missing_values"]
    assert cli.run_json("summary", stdin='y\n""\n1\n\n#N/A\n2\n""\n')["data"]["missing"] == 3


def test_refuses_undecodable_labels(cli):
    content = b"g,y\n" + b"a,1\na,2\n" * 10_000 + b"\xe9,1\n\xe8,2\n"
    assert "line 20002" in cli.run_expecting_error("summary", "--by", "g", stdin=content)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (b"1" * 9_000_000, "8 MB"),
        (gzip.compress(b"1" * 30_000_000, 1), "8 MB"),
        (b"a," * 60_000 + b"\n1\n2\n", "50,000"),
        (b"# remark\n" * 31_000 + b"1\n2\n", "30,000"),
    ],
    ids=["endless line", "compressed endless line", "columns", "preamble"],
)
def test_refuses_input_over_limit(cli, content, limit):
    assert limit in cli.run_expecting_error("summary", stdin=content)


def test_reads_named_column_after_sample(cli):
    table = "g,y\n" + "a,NA\n" * 31_000 + "a,1\na,2\n"
    assert "--column" in cli.run_expecting_error("summary", stdin=table)
    assert cli.run_json("summary", "--column", "y", stdin=table)["data"]["mean"] == 1.5


def test_keeps_padded_signs(cli):
    content = "+   0.015 g\n-   0.012 g\n+   0.009 g\n"
    data = cli.run_json("summary", "--delimiter", "none", stdin=content)["data"]
    assert data["mean"] == pytest.approx(0.004)


def test_end_of_sample_is_not_treated_as_footer(cli):
    """A typo stops a long read before the table's end is known, so the typo is what is named."""
    rows = [f"P{index},{index % 7}.5" for index in range(100_000)]
    rows[192:194] = ["", "spare part from stock,2.5"]
    rows[300] = "P300,2.x5"
    assert "line 302:" in cli.run_expecting_error("summary", stdin="part,y\n" + join_lines(rows))


def test_does_not_seek_in_pipe():
    class Pipe(io.BytesIO):
        def seek(self, *_):
            return 0

    assert source.Source.from_stream(Pipe(b"1\n" * 50_000)).stream.read() == b"1\n" * 50_000


@pytest.mark.parametrize("name", ["0", "450", "2024"])
def test_refuses_distant_integer_in_first_row(cli, name):
    content = join_lines([name, 71.5, 80.25, 65, 77])
    assert "--header or --no-header" in cli.run_expecting_error("summary", stdin=content)
    assert read_summary(cli, "--header", stdin=content)["n"] == 4
    assert read_summary(cli, "--no-header", stdin=content)["n"] == 5


def test_number_beyond_table_width_is_column_name(cli):
    content = "sample,450,500\na,1.5,2\nb,2.25,3\nc,4,5\n"
    assert read_summary(cli, "--column", 450, stdin=content)["mean"] == CLEAN["mean"]


@pytest.mark.parametrize(
    ("content", "row_count"),
    [
        ("name,y\na,1.5\nb,2.25\nc,4\nSource: Smith, 2020\n", 3),
        ("name,y\na,1.5\nb,2.25\nc,4\n\n" + join_lines(f"ab{index}Cd" for index in range(150)), 3),
        ("name,y\na,1.5\nb,2.25\nc,4\nEnd\n", 3),
        ("k,w\nx,9\nz,8\n\nname,y\na,1.5\nb,2.25\nc,4\n", 3),
        ("Run 7\n1.5\n2.25\n4\n", 3),
        ("a,5 ft 4\nb,6 ft 1\nc,5 ft 9\n", 3),
        ("Sao Paulo 12\nLima 11\nQuito 15\n", 2),
    ],
)
def test_advised_option_resolves_refusal(cli, content, row_count):
    outcome = cli("summary", stdin=content)
    advice = re.search(r"--(skip|skip-footer|delimiter) (\d+|space)", outcome.err)
    options = advice[0].split() if outcome.status else []
    assert read_summary(cli, *options, stdin=content)["n"] == row_count


def test_citation_below_numeric_ids_is_note(cli):
    content = "id,y\n1,1.5\n2,2.25\n3,4\n\nSource: lab 3, 2024\n"
    assert read_summary(cli, "--column", "y", stdin=content)["mean"] == CLEAN["mean"]


def test_task_is_repeatable_and_gives_text_of_parsed_columns(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Title\n\nname;y\na;1,50\nb;2\n")
    with open_table(str(path), ReadOptions()) as reader:
        [task] = reader.iter_tasks([1], [])
    assert [column.name for column in reader.schema.columns] == ["name", "y"]
    batch = task.read_batch(Projection(numeric={1: ","}))
    assert (batch.cells[1].to_pylist(), batch.lines.tolist()) == ([1.5, 2], [4, 5])
    assert batch.parsed == {1}
    assert task.read_batch(Projection(text=[1])).cells[1].to_pylist() == ["1,50", "2"]


@pytest.mark.parametrize("special_row", [",", "-,-", "x,y"])
def test_special_rows_are_found_among_missing_values(special_row):
    rows = [f"{index}," if index % 10 == 0 else f"{index},{index}.5" for index in range(60_000)]
    rows.insert(40_000, special_row)
    groups = read_text("x,y\n" + "\n".join(rows), column=("y",)).groups
    assert groups.statistics.n[0] == 54_000
    assert groups.missing[0] == 6000 + (special_row == "-,-")
