"""Random tables in random dialects, and random corruption. Longer: --hypothesis-profile long"""

import copy
import csv
import io
import json
import random
import statistics
from decimal import Decimal
from fractions import Fraction
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bayesnorm.reading.text import blocks
from tests.support import join_lines

TIMES = [1.5, 1.7, 1.4, 1.9]


RUN = {"name": "a", "run_name": "a", "run_type": "iteration", "time_unit": "ns", "iterations": 9}


DOCUMENTS = [
    {"results": [{"command": name, "times": TIMES, "exit_codes": [0] * 4} for name in "ab"]},
    {"context": {}, "benchmarks": [RUN | {"real_time": y, "cpu_time": y} for y in TIMES]},
    {
        "machine_info": {},
        "benchmarks": [{"name": "a", "fullname": "t::a", "stats": {"data": TIMES}}],
    },
    [{"g": "a", "y": y} for y in TIMES],
]


INVALID_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**400,
    "",
    "ms",
    "2.5",
    "\ud800",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]


GO = "goos: linux\npkg: p\n" + join_lines(
    f"BenchmarkA-8 \t 100\t {y} ns/op\t 4 B/op" for y in TIMES
)


REMARKS = ["", "ok", "a, b; c", 'said "no"', "two\nlines", "x|y\tz", "café"]


FRAGMENTS = st.sampled_from(
    [
        *'\n\n\n\n,,;\t| "#.-e<\0\x1f\\[{',
        "  ",
        "1",
        "25",
        "3.5",
        "1,234",
        "y",
        "a b",
        "NA",
        "1e400",
        "Total",
        "sep=",
        "----",
        "é",
        "−",
        "$",
        "%",
    ]
)


FLAGS = st.sampled_from(
    [
        [],
        [],
        ["--by", 1],
        ["--column", 2],
        ["--column", "y"],
        ["--header"],
        ["--no-header"],
        ["--log"],
        ["--decimal", ","],
        ["--delimiter", "space"],
        ["--skip-footer", 1],
        ["--na", 25],
    ]
)


@pytest.fixture
def set_chunk_size():
    return lambda size: mock.patch("bayesnorm.reading.formats.source.CHUNK_SIZE", size)


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCK_SIZE", 1)
    monkeypatch.setattr(blocks, "MAX_BLOCK_SIZE", 1)
    monkeypatch.setattr(blocks, "TAIL_LINE_COUNT", 10)


def corrupt_node(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if node[key] and isinstance(node[key], dict | list) and rng.random() < 0.85:
        corrupt_node(node[key], rng)
    elif rng.random() < 0.25:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(INVALID_VALUES))


def assert_result_or_refusal(outcome):
    assert outcome.status == 0 or (outcome.status == 1 and outcome.err.startswith("error: ")), (
        outcome.err
    )


def generate_table(rng):
    """The text of a table, and each group's values with their lines."""
    delimiter, mark = rng.choice(",;\t|"), rng.choice(".,")
    offset, decimal_count = rng.choice([0, 1000, 10**13]), rng.choice([1, 2, 4])
    names, ending = rng.sample(["g", "y", "remark"], 3), [""] * rng.randint(0, 1)
    text, groups = io.StringIO(), {}
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    text.write(rng.choice(["", "Results of the trial\n\n", "# made by a script, v2\n"]))
    writer.writerow(names + ending)
    count = rng.randint(12, 120)
    for row in range(count):
        label = ["north", "007", "b c"][row % 3]
        value = offset + Decimal(rng.randint(-9999, 9999) * 200 + row) / 10**decimal_count
        value = (
            None
            if 5 < row < count - 10 and rng.random() < 0.1
            else value.quantize(Decimal(10) ** -decimal_count)
        )
        groups.setdefault(label, []).append((value, text.getvalue().count("\n") + 1))
        cell = rng.choice(["", "NA"]) if value is None else str(value).replace(".", mark)
        cells = {"g": label, "y": cell, "remark": rng.choice(REMARKS)}
        writer.writerow([cells[name] for name in names] + ending)
        if row < count - 10:  # A few rows after a last gap may rightly be refused as remarks.
            text.write(rng.choice([""] * 20 + ["\n", "# 12.5\n", delimiter * 2 + "\n"]))
    text.write(rng.choice(["", "\nSource: the lab\n"]))
    return text.getvalue(), groups


