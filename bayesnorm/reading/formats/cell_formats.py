"""Read what calamine omits from a workbook: number formats, exact times and formulas."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, reduce
from xml.etree import ElementTree

from bayesnorm.reading.formats.records import FormattedNumber
from bayesnorm.reading.parsing.cells import Cell
from bayesnorm.reading.table import UNSTORED_FORMULA
from bayesnorm.units import is_unit

Position = tuple[int, int]  # row and column, from 0
MergedRange = tuple[Position, Position]

BUILTIN_PERCENT_FORMATS = {9: "0%", 10: "0.00%"}
# Quoted text, an escaped character, syntax that displays no text, or any other character.
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[[^\]]*\]|[Ee][-+]|[?./@]|,(?=[0#?])|(.)')
# Sheets often show a currency symbol in only a column's first row, so it is ignored like a sign.
_IGNORED_CHARACTERS = " \xa0\u202f()+-−$€£¥"
# Spreadsheets date a time by its day count. Below this count it is a duration, not a date.
_MAX_DURATION_DAYS = 60


@lru_cache
def parse_literal(code: str) -> str:
    """Return the text that the number format `code` adds to the digits.

    If its sections add different texts, these are joined by ";". A comma that scales by 1,000
    stays, so that the text is not taken for the unit of the stored number.
    """
    tokens = _FORMAT_TOKEN.findall(code.replace("General", "0"))
    sections = "".join(map("".join, tokens)).replace("#", "0").split(";")[:3]
    literals = {
        section.replace("0", "").strip(_IGNORED_CHARACTERS)
        for section in sections
        if re.search(r"\w", section)
    }
    return ";".join(sorted(literals))


def apply_format(value: float, code: str) -> FormattedNumber:
    """Return `value` under the number format `code`.

    A percentage scales the 15 digits that a spreadsheet displays, so 0.071 gives exactly 7.1.
    """
    is_scaled = ("", "", "%") in _FORMAT_TOKEN.findall(code)
    number = FormattedNumber(Decimal(f"{value:.15g}") * 100 if is_scaled else value)
    number.literal = parse_literal(code)
    number.unit = number.literal if is_unit(number.literal) else ""
    return number


def is_duration(cell: object, days: float = 0) -> bool:
    """Return whether a `cell` from calamine, stored as `days`, is a time in either date system."""
    is_early = isinstance(cell, datetime) and cell.year <= 1904 and days < _MAX_DURATION_DAYS
    return is_early or isinstance(cell, time | timedelta)


def _get_attributes(node: ElementTree.Element) -> dict[str, str]:
    """Return the attributes without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in node.items()}


def read_sheet_xml(archive: zipfile.ZipFile, sheet_name: str) -> bytes:
    """Return the XML of a sheet of an xlsx workbook."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheets = {node.get("name"): _get_attributes(node) for node in book.iterfind(".//{*}sheet")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    target = targets[sheets[sheet_name]["id"]]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def find_last_cell(content: bytes) -> Position:
    """Return the last row and the last column that hold a cell with content in a sheet's XML."""
    references = re.findall(rb' r="([A-Z]+)(\d+)"[^>/]*>', content) or [(b"A", b"1")]
    letters, numbers = map(set, zip(*references, strict=True))
    return max(map(int, numbers)) - 1, max(map(_parse_column_letters, letters)) - 1


def _parse_column_letters(letters: bytes) -> int:
    """Return a column's number, from 1 for A; or 0 without letters."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def read_xlsx_formats(
    archive: zipfile.ZipFile, content: bytes, cells: Sequence[Sequence[object]]
) -> dict[Position, Cell]:
    """Return the cells that calamine misreads, given a sheet's XML and calamine's `cells`."""
    codes = _find_literal_formats(archive)
    has_times = any(is_duration(cell) for row in cells for cell in row if type(cell) is not float)
    if not (codes or has_times or re.search(rb"</(?:\w+:)?f>", content)):
        return {}
    # A library that cannot calculate stores nothing, or 0 with a request to recalculate.
    settings = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}calcPr")
    is_stale = any(node.get("fullCalcOnLoad") in ("1", "true") for node in settings)
    placeholders = ("", "0") if is_stale else ("",)
    overrides: dict[Position, Cell] = {}
    for (row, column), node in _iter_xlsx_cells(content):
        children = {child.tag.rpartition("}")[2]: child.text or "" for child in node}
        value = children.get("v", "")
        if "f" in children and value in placeholders and node.get("t") != "str":
            overrides[row, column] = UNSTORED_FORMULA
        elif value and node.get("t", "n") == "n":
            cell, code = cells[row][column], codes.get(node.get("s", "0"))
            if is_duration(cell, float(value)):
                # calamine wraps a negative time to the previous day, and rounds to 1 ms.
                overrides[row, column] = timedelta(days=float(value))
            elif code and isinstance(cell, int | float):
                overrides[row, column] = apply_format(cell, code)
    return overrides


def _find_literal_formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return, by style index, the number formats that add text to the digits."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = BUILTIN_PERCENT_FORMATS | {
        int(node.get("numFmtId", -1)): node.get("formatCode", "")
        for node in styles.iterfind("{*}numFmts/*")
    }
    return {
        str(index): code
        for index, node in enumerate(styles.iterfind("{*}cellXfs/*"))
        if parse_literal(code := codes.get(int(node.get("numFmtId", 0)), ""))
    }


def _iter_xlsx_cells(content: bytes) -> Iterator[tuple[Position, ElementTree.Element]]:
    """Yield each cell. A row or a cell without a reference follows the previous one."""
    row_number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(content)):
        if not row.tag.endswith("}row"):
            continue
        row_number = int(row.get("r", row_number + 1))
        column_number = 0
        for node in row:
            letters = node.get("r", "").rstrip("0123456789").encode()
            column_number = _parse_column_letters(letters) or column_number + 1
            yield (row_number - 1, column_number - 1), node
        row.clear()


def read_ods_formats(
    content: bytes, sheet_name: str
) -> tuple[dict[Position, Cell], list[MergedRange]]:
    """Return the formatted numbers and the merged ranges of a sheet, given content.xml."""
    overrides: dict[Position, Cell] = {}
    merged_ranges: list[MergedRange] = []
    if not re.search(b'"percentage"|rows-spanned|number:text>', content):
        return overrides, merged_ranges
    tables = ElementTree.fromstring(content).iterfind(".//{*}table")
    table = {_get_attributes(node).get("name"): node for node in tables}[sheet_name]
    # The displayed unit of a scaled number is not that of its stored value.
    scaling = "," * (b"display-factor" in content)
    rows = range(0)
    for row_node in table.iterfind(".//{*}table-row"):
        row_count = int(_get_attributes(row_node).get("number-rows-repeated", 1))
        rows, columns = range(rows.stop, rows.stop + row_count), range(0)
        for node in row_node:
            cell = _get_attributes(node)
            columns = range(
                columns.stop, columns.stop + int(cell.get("number-columns-repeated", 1))
            )
            # The displayed text, with zeros for its digits, serves as the format's code.
            code = re.sub(r"\d([^\w%]?\d)*", "0", node.findtext("{*}p", "")) + scaling
            code = "0%" if cell.get("value-type") == "percentage" else code
            if "value" in cell and parse_literal(code):
                value = apply_format(float(cell["value"]), code)
                overrides |= {(row, column): value for row in rows for column in columns}
            if (span := int(cell.get("number-rows-spanned", 1))) > 1:
                merged_ranges.append(((rows[0], columns[0]), (rows[0] + span - 1, columns[0])))
    return overrides, merged_ranges
