"""Units convert or are refused."""

import subprocess
import sys
from pathlib import Path

import pytest

import bayesnorm
from tests.reading.datasets import get_refusal, read_text


def test_capital_in_brackets_is_group_name_or_temperature_scale(cli):
    table = "Score ({}),Score ({})\n78,82\n85,88\n69,85\n".format
    assert cli("compare", "--all-columns", stdin=table(*"AB")).err == ""
    assert "'°F'" in cli.run_expecting_error("compare", "--all-columns", stdin=table(*"CF"))
    assert read_text("Force (N),Load (N)\n1,2\n2.5,3\n", column=("1",)).groups.unit[0] == "N"


def test_prior_with_other_heading_unit_is_refused(cli):
    Path("a.json").write_text(cli("summary", "--format", "json", stdin="len (cm)\n2.5\n2.6\n").out)
    arguments = ("summary", "--prior-from", "a.json")
    assert "'mm'" in cli.run_expecting_error(*arguments, stdin="len_mm\n25.1\n24.7\n")
    assert cli(*arguments, stdin="len_cm\n2.51\n2.47\n").status == 0


@pytest.mark.parametrize("heading", ["unit", "in"])
def test_unit_like_labels_do_not_hide_unit_column(heading):
    rows = "2.5,mg/L,A\n2.52,mg/L,A\n2300,ug/L,B\n2320,ug/L,B\n"
    assert "line 4: this value is in 'ug/L'" in get_refusal(f"conc,{heading},lab\n{rows}")


def test_bare_limits_are_refused_beside_mixed_units():
    table = (
        "f,y,usl\nbore,10.01 mm,10.05{0}\nbore,10.02 mm,10.05{0}\nra,0.8 um,1{1}\nra,1.2 um,1{1}\n"
    )
    options = {"column": ("y",), "by": ("f",), "usl": "usl"}
    assert "line 4: '0.8 um' is not in mm" in get_refusal(table.format("", ""), **options)
    assert list(read_text(table.format(" mm", " um"), **options).groups.usl) == [10.05, 0.001]


def write_files(first, second):
    Path("a").write_text(first)
    Path("b").write_text(second)


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("980 ms\n1020 ms\n", "1.1 s\n1.3 s\n", 200),
        ("t (ms)\n980\n1020\n", "t [s]\n1.1\n1.3\n", 200),
        ("Time (Msec)\n980\n1020\n", "Time (Seconds)\n1.1\n1.3\n", 200),
        ("t (microseconds)\n980\n1020\n", "t (milliseconds)\n1.1\n1.3\n", 200),
        ("x (mm)\n49\n51\n", "x (inches)\n1.9\n2.1\n", 0.8),
        ("x\n(yards)\n1\n3\n", "x\n(feet)\n3\n15\n", 1),
        ("x (yards)\n1\n3\n", "x (feet)\n3\n15\n", 1),
        ("c (ug L-1)\n980\n1020\n", "c (mg·L⁻¹)\n1.1\n1.3\n", 200),
        ("M (N·m)\n980\n1020\n", "M (kN m)\n1.1\n1.3\n", 200),
        ("y (point A)\n980\n1020\n", "y (point B)\n1100\n1300\n", 200),
        ("t\uff08ms\uff09\n980\n1020\n", "t\uff08s\uff09\n1.1\n1.3\n", 200),
        ("time_before\n980\n1020\n", "time_after\n1100\n1300\n", 200),
        ("w (kg)\n45\n47\n", "w (lb)\n90\n110\n", 45.359237 - 46),
        ("T (°F)\n70\n72\n", "T (degF)\n72\n76\n", 3),
        ('[{"t (ms)": 980}, {"t (ms)": 1020}]', '[{"t (s)": 1.1}, {"t (s)": 1.3}]', 200),
        ("t\nms\n980\n1020\n", "0m1.1s\n0m1.3s\n", 200),
        ("t_ms\n980\n1020\n", "time (ms)\n1100\n1300\n", 200),
        ("at 30 min\n980\n1020\n", "at 2 h\n1100\n1300\n", 200),
        ("method_A\n980\n1020\n", "method_B\n1100\n1300\n", 200),
        ("size_s\n980\n1020\n", "size_m\n1100\n1300\n", 200),
        ("y (before)\n980\n1020\n", "y (after)\n1100\n1300\n", 200),
    ],
)
def test_files_are_compared_in_unit_of_first(cli, first, second, difference):
    write_files(first, second)
    for flags in ((), ("--paired",)):
        [comparison] = cli.run_json("compare", "a", "b", *flags)["comparisons"]
        assert comparison["difference"]["median"] == pytest.approx(difference)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("t_ms", "t_s"),
        ("time (ms)", "Seconds"),
        ("timeMs", "timeSec"),
        ("min_ms", "min_s"),
        ("conc_ug_L", "conc_mg_L"),
        ("w_kg", "w_lb"),
        ("LENGTH (MM)", "LENGTH (CM)"),
        ("t\n(Millisekunden)", "t\n(Sekunden)"),
        ("t (ms) mean", "t (s) mean"),
        ("c (mg/kg dry)", "c (ug/kg dry)"),
        ("len_inches", "len_mm"),
        ("ns_per_op", "ms_per_op"),
        ("d_km", "d_miles"),
        ("temp_C", "temp_F"),
        ("Length/mm", "Length (cm) after"),
        ("t (ms)", "t (g)"),
        ("T (°C)", "T (degF)"),
        ("T (K)", "T (°C)"),
        ("size (B)", "size (%)"),
    ],
)
def test_unconverted_units_are_refused_at_any_magnitude(cli, first, second):
    for values in ("1.1\n1.3\n", "1100\n1300\n"):
        write_files(f"{first}\n980\n1020\n", f"{second}\n{values}")
        assert "unit" in cli.run_expecting_error("compare", "a", "b")
        assert "unit" in cli.run_expecting_error("compare", "b", "a")


