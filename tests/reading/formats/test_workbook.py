"""Sheets of xlsx and ods workbooks."""

import datetime
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from tests.reading.formats.support import read_summary, save_workbook


def test_reads_only_sheet_with_values(cli):
    day = datetime.date(2024, 1, 2)
    rows = [["Title"], [], ["day", "y"], [day, 1.234], [day, "#DIV/0!"], [day, "2.5"], [day, 4]]
    save_workbook(About=[["Read me"]], Data=rows)
    for arguments in (["book.xlsx"], ["book.xlsx", "--sheet", "data"], ["-"]):
        data = cli.run_json("summary", *arguments, stdin=Path("book.xlsx").read_bytes())["data"]
        assert (data["n"], data["missing"], data["min"]) == (3, 1, 1.234)


def test_errors_name_rows_and_sheets(cli):
    save_workbook(A=[[], ["note", "y"], ["a\nb", 1], ["c", "2x"], ["d", 3]], B=[[1], [2]])
    assert "--sheet" in cli.run_expecting_error("summary", "book.xlsx")
    assert "line 4" in cli.run_expecting_error("summary", "book.xlsx", "--sheet", 1)
    Path("cut.xlsx").write_bytes(Path("book.xlsx").read_bytes()[:900])
    assert "not a workbook" in cli.run_expecting_error("summary", "cut.xlsx")


def test_converts_library_panic_to_refusal(cli, monkeypatch):
    class PanicException(BaseException):
        pass

    def raise_panic(*_, **__):
        raise PanicException("index out of bounds")

    save_workbook(A=[[1], [2]])
    monkeypatch.setattr("bayesnorm.reading.formats.workbook._choose_sheet", raise_panic)
    assert "not a workbook" in cli.run_expecting_error("summary", "book.xlsx")


@pytest.mark.parametrize("reference", ["XFD1048576", "AC1000000", "A1000000"])
def test_refuses_stray_cell_before_loading_sheet(cli, monkeypatch, reference):
    monkeypatch.delattr("python_calamine.CalamineWorkbook.get_sheet_by_name")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active[reference] = 1, 2, 3
    book.save("book.xlsx")
    assert "stray cell" in cli.run_expecting_error("summary", "book.xlsx")


def test_reads_ods(cli):
    cells = "".join(
        f'<table:table-row><table:table-cell office:value-type="float" '
        f'office:value="{value}"/></table:table-row>'
        for value in (1.5, 2.5)
    )
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:spreadsheet><table:table table:name="S">{cells}'
            f"</table:table></office:spreadsheet>",
        )
    assert cli.run_json("summary", "book.ods")["data"]["mean"] == 2


def test_stored_numbers_ignore_decimal_option_and_keep_digits(cli):
    save_workbook(
        A=[["y"], [1.234], [987], [1.105]], B=[[10000000000000.0 + d] for d in (0.1, 0.2, 0.3)]
    )
    data = read_summary(cli, "book.xlsx", "--sheet", "A", "--decimal", ",")
    assert (data["min"], data["sheet"]) == (1.105, "A")
    assert read_summary(cli, "book.xlsx", "--sheet", "B")["sd"] == pytest.approx(0.1, rel=1e-14)


def test_converts_durations_to_seconds(cli):
    times = [datetime.time(0, 1, 23, 400_000), datetime.timedelta(seconds=85), "1:31.2"]
    save_workbook(A=[["Laps"], [], ["lap"], *([time] for time in times), [], ["timed by hand"]])
    data = read_summary(cli, "book.xlsx")
    assert (data["unit"], data["mean"]) == ("s", pytest.approx((83.4 + 85 + 91.2) / 3))
    assert [(item["first_line"], item["last_line"]) for item in data["left_out"]] == [
        (1, 1),
        (8, 8),
    ]


@pytest.mark.parametrize("row", [2, 4])
def test_refuses_formula_without_value(cli, row):
    rows = [["y"], [1.5], [2.5], [4]]
    save_workbook(A=[*rows[:row], ["=A2*2"], *rows[row:]])
    assert f"line {row + 1}: a formula has no stored value" in cli.run_expecting_error(
        "summary", "book.xlsx"
    )


def test_sheet_with_malformed_or_late_values_is_candidate(cli):
    info = [["item", "value"], ["Room", 12], ["Year", 2024]]
    for data in ([["17/20"], ["12/20"]], [["x"]] * 300 + [[1.5], [2.5]]):
        save_workbook(Data=data, Info=info)
        assert "--sheet" in cli.run_expecting_error("summary", "book.xlsx")


def test_reads_hidden_rows_and_displayed_percentages(cli):
    book = openpyxl.Workbook()
    for row, value in enumerate((0.25, 0.5, 0.125), 1):
        book.active.cell(row, 1, value).number_format = "0%"
    book.active.row_dimensions[2].hidden = True
    book.save("book.xlsx")
    assert read_summary(cli, "book.xlsx")["max"] == 50
    assert "hidden rows" in cli("summary", "book.xlsx").err


