"""Pairing by order and by id."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import join_lines


def test_duplicate_and_misordered_ids_are_refused(cli):
    options = ("compare", "--by", "when", "--column", "y")
    duplicated = "id,when,y\na,pre,1\nb,pre,2\na,post,3\nb,post,5\na,post,4\n"
    assert "line 6: the id 'a' occurs twice" in cli.run_expecting_error(
        *options, "--pair-by", "id", stdin=duplicated
    )
    ids = np.arange(150_000)
    swapped = np.r_[ids[:60_000], 60_001, 60_000, ids[60_002:]]
    noise = np.random.default_rng(0).normal(size=len(ids)).round(2)
    content = "id,when,y\n" + join_lines(f"s{i},pre,{i}" for i in ids)
    content += join_lines(f"s{i},post,{i + noise[i]:.2f}" for i in swapped)
    assert "--pair-by id" in cli.run_expecting_error(*options, "--paired", stdin=content)
    [actual] = cli.run_json(*options, "--pair-by", "id", stdin=content)["comparisons"]
    assert actual["pairs"]["data"]["sd"] == pytest.approx(noise.std(ddof=1))


def test_row_number_does_not_override_misordered_ids(cli):
    Path("a").write_text("row,who,y\n1,Al,10.5\n2,Bo,12\n3,Cy,16\n")
    Path("b").write_text("row,who,y\n1,Cy,17\n2,Al,11\n3,Bo,12.5\n")
    assert "--pair-by who" in cli.run_expecting_error(
        "compare", "a", "b", "--column", "y", "--paired"
    )


@pytest.mark.parametrize("second", ["pupil,y\nBo,2\nAl,1\nCy,4\n", "bo,2\nal,1\ncy,4\n"])
def test_ids_match_under_any_heading_and_case(cli, second):
    Path("a").write_text("id,y\nAl,1.1\nBo,2.2\nCy,3.4\n")
    Path("b").write_text(second)
    assert "--pair-by" in cli.run_expecting_error("compare", "a", "b", "--paired")


def test_ids_under_different_headings_pair_by_column_number(cli):
    Path("a").write_text("Patient,y\nAl,10.5\nBo,12\nCy,16\n")
    Path("b").write_text("Subject,y\nCy,17\nAl,11\nBo,12.5\n")
    assert "--pair-by 1." in cli.run_expecting_error("compare", "a", "b", "--paired")
    [actual] = cli.run_json("compare", "a", "b", "--pair-by", 1)["comparisons"]
    assert actual["pairs"]["data"]["sd"] == pytest.approx(np.std([0.5, 0.5, 1], ddof=1))


def test_missing_id_is_refused(cli):
    Path("a").write_text("id,y\np1,10.1\np2,12.3\nNA,50\n")
    Path("b").write_text("id,y\np1,10.3\np2,12.4\nNA,5\n")
    assert "line 4: the id is missing" in cli.run_expecting_error(
        "compare", "a", "b", "--pair-by", "id"
    )