UNKNOWN_UNIT_HEADINGS = [
    ("Zeit (Millisekunden)", "Zeit (Sekunden)"),
    ("t (ms)", "t (Sekunden)"),
    ("t (ms)", "t"),
    ("req_per_s", "kreq_per_s"),
    ("kops (mean)", "ops (mean)"),
    ("old", "new"),
]


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("route", ["data", "fits", "prior"])
@pytest.mark.parametrize(("first", "second"), UNKNOWN_UNIT_HEADINGS)
def test_different_headings_need_similar_magnitudes(first, second, route, log):
    def combine(heading, factor, **options):
        Path("a").write_text(f"{first}\n98\n102\n100\n")
        Path("b").write_text(f"{heading}\n{97 * factor}\n{103 * factor}\n")
        if route == "data":
            return bayesnorm.compare("a", "b", log=log, **options)
        earlier = bayesnorm.fit("a", log=log)
        if route == "fits":
            return bayesnorm.compare(earlier, bayesnorm.fit("b", log=log), **options)
        return bayesnorm.fit("b", prior_from=earlier, log=log, **options)

    for factor in (0.47, 2.1):
        with pytest.raises(bayesnorm.Refusal, match="same_unit=True"):
            combine(second, factor)
    assert combine(second, 1.9) and combine(second, 3, same_unit=True) and combine(first, 3)


def test_columns_of_one_table_are_refused_only_for_units():
    def compare_columns(first, second):
        data = {first: [12, 13, 11.5], second: [1.1, 1, 1.2]}
        return bayesnorm.compare(data, all_columns=True, paired=False)

    for headings in [("old", "new"), ("before", "after (v2)"), ("a (Sek)", "b (Sek)"), "AB"]:
        assert compare_columns(*headings).difference.median < -10
    for headings in [("inches", "feet"), ("ns_per_op", "ms_per_op"), ("l (Zoll)", "l (Fuß)")]:
        with pytest.raises(bayesnorm.Refusal, match="different units"):
            compare_columns(*headings)


def test_fits_and_priors_in_rare_units_are_not_mixed():
    inches = bayesnorm.fit({"x (inches)": [11, 12, 14]})
    feet = {"x (feet)": [10, 13, 14]}
    comparison = bayesnorm.compare(inches, bayesnorm.fit(feet), same_unit=True)
    assert comparison.difference.median == pytest.approx(11 * 37 / 3)
    with pytest.raises(bayesnorm.Refusal, match="are in different units"):
        bayesnorm.fit(feet, prior_from=inches)


def test_fit_with_heading_compares_with_fit_without_one():
    comparison = bayesnorm.compare(bayesnorm.fit({"t_ms": [1, 2, 3]}), bayesnorm.fit([2, 3, 4]))
    assert comparison.difference.median == pytest.approx(1)


def test_limit_with_other_unit_suffix_is_refused():
    table = "{},{}\n1010,0.9\n1020,0.9\n990,0.9\n".format
    assert "brackets" in get_refusal(table("y_um", "low_mm"), column=("1",), lsl="low_mm")
    assert (
        read_text(table("y (um)", "low (mm)"), column=("1",), lsl="low (mm)").groups.lsl[0] == 900
    )
    assert read_text(table("y_um", "y_min"), column=("1",), lsl="y_min").groups.lsl[0] == 0.9


