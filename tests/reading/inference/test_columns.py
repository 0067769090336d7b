"""Column roles: values, spec limits and censoring flags."""

import pytest

from tests.reading.datasets import get_refusal, read_text


def test_spec_limits_are_constant_within_group():
    content = "f,top,y\na,2 mm,1500 um\na,,1600 um\nb,3 mm,2500 um\nb,3.0 mm,2600 um\n"
    assert list(read_text(content, by=("f",), usl="top").groups.usl) == [2000, 3000]
    assert "line 4" in get_refusal(content, usl="top")


def test_late_censoring_sign_is_used():
    assert (
        read_text(
            "flag,y\n" + ",1.5\n,2.5\n" * 100_000 + "<,1\n" + ",3\n" * 50_000
        ).groups.censored[0]
        == 1
    )


CMM = (
    "f,NOM,+TOL,-TOL,y\na,10.1,0.2,0.05,10.11\na,10.1,0.2,0.05,10.12\nb,120,0.1,0.3,120.02\n"
    "b,120,0.1,0.3,119.9\n"
)


@pytest.mark.parametrize(
    ("expression", "limits"),
    [
        ("NOM + +TOL", [10.3, 120.1]),
        ("NOM - -TOL", [10.05, 119.7]),
        ("NOM + 1", [11.1, 121]),
        ("200 - +TOL", [199.8, 199.9]),
    ],
)
def test_limit_expression_is_exact(expression, limits):
    assert list(read_text(CMM, by=("f",), column=("y",), usl=expression).groups.usl) == limits


def test_limit_expression_of_numbers_needs_no_table(cli):
    result = cli.run_json("summary", "--n", 9, "--mean", 10, "--sd", 0.1, "--usl", "10.1 + 0.2")
    assert result["spec"]["usl"] == 10.3


def test_column_name_with_operator_is_not_split():
    table = "a - b,t,y\n9,1,1.5\n9,1,2.5\n"
    assert read_text(table, column=("y",), usl="a - b").groups.usl[0] == 9
    assert read_text(table, column=("y",), usl="a - b + t").groups.usl[0] == 10
    assert "no column 'TOL'" in get_refusal(table, column=("y",), usl="t + TOL")


def test_relative_tolerance_is_not_added_as_absolute():
    assert "unit" in get_refusal(
        "NOM,TOL,y\n10,5%,10.1\n10,5%,10.3\n", column=("y",), usl="NOM + TOL"
    )


@pytest.mark.parametrize("heading", ["censored", "Detected", "is_censored", "detectFlag"])
def test_censoring_heading_is_used_or_refused(heading):
    table = f"y,site,{heading}\n0.5,a,1\n0.8,b,0\n1.4,c,0\n2.5,d,1\n"
    assert "left_censored" in get_refusal(table, skip_footer=0)
    assert list(read_text(table, right_censored=(f"{heading} = 1",)).observations.side) == [1, 1]
    assert read_text(table, left_censored=("none",)).groups.statistics.n[0] == 4


@pytest.mark.parametrize("blank_count", [0, 300, 300_000])
def test_qualifier_is_refused_at_any_position(blank_count):
    table = "q,site,y\n" + ",a,1.5\n,a,2.25\n" * (blank_count // 2) + "J,a,1.25\nU,b,0.5\n,a,3\n"
    assert f"line {blank_count + 3}: 'U'" in get_refusal(table, column=("y",))
    assert read_text(table, column=("y",), left_censored=("q = U",)).groups.censored[0] == 1


def test_condition_must_cover_every_flag_in_its_column():
    table = "y,q\n0.5,U\n0.4,ND\n1.4,\n2.5,J\n"
    assert "'ND'" in get_refusal(table, left_censored=("q = U",))
    assert read_text(table, left_censored=("q = U", "q = ND")).groups.censored[0] == 2
    assert read_text(table, left_censored=("q = U", "none")).groups.censored[0] == 1


def test_flag_of_another_column_is_ignored():
    table = "pb,pb_flag,cd,cd_flag\n1.5,,0.5,U\n2.5,J,0.75,\n3.25,,0.25,U\n"
    assert read_text(table, column=("pb",)).groups.statistics.n[0] == 3
    assert "'U'" in get_refusal(table, column=("cd",))


def test_censored_row_needs_its_limit():
    assert "line 3" in get_refusal("y,q\n1.5,\n,U\n2.5,\n", left_censored=("q = U",))


def test_numeric_condition_censors_values():
    data = read_text("y\n1.5\n30\n2.25\n30\n7\n", right_censored=("y >= 30",))
    assert (data.groups.censored[0], data.groups.statistics.n[0]) == (2, 3)


def test_detection_limits_and_counts_are_not_flags():
    table = "y,detection_limit,photons_detected\n1.5,1,17\n2.5,1,20\n4.25,1,17\n"
    assert read_text(table, column=("y",)).groups.statistics.n[0] == 3


@pytest.mark.parametrize("header", ["", "a,\n"])
def test_all_columns_includes_unnamed_column_that_starts_late(cli, header):
    table = header + "1.5,\n2.5,\n" * 150 + "1.25,4.5\n1.75,5.5\n"
    groups = cli.run_json("summary", "--all-columns", stdin=table)["groups"]
    assert [group["data"]["n"] for group in groups] == [302, 2]
