"""Read the number formats and exact times of an xls or xlsb workbook.

calamine reports only whether a cell's style is a time. So copies of the workbook are read in which
no style is a time, and in which only the styles of one number format are.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from python_calamine import CalamineWorkbook

from bayesnorm.errors import LineError
from bayesnorm.reading.formats.cell_formats import (
    BUILTIN_PERCENT_FORMATS,
    Position,
    apply_format,
    is_duration,
    parse_literal,
)
from bayesnorm.reading.parsing.cells import Cell

_GENERAL_FORMAT = b"\x00\x00"
_TIME_FORMAT = b"\x2e\x00"  # [h]:mm:ss
_XLSB_STYLES = "xl/styles.bin"
# The record of a custom number format, up to the start of its code.
_XLS_FORMAT = re.compile(rb"(?s)\x1e\x04.[\x00-\x02](?P<id>..)(?P<length>.)\x00(?:\x01|(\x00))")
_XLSB_FORMAT = re.compile(rb"(?s)\x2c[\x80-\xff]?[\x00-\x7f](?P<id>..)(?P<length>.)\x00\x00\x00")
# A table of style records. The bytes of a single record may also occur in a cell.
_XLS_STYLE_TABLE = re.compile(rb"(?s)(\xe0\x00\x14\x00.{20})(?:\xe0\x00\x14\x00.{20})+")
_XLSB_STYLE_TABLE = re.compile(rb"(?s)(?<=\xe9\x04\x04....)(\x2f\x10.{16})(?:\x2f\x10.{16})*")
# Where a style record has the id of its number format, counted from its end.
_XLS_ID_OFFSET = 18
_XLSB_ID_OFFSET = 14


def read_binary_formats(
    content: bytes, sheet_name: str, cells: Sequence[Sequence[object]]
) -> dict[Position, Cell]:
    """Return the cells that calamine misreads, given the sheet as calamine reads it."""
    numbers = _read_restyled(content, sheet_name)
    marked = [
        (code, _read_restyled(content, sheet_name, format_id))
        for format_id, code in _find_literal_formats(content).items()
    ]
    overrides: dict[Position, Cell] = {}
    for row, values in enumerate(numbers):
        for column, value in enumerate(values):
            cell = cells[row][column]
            if type(value) not in (int, float):
                if is_duration(cell):
                    problem = "the sign of this time is unknown, since its style cannot be read."
                    raise LineError(row + 1, f"{problem} Save the workbook as xlsx.")
            elif is_duration(cell, value):
                overrides[row, column] = timedelta(days=value)
            elif cell == value:
                for code, sheet in marked:
                    if is_duration(sheet[row][column]):
                        overrides[row, column] = apply_format(value, code)
    return overrides


def _get_styles(content: bytes) -> bytes:
    """Return the bytes that hold the format and style records."""
    if not content.startswith(b"PK"):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    return archive.read(_XLSB_STYLES) if _XLSB_STYLES in archive.namelist() else b""


def _find_literal_formats(content: bytes) -> dict[int, str]:
    """Return, by id, the number formats that some style uses and that add text to the digits."""
    styles, is_xlsb = _get_styles(content), content.startswith(b"PK")
    codes = dict(BUILTIN_PERCENT_FORMATS)
    for record in (_XLSB_FORMAT if is_xlsb else _XLS_FORMAT).finditer(styles):
        is_narrow = not is_xlsb and record[3] is not None
        encoding, size = ("latin-1", 1) if is_narrow else ("utf-16-le", 2)
        code = styles[record.end() : record.end() + size * record["length"][0]]
        codes[int.from_bytes(record["id"], "little")] = code.decode(encoding, errors="replace")
    used_ids = {
        int.from_bytes(styles[span], "little") for span in _iter_format_ids(styles, is_xlsb)
    }
    return {key: code for key, code in codes.items() if key in used_ids and parse_literal(code)}


def _iter_format_ids(styles: bytes, is_xlsb: bool) -> Iterator[slice]:
    """Yield the location of each style's number format id."""
    offset = _XLSB_ID_OFFSET if is_xlsb else _XLS_ID_OFFSET
    for table in (_XLSB_STYLE_TABLE if is_xlsb else _XLS_STYLE_TABLE).finditer(styles):
        for end in range(table.end(1), table.end() + 1, len(table[1])):
            yield slice(end - offset, end - offset + 2)


def _read_restyled(content: bytes, sheet_name: str, time_id: int = -1) -> list[list[Any]]:
    """Read a sheet as if the format `time_id` were a time, and all others General."""
    is_xlsb = content.startswith(b"PK")
    styles = bytearray(original := _get_styles(content))
    for location in _iter_format_ids(original, is_xlsb):
        is_time = int.from_bytes(styles[location], "little") == time_id
        styles[location] = _TIME_FORMAT if is_time else _GENERAL_FORMAT
    copy = io.BytesIO(b"" if is_xlsb else styles)
    if is_xlsb:
        with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy, "w") as target:
            for name in source.namelist():
                target.writestr(name, styles if name == _XLSB_STYLES else source.read(name))
        copy.seek(0)
    book = CalamineWorkbook.from_filelike(copy)
    sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)