def test_bound_converts_with_pint(cli):
    result = cli.run_json("summary", "--usl", "2 in", stdin="x (mm)\n49.9\n50.1\n50.4\n")
    assert result["spec"]["usl"] == 50.8


def test_bound_converts_to_unit_that_only_pint_knows(cli):
    table = "x (inches)\n1.9\n2.1\n"
    result = cli.run_json("summary", "--usl", "76.2 mm", "--prob", "mu < 50.8 mm", stdin=table)
    assert result["spec"]["usl"] == 3
    assert result["probabilities"][0]["probability"] == pytest.approx(0.5)


@pytest.mark.parametrize("heading", ["T (°F)", "T (degF)"])
def test_limit_converts_between_temperature_scales(cli, heading):
    table = f"{heading}\n70\n71\n73\n"
    spec = cli.run_json("summary", "--lsl", "0 °C", "--usl", "25 °C", stdin=table)["spec"]
    assert (spec["lsl"], spec["usl"]) == (32, 77)
    assert "cannot be converted" in cli.run_expecting_error(
        "summary", "--prob", "sigma < 2 °C", stdin=table
    )


def test_unit_column_that_starts_late_is_checked():
    table = "y,unit\n" + "1.5,\n2.5,\n" * 150 + "3,{}\n4,{}\n"
    assert "this value is in 's'" in get_refusal(table.format("ms", "s"), column=("y",))
    assert get_refusal(table.format("ICU", "Ward 2"), column=("y",)) is None


@pytest.mark.parametrize(
    "table",
    [
        "y,Unit\n18.2,deg C\n63.5,deg F\n",
        "Einheit,y\nZoll,12.5\nFuß,1.1\n",
        "y,ResultUnit\n18.2,Minuten\n63.5,Sekunden\n",
        "year,unit,y\n2020,kg,1.5\n2020,g,1400.5\n",
        "12 inches\n1 foot\n2 yards\n",
        "12 Zoll\n1 Fuß\n14 Zoll\n",
    ],
)
def test_varying_units_are_refused_known_or_not(table):
    column = ("y",) if "," in table else ()
    assert "this value is in" in get_refusal(table, column=column)


def test_labels_are_not_units():
    wards = "y,Unit\n1.5,ICU\n2.5,ER\n3.5,ICU\n4,ER\n"
    assert get_refusal(wards, same_unit=True) is None
    assert get_refusal(wards, batch="Unit") is None
    assert list(read_text(wards, by=("Unit",), is_comparison=True).groups.unit) == [None, None]
    assert get_refusal("y,Unit\n1.5,U1\n2.5,U2\n") is None
    assert get_refusal("1.5 Ann\n2.5 Bob\n3.5 Cy\n") is None


@pytest.mark.parametrize(
    ("header", "row", "unit"),
    [
        ("depth,depth unit,y", "3,ft,{}", None),
        ("depth,unit,y", "3.5,ft,{}", None),
        ("depth,unit,y,units", "3,ft,{},deg C", "deg C"),
        ("y,depth,depth_unit,y_unit", "{},3,ft,mg", "mg"),
    ],
)
def test_unit_column_belongs_to_one_column(header, row, unit):
    table = "\n".join([header, row.format(1.5), row.format(2.5)])
    assert read_text(table, column=("y",)).groups.unit[0] == unit


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("y,unit,usl,usl unit", "mm,1050,um"),
        ("y,unit,usl (um)", "mm,1050"),
        ("y (mm),usl,unit", "1050,um"),
        ("y (inches),usl,unit", "26.67,mm"),
        ("y (inches),usl (mm)", "26.67"),
        ("y,usl,unit", "1.05,mm"),
    ],
)
def test_limit_column_converts_from_its_own_unit(header, row):
    name = next(name for name in header.split(",") if name.startswith("usl"))
    table = f"{header}\n1.01,{row}\n0.98,{row}\n"
    assert read_text(table, column=("1",), usl=name).groups.usl[0] == pytest.approx(1.05)


def test_limit_of_uncertain_unit_is_refused():
    table = "y,unit,lsl,usl,limit unit\n1.01,mm,950,1050,um\n0.98,mm,950,1050,um\n"
    assert "'lsl' has no unit" in get_refusal(table, column=("y",), lsl="lsl", usl="usl")
    table = "y (mm),usl (Mikrometer)\n1.01,1050\n0.98,1050\n"
    assert "different units" in get_refusal(table, column=("1",), usl="usl (Mikrometer)")


