"""Read what calamine omits from a workbook: percent formats, exact times and formulas."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from xml.etree import ElementTree

from bayesnorm.reading.formats.records import Percentage
from bayesnorm.reading.parsing.cells import Cell
from bayesnorm.reading.table import UNSTORED_FORMULA

Position = tuple[int, int]  # row and column, from 0
MergedRange = tuple[Position, Position]

BUILTIN_PERCENT_FORMATS = {9, 10}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


def is_percent_format(code: str) -> bool:
    """Return whether a number format's `code` displays a value multiplied by 100."""
    return "%" in _FORMAT_LITERAL.sub("", code)


def convert_to_percentage(fraction: float | str) -> Percentage:
    """Scale the 15 digits that a spreadsheet displays, so that 0.071 gives exactly 7.1."""
    return Percentage(Decimal(f"{float(fraction):.15g}") * 100)


def _get_attributes(node: ElementTree.Element) -> dict[str, str]:
    """Return the attributes without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in node.items()}


def read_xlsx_formats(
    archive: zipfile.ZipFile, sheet_name: str, cells: Sequence[Sequence[Cell]]
) -> dict[Position, Cell]:
    """Return the cells that calamine misreads, given the sheet as calamine reads it."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheets = {node.get("name"): _get_attributes(node) for node in book.iterfind(".//{*}sheet")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    target = targets[sheets[sheet_name]["id"]]
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    percent_styles = _find_percent_styles(archive)
    has_times = any(timedelta in map(type, row) for row in cells)
    if not (percent_styles or has_times or re.search(rb"</(?:\w+:)?f>", content)):
        return {}
    # A library that cannot calculate stores nothing, or 0 with a request to recalculate.
    settings = book.iterfind("{*}calcPr")
    is_stale = any(node.get("fullCalcOnLoad") in ("1", "true") for node in settings)
    placeholders = ("", "0") if is_stale else ("",)
    overrides: dict[Position, Cell] = {}
    for (row, column), node in _iter_xlsx_cells(content):
        children = {child.tag.rpartition("}")[2]: child.text or "" for child in node}
        value = children.get("v", "")
        if "f" in children and value in placeholders and node.get("t") != "str":
            overrides[row, column] = UNSTORED_FORMULA
        elif value and node.get("t", "n") == "n":
            if node.get("s", "0") in percent_styles:
                overrides[row, column] = convert_to_percentage(value)
            elif isinstance(cells[row][column], timedelta):
                # calamine wraps a negative time to the previous day, and rounds to 1 ms.
                overrides[row, column] = timedelta(days=float(value))
    return overrides


def _find_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_ids = BUILTIN_PERCENT_FORMATS | {
        int(node.get("numFmtId", -1))
        for node in styles.iterfind("{*}numFmts/*")
        if is_percent_format(node.get("formatCode", ""))
    }
    nodes = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {str(index) for index, node in nodes if int(node.get("numFmtId", 0)) in format_ids}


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
            column_number = 0 if letters else column_number + 1
            for letter in letters:
                column_number = 26 * column_number + letter - ord("A") + 1
            yield (row_number - 1, column_number - 1), node
        row.clear()


def read_ods_formats(
    content: bytes, sheet_name: str
) -> tuple[dict[Position, Cell], list[MergedRange]]:
    """Return the percentages and the merged ranges of a sheet in an ods file's content.xml."""
    overrides: dict[Position, Cell] = {}
    merged_ranges: list[MergedRange] = []
    if b'"percentage"' not in content and b"rows-spanned" not in content:
        return overrides, merged_ranges
    tables = ElementTree.fromstring(content).iterfind(".//{*}table")
    table = {_get_attributes(node).get("name"): node for node in tables}[sheet_name]
    rows = range(0)
    for row_node in table.iterfind(".//{*}table-row"):
        row_count = int(_get_attributes(row_node).get("number-rows-repeated", 1))
        rows, columns = range(rows.stop, rows.stop + row_count), range(0)
        for cell in map(_get_attributes, row_node):
            columns = range(
                columns.stop, columns.stop + int(cell.get("number-columns-repeated", 1))
            )
            if cell.get("value-type") == "percentage":
                value = convert_to_percentage(cell["value"])
                overrides |= {(row, column): value for row in rows for column in columns}
            if (span := int(cell.get("number-rows-spanned", 1))) > 1:
                merged_ranges.append(((rows[0], columns[0]), (rows[0] + span - 1, columns[0])))
    return overrides, merged_ranges
