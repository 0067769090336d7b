"""Censoring flags in any spelling, their conditions, and detection limits."""

import pytest

import bayesnorm
from tests.reading.datasets import get_refusal, parse_advice, read_text
from tests.support import join_lines

VALUES = [1.2, 0.5, 0.8, 2.1, 0.5, 1.5, 0.9]
ANALYTES = (
    "pb,pb_flag,cd,cd_flag\n0.5,U,9.1,\n0.5,U,9.4,\n0.9,,3.9,\n0.5,U,8.3,\n2.1,,4.0,\n1.7,,3.6,\n"
    "1.4,,1.0,U\n"
)


def format_flagged_table(flag, other, sign=1):
    return join_lines(["y,k", *(f"{sign * y},{flag if y == 0.5 else other}" for y in VALUES)])


@pytest.mark.parametrize(
    ("flag", "other"), [("TRUE", "FALSE"), ("0", "1"), ("不検出", ""), ("", "nachgewiesen")]
)
@pytest.mark.parametrize(("sign", "option"), [(1, "--left-censored"), (-1, "--right-censored")])
def test_unknown_flag_is_refused_and_its_hint_censors(cli, flag, other, sign, option):
    table = format_flagged_table(flag, other, sign)
    arguments = ("summary", "--column", "y")
    advice, override = parse_advice(cli.run_expecting_error(*arguments, stdin=table))
    assert advice == [option, f"k = {flag}"]
    assert cli.run_json(*arguments, *advice, stdin=table)["data"]["censored"] == 2
    assert cli.run_json(*arguments, *override, stdin=table)["data"]["censored"] == 0


def test_unknown_flag_in_memory_is_refused():
    table = {"y": VALUES, "k": [y == 0.5 for y in VALUES]}
    with pytest.raises(ValueError, match="left_censored='k = true'"):
        bayesnorm.fit(table, column="y")


@pytest.mark.parametrize(
    "rows",
    [
        "0,0 0,0 3.5,1 2.25,1 7,1",  # 0 beside a numeric label
        "1,a 2.5,b 3.5,b 2.25,b 7,b",  # one row at the extreme
        "1,a 1,b 3.5,b 2.25,b 7,b",  # both labels at the extreme
        "1,a 1,a 3.5,a 2.25,a 4,a 7,b",  # under half of the label's rows
        "1,a 1,a 3.5,b 2.25,b 7,c",  # three labels
    ],
)
def test_labels_unlike_flags_are_ignored(rows):
    assert get_refusal(join_lines(["y,k", *rows.split()]), column=("y",)) is None


@pytest.mark.parametrize(
    "table",
    [
        format_flagged_table("ja", "nein"),
        "y,k,censored\n0.5,,yes\n0.4,,yes\n1.2,,no\n0.9,,no\n",
        "y,k,flag\n0.5,,U\n1.2,,\n0.9,,\n",
    ],
)
def test_condition_that_matches_nothing_leaves_flags_refused(table):
    assert "as censored" in get_refusal(table, column=("y",), left_censored=("k = 1",))


def test_conditions_apply_to_value_columns_in_order():
    options = {"column": ("pb", "cd")}
    conditions = ("pb_flag = U", "cd_flag = U")
    assert list(read_text(ANALYTES, left_censored=conditions, **options).groups.censored) == [3, 1]
    data = read_text(ANALYTES, left_censored=("none", conditions[1]), **options)
    assert list(data.groups.censored) == [0, 1]
    assert "each column" in get_refusal(ANALYTES, left_censored=conditions[:1], **options)
    assert "'pb_flag = U'" in get_refusal(ANALYTES, left_censored=conditions[::-1], **options)


def test_flags_between_two_analytes_are_not_advised():
    table = ANALYTES.replace("pb_flag", "q1").replace("cd_flag", "q2")
    assert "'COLUMN = U'" in get_refusal(table, column=("cd",))
    assert read_text(table, column=("cd",), left_censored=("q2 = U",)).groups.censored[0] == 1


def test_flags_beyond_another_numeric_column_are_refused():
    table = "result,MDL,qualifier\n0.5,0.5,U\n1.2,0.5,\n0.9,0.4,\n"
    assert "'qualifier = U'" in get_refusal(table, column=("result",))


@pytest.mark.parametrize("first_row", ["ND,ND", "inf,inf", "<LOD,<LOD", "n.d.,BDL"])
def test_first_row_of_non_detects_is_data(first_row):
    table = f"pb,cd\n{first_row}\n1.1,2.1\n1.3,2.4\n1.2,2.2\n"
    assert "line 2" in get_refusal(table, column=("pb",))


def test_dated_first_row_is_data():
    table = "day,pb,cd\n2024-03-01,u.NG,u.NG\n2024-03-02,1.1,2.1\n2024-03-03,1.3,2.4\n"
    assert "line 2" in get_refusal(table, column=("pb",))


@pytest.mark.parametrize("remark", ["<LOD", "< NWG", "ND", "(not detected)", ">max"])
def test_flag_as_remark_is_refused_without_advice_to_drop_it(remark):
    message = get_refusal(f"id,x\na,1.5\nc,1.7\nd,2.0\nb,0.5,{remark}\n")
    assert "line 5" in message
    assert "as censored" in message


@pytest.mark.parametrize(
    ("limit", "limits"),
    [("MDL (ug/L)", ["0.5", "0.4", "0.3"]), ("0.2", ["0.2"] * 3), ("200 ug/L", ["0.2"] * 3)],
)
def test_detection_limit_replaces_value(cli, limit, limits):
    table = (
        "status,y (mg/L),MDL (ug/L)\n,1.2,500\nabsent,,500\n,0.8,500\n,ND,400\n,2.1,\n"
        "absent,0,300\n,,500\n,<0.7,500\n"
    )
    clean = join_lines(["y", 1.2, 0.8, 2.1, "<0.7", *(f"<{limit}" for limit in limits)])
    options = ("--column", 2, "--detection-limit", limit, "--left-censored", "status = absent")
    actual = cli.run_json("summary", *options, stdin=table)
    assert (actual["data"]["censored"], actual["data"]["missing"]) == (4, 1)
    assert actual["mu"]["median"] == pytest.approx(
        cli.run_json("summary", stdin=clean)["mu"]["median"], rel=1e-9
    )


def test_detection_limit_with_another_unit_column_is_refused():
    table = "y,unit,MDL,MDL unit\n1.2,mg/L,500,ug/L\nND,mg/L,500,ug/L\n0.8,mg/L,400,ug/L\n"
    assert "one unit" in get_refusal(table, detection_limit="MDL")
    assert get_refusal(table.replace("ug/L", "mg/L"), detection_limit="MDL") is None


def test_detection_limit_applies_in_memory():
    table = {"y": [1.2, "ND", 0.8, 2.1, "not detected"], "MDL": [0.5, 0.4, 0.5, 0.5, 0.3]}
    expected = bayesnorm.fit({"y": ["1.2", "<0.4", "0.8", "2.1", "<0.3"]}).to_dict()["mu"]
    assert bayesnorm.fit(table, detection_limit="MDL").to_dict()["mu"] == expected


@pytest.mark.parametrize("row", ["ND,", "TNTC,0.5", "inf,0.5", "oops,0.5", "0,"])
def test_detection_limit_hides_no_other_defect(row):
    table = f"y,MDL\n1.2,0.5\n{row}\n0.8,0.5\n2.1,0.5\n"
    assert "line 3" in get_refusal(table, detection_limit="MDL", left_censored=("y < 0.1",))