@pytest.mark.parametrize("document", DOCUMENTS)
def test_uncorrupted_documents_are_valid(cli, document):
    assert "1.625" in cli("summary", "--format", "csv", stdin=json.dumps(document)).out


@given(seed=st.integers(0, 2**32))
def test_corrupt_json_gives_result_or_refusal(cli, seed):
    rng = random.Random(seed)
    document = json.loads(json.dumps(rng.choice(DOCUMENTS)))
    for _ in range(rng.randint(1, 2)):
        if document:
            corrupt_node(document, rng)
    assert_result_or_refusal(cli("summary", "-q", stdin=json.dumps(document)))


@given(seed=st.integers(0, 2**32))
def test_corrupt_go_text_gives_result_or_refusal(cli, seed):
    rng, text = random.Random(seed), GO
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(text))
        fragment = rng.choice(
            [*"\n\t -.e/x", "", "NaN", "1e999", "pkg: q\n", "--- FAIL: B\n", "Benchmark"]
        )
        text = text[:index] + fragment + text[index + rng.randint(0, 8) :]
    assert_result_or_refusal(cli("summary", "-q", stdin=text))


@given(seed=st.integers(0, 2**32), size=st.integers(1, 3000))
@example(seed=20938, size=1)  # a byte-order mark that spans chunks
def test_round_trip_is_independent_of_block_size(cli, set_chunk_size, seed, size):
    rng = random.Random(seed)
    text, groups = generate_table(rng)
    saved = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    saved = saved.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    with set_chunk_size(size):
        options = ("--by", "g", "--skip-footer", 0, "--same-unit")
        result = cli.run_json("summary", *options, stdin=saved)["groups"]
    assert [item["group"] for item in result] == list(groups)
    for item, rows in zip(result, groups.values(), strict=True):
        values = [Fraction(value) for value, _ in rows if value is not None]
        assert (item["data"]["n"], item["data"]["missing"]) == (
            len(values),
            len(rows) - len(values),
        )
        sd = float(statistics.stdev(values))
        assert item["data"]["sd"] == pytest.approx(sd, rel=1e-14)
        assert item["data"]["mean"] == pytest.approx(
            float(statistics.mean(values)), rel=1e-15, abs=1e-15 * sd
        )


@given(seed=st.integers(0, 2**32), size=st.integers(1, 3000))
def test_typo_is_refused_with_its_line(cli, set_chunk_size, seed, size):
    rng = random.Random(seed)
    text, groups = generate_table(rng)
    value, line = rng.choice(
        [row for rows in groups.values() for row in rows if row[0] is not None]
    )
    start = len("".join(text.splitlines(keepends=True)[: line - 1]))
    index = min(
        result for mark in ".," if (result := text.find(str(value).replace(".", mark), start)) >= 0
    )
    with set_chunk_size(size):
        message = cli.run_expecting_error(
            "summary", "--column", "y", stdin=text[: index + 1] + "x" + text[index + 1 :]
        )
    assert f"line {line}:" in message


@given(
    fragments=st.lists(FRAGMENTS, max_size=60),
    flags=FLAGS,
    command=st.sampled_from(["summary", "check", "compare"]),
)
def test_random_text_gives_result_or_refusal(cli, fragments, flags, command):
    outcome = cli(command, *flags, stdin="".join(fragments))
    assert outcome.status == 0 or (outcome.status == 1 and outcome.err.count("\n") == 1)


@given(seed=st.integers(0, 2**32), edits=st.lists(FRAGMENTS, min_size=1, max_size=4), flags=FLAGS)
def test_corrupt_table_gives_result_or_refusal(cli, set_chunk_size, seed, edits, flags):
    rng = random.Random(seed)
    text = generate_table(rng)[0][: rng.choice([80, 200, 5000])]
    for fragment in edits:
        index = rng.randrange(len(text) + 1)
        text = text[:index] + fragment + text[index + rng.randint(0, 3) :]
    with set_chunk_size(rng.randint(1, 500)):
        outcome = cli("summary", *flags, stdin=text)
    assert outcome.status == 0 or (outcome.status == 1 and outcome.err.count("\n") == 1)