def replace_in_sheet(old, new):
    with zipfile.ZipFile("book.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = members["xl/worksheets/sheet1.xml"]
    members["xl/worksheets/sheet1.xml"], count = re.subn(old, new, sheet)
    assert count
    with zipfile.ZipFile("book.xlsx", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def save_column(values, number_format):
    book = openpyxl.Workbook()
    for row, value in enumerate(values, 1):
        book.active.cell(row, 2, value).number_format = number_format
    book.save("book.xlsx")


def test_refuses_formula_with_placeholder_zero(cli):
    save_workbook(A=[["y"], [1.5], [2.5], ["=25/2"]])
    replace_in_sheet(rb"</f><v ?/>|</f><v></v>", b"</f><v>0</v>")
    assert "line 4: a formula" in cli.run_expecting_error("summary", "book.xlsx")
    replace_in_sheet(b"<v>0</v></c></row></sheetData>", b"<v>12.5</v></c></row></sheetData>")
    assert read_summary(cli, "book.xlsx")["max"] == 12.5


@pytest.mark.parametrize(
    ("number_format", "expected"), [("0.0%", 7.1), ("0.00%", 7.1), ('0.0"%"', 0.071)]
)
def test_scales_only_percent_formats(cli, number_format, expected):
    save_column([0.069, 0.071, 0.07], number_format)
    assert read_summary(cli, "book.xlsx")["max"] == expected


def test_keeps_sign_and_microseconds_of_times(cli):
    save_column([seconds / 86_400 for seconds in (5, -3, 12.0004)], "mm:ss.0")
    data = read_summary(cli, "book.xlsx")
    assert (data["min"], data["max"], data["unit"]) == (-3, 12.0004, "s")


@pytest.mark.parametrize("labels", [("a", "b"), (7, 8)])
def test_merged_label_applies_to_each_row(cli, labels):
    book = openpyxl.Workbook()
    for row in [["g", "y"], [labels[0], 1.5], [None, 2.5], [labels[1], 4], [None, 7]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("A4:A5")
    book.save("book.xlsx")
    groups = cli.run_json("summary", "book.xlsx", "--by", "g")["groups"]
    assert [group["data"]["mean"] for group in groups] == [2, 5.5]
    if labels == (7, 8):
        assert "merged" in cli.run_expecting_error("summary", "book.xlsx", "--column", "g")


def test_reads_ods_percentages_and_merged_labels(cli):
    def format_cell(value):
        return f'<table:table-cell office:value-type="percentage" office:value="{value}"/>'

    label = (
        '<table:table-cell office:value-type="string" table:number-rows-spanned="2">'
        "<text:p>a</text:p></table:table-cell>"
    )
    rows = [label + format_cell(0.071), "<table:covered-table-cell/>" + format_cell(0.069)]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    namespaces = 'xmlns:office="office" xmlns:table="table" xmlns:text="text"'
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:spreadsheet {namespaces}><table:table table:name="S">{body}'
            "</table:table></office:spreadsheet>",
        )
    [group] = cli.run_json("summary", "book.ods", "--by", 1)["groups"]
    assert (group["data"]["n"], group["data"]["max"]) == (2, 7.1)


def save_formatted_cells(*cells, epoch=CALENDAR_WINDOWS_1900):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["y", "z"])
    for row, (value, number_format) in enumerate(cells, 2):
        book.active.cell(row, 1, value).number_format = number_format
        book.active.cell(row, 2, row / 4)
    book.save("book.xlsx")


@pytest.mark.parametrize(
    ("first_format", "other_format", "expected"),
    [
        ('0" ms"', '0.00" s"', (2500, "ms")),
        ("0\\ \\m\\s", 'General" ms"', (2.5, "ms")),
        ('0.0," kg"', '0.0," kg"', (2.5, None)),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "0.0", (2.5, None)),
        ("[Red][<1]0.00;0.0", "0.00E+00", (2.5, None)),
        ('0.0%;(0.0%);"-"', "0%", (250, "%")),
    ],
)
def test_reads_units_in_number_formats(cli, first_format, other_format, expected):
    save_formatted_cells((0.5, first_format), (2.5, other_format), (1.5, other_format))
    data = read_summary(cli, "book.xlsx", "--column", "y")
    assert (data["max"], data.get("unit")) == expected


@pytest.mark.parametrize(
    ("first_format", "other_format"),
    [
        ('"<"0.0', "0.0"),
        ("\\>0.0", "\\>0.0"),
        ('0.0" U"', "General"),
        ('"n.n."', "0.0"),
        ("0%", "General"),
        ("[<1]0.0%;0.0", "[<1]0.0%;0.0"),
        ('[<1]"ND";0.0', '[<1]"ND";0.0'),
    ],
)
def test_refuses_other_text_in_number_formats_of_values(cli, first_format, other_format):
    save_formatted_cells((0.5, first_format), (2.5, other_format), (1.5, other_format))
    message = cli.run_expecting_error("summary", "book.xlsx", "--column", "y")
    assert "line 2: a number format" in message
    assert read_summary(cli, "book.xlsx", "--column", "z")["mean"] == 0.75


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_reads_long_durations_in_both_date_systems(cli, epoch):
    save_formatted_cells(*((days, "h:mm") for days in (0.5, 1.5, 2.25)), epoch=epoch)
    data = read_summary(cli, "book.xlsx", "--column", "y")
    assert (data["n"], data["max"]) == (3, 2.25 * 86_400)


def test_reads_values_along_one_row(cli):
    save_workbook(A=[[1, 2, 3, 4], [1.234, 1.236, 1.232, 1.238]])
    assert "--skip 1" in cli.run_expecting_error("summary", "book.xlsx", "--column", 1)
    data = read_summary(cli, "book.xlsx", "--skip", 1)
    assert (data["n"], data["mean"]) == (4, pytest.approx(1.235))