@pytest.mark.parametrize("unit", ["Nm", "N·m", "Zoll", "deg C"])
def test_limit_may_have_unknown_unit_of_heading(cli, unit):
    table = f"id,y ({unit})\na,12.1\nb,12.4\n"
    assert cli.run_json("summary", "--usl", f"12.8 {unit}", stdin=table)["spec"]["usl"] == 12.8
    assert "converted" in cli.run_expecting_error("summary", "--usl", "1 Elle", stdin=table)


def test_short_clock_is_refused_where_it_may_be_hours():
    for heading in ("sleep (h)", "sleep_hours", "Schlaf (Std)", "t (hh:mm)", "t\n(h)"):
        assert "7:30:00" in get_refusal(f"{heading}\n7:30\n8:15\n")
        assert read_text(f"{heading}\n7:30:00\n").groups.statistics.mean.high[0] == 27_000
    for heading in ("lap", "lap (min)", "lap (mm:ss)", "time (h:mm:ss or m:ss)"):
        assert read_text(f"{heading}\n7:30\n").groups.statistics.mean.high[0] == 450


def test_prefixes_convert_without_loading_pint(cli):
    write_files("t (ms)\n980\n1020\n", "t (s)\n1.1\n1.3\n")
    script = "import sys, bayesnorm; bayesnorm.compare('a', 'b'); sys.exit('pint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_ordinary_headings_do_not_load_pint():
    script = """
import sys, bayesnorm
bayesnorm.compare({"time_before": [1, 2, 4], "time_after": [2, 3, 7]}, all_columns=True)
sys.exit("pint" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    ("header", "row", "labels"),
    [
        ("y,jednostka", "{},{}", ("мг/л", "мкг/л")),
        ("y,measure", "{},{}", ("feet", "inches")),
        ("y,MDL,unit", "{},0.5,{}", ("mg/L", "ug/L")),
    ],
)
def test_labels_that_divide_magnitudes_are_refused_as_units(header, row, labels, log):
    def read_refusal(factor, **options):
        values = [1.1, 1.3 * factor, 1.2, 1.05 * factor]
        table = "\n".join([header, *map(row.format, values, labels * 2)])
        return get_refusal(table, column=("y",), log=log, **options)

    assert "may be units" in read_refusal(12)
    assert read_refusal(3) is None
    assert read_refusal(12, same_unit=True) is None
    assert read_refusal(12, by=(header.split(",")[-1],)) is None


def test_one_low_value_with_a_remark_is_not_in_another_unit():
    assert get_refusal("y,remark\n0.4,redone\n5.2,ok\n8.1,ok\n6.4,ok\n") is None


@pytest.mark.parametrize(
    ("keys", "unit"), [((0, 5, 10), None), ((3, 3, 8), None), ((1, 2, 3), "m")]
)
def test_unit_after_integers_is_theirs_unless_they_number_rows(keys, unit):
    table = "key,unit,y\n{},m,1.5\n{},m,2.5\n{},m,2.25\n".format(*keys)
    assert read_text(table, column=("y",)).groups.unit[0] == unit


@pytest.mark.parametrize(
    ("header", "row"), [("y,sd,unit", "{1},0.5,{0}"), ("year,unit,y", "2020,{0},{1}")]
)
def test_files_with_different_units_in_another_column_are_refused(cli, header, row):
    def format_table(unit):
        return "\n".join([header, row.format(unit, 1.5), row.format(unit, 2.75)])

    arguments = ("compare", "a", "b", "--column", "y")
    write_files(format_table("mg/L"), format_table("ug/L"))
    assert "different units" in cli.run_expecting_error(*arguments)
    assert cli(*arguments, "--same-unit").status == 0
    write_files(format_table("mg/L"), format_table("mg/L"))
    assert cli(*arguments).status == 0


@pytest.mark.parametrize("labels", ["AB", "MF"])
def test_labels_that_resemble_units_are_tested_for_batches_and_flags(cli, labels):
    rows = (f"{labels[i % 2]},{10 + i % 2 / 4 + i * 7 % 11 / 100}\n" for i in range(40))
    arguments = ("summary", "--require", "mu < 10.25")
    completed = cli(*arguments, "--format", "json", stdin="lot,y\n" + "".join(rows))
    assert "batch_effect" in completed.out and completed.status != 0
    table = "y,code\n0.5,{0}\n1.2,{1}\n0.5,{0}\n3.4,{1}\n2.2,{1}\n0.9,{1}\n".format(*labels)
    assert "censored" in get_refusal(table)
