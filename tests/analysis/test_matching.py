"""Comparisons label by label, and pair by pair."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support import join_lines

NOISE = np.array([1, 1.01, 0.99, 1.005, 0.995, 1.002])
GATE = ("--by", "name", "--log", "--require", "ratio < 1.02")


def build_suite(path, **times):
    rows = (f"{name},{y}" for name, values in times.items() for y in values)
    Path(path).write_text("name,ms\n" + join_lines(rows))


@pytest.fixture
def mixed_suites(cli):
    build_suite("old", same=10 * NOISE, slow=NOISE, gone=NOISE, flat=[3, 3], lone=[4])
    build_suite("new", fresh=NOISE, slow=3 * NOISE, same=10 * NOISE, flat=NOISE, lone=NOISE)


def test_labels_are_matched_and_the_rest_is_undecided(cli, mixed_suites):
    result = cli.run_json("compare", "old", "new", *GATE, status=3)
    made = {item["within"]: item["comparisons"][0] for item in result["matched"]}
    assert list(made) == ["same", "slow"] and "baseline" not in result
    assert [item["ratio"]["median"] for item in made.values()] == pytest.approx([1, 3])
    assert [item["probabilities"][0]["verdict"] for item in made.values()] == ["met", "failed"]
    assert {item["within"]: item["why"] for item in result["not_compared"]} == {
        "flat": "'old' has 2 values, all identical",
        "lone": "'old' has only one value",
        "gone": "not in 'new'",
        "fresh": "not in 'old'",
    }
    assert {item["code"] for item in result["warnings"]} == {"unmatched", "group_too_small"}


def test_each_format_has_a_row_for_each_label(cli, mixed_suites):
    get_verdicts = {"same": "met", "slow": "failed"}
    get_verdicts |= dict.fromkeys(["flat", "lone", "gone", "fresh"], "undecided")
    rows = csv.DictReader(io.StringIO(cli("compare", "old", "new", *GATE, "--format", "csv").out))
    assert {row["within"]: row["verdict(ratio < 1.02)"] for row in rows} == get_verdicts
    text = cli("compare", "old", "new", *GATE).out.splitlines()
    assert {
        row[0]: row[-1] for row in map(str.split, text) if row and row[0] in get_verdicts
    } == get_verdicts
    assert text[2].startswith("6 comparisons: 1 met, 1 failed, 4 undecided (required: ratio <")
    assert (
        "6 comparisons: 1 higher, 0 lower, 5 undecided"
        in cli("compare", "old", "new", *GATE[:3]).out
    )


def test_a_label_on_one_side_fails_a_gate_unless_undecided_may_pass(cli):
    build_suite("old", a=NOISE, b=NOISE)
    build_suite("new", a=NOISE)
    completed = cli("compare", "old", "new", *GATE, "-q")
    assert completed.status == 3 and "'b' could not be compared" in completed.err
    assert cli("compare", "old", "new", *GATE, "--undecided", "pass").status == 0
    build_suite("new", c=NOISE, d=NOISE)
    assert "no label is on both sides" in cli.run_expecting_error(
        "compare", "old", "new", *GATE, "--undecided", "pass"
    )


@pytest.mark.parametrize("mode", ["--equal-variance", "--paired"])
def test_matched_sets_are_independent(cli, mode):
    sets = np.random.default_rng(0).normal(size=(2, 2, 5)) * np.array([1, 100])[:, None, None]
    rows = (
        f"{name},{build},{y}"
        for name, sides in zip("pq", sets, strict=True)
        for build, values in zip("ab", sides, strict=True)
        for y in values
    )
    options = ("--by", "build", "--within", "name", "--baseline", "b", mode)
    result = cli.run_json("compare", *options, stdin="name,build,y\n" + join_lines(rows))["matched"]
    test = stats.ttest_rel if mode == "--paired" else stats.ttest_ind
    for item, (a, b) in zip(result, sets, strict=True):
        assert item["baseline"]["group"] == "b"
        assert item["comparisons"][0]["difference"]["eti"] == pytest.approx(
            test(a, b).confidence_interval()
        )


def test_pairs_by_id_give_the_limits_of_agreement(cli):
    Path("a").write_text("id,y\ns1,10.1\ns2,12.3\ns3,16.2\ns4,11\ns5,7\n")
    Path("b").write_text("id,y\ns3,16.7\ns1,10.6\ns4,11.9\ns2,12.9\n")
    gaps = np.array([0.5, 0.6, 0.5, 0.9])
    result = cli.run_json("compare", "a", "b", "--pair-by", "id")
    expected = stats.t(3, gaps.mean(), gaps.std(ddof=1) * 1.25**0.5).interval(0.95)
    assert result["comparisons"][0]["pairs"]["y_new"]["eti"] == pytest.approx(expected)
    assert (
        "'s5'"
        in next(item for item in result["warnings"] if item["code"] == "unmatched")["message"]
    )


def test_overview_names_uncomputable_comparisons(cli):
    build_suite("old", same=NOISE, flat=[100] * 2)
    build_suite("new", same=NOISE, flat=[200] * 2)
    comment = cli("compare", "old", "new", *GATE, "--format", "markdown").out
    assert comment.split("\n\n")[1].startswith(
        "Not compared: 'flat' (sample mean 200, against 100). Of the rest"
    )


def test_a_mistyped_label_among_pairs_is_named(cli):
    table = "id,t,y\n1,pre,3\n1,post,4.5\n2,pre,5.5\n2,Post,6\n3,pre,4\n3,post,7\n"
    assert "'Post', which has 1 row" in cli.run_expecting_error(
        "compare", "--by", "t", "--pair-by", "id", stdin=table
    )
