"""Read the percentages and exact times of an xls or xlsb workbook.

calamine reports only whether a cell's style is a time. So copies of the workbook are read in which
no style is a time, and in which only the percent styles are.
"""

import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

from python_calamine import CalamineWorkbook

from bayesnorm.errors import LineError
from bayesnorm.reading.formats.cell_formats import (
    BUILTIN_PERCENT_FORMATS,
    Position,
    convert_to_percentage,
    is_percent_format,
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
    content: bytes, sheet_name: str, cells: Sequence[Sequence[Cell]]
) -> dict[Position, Cell]:
    """Return the cells that calamine misreads, given the sheet as calamine reads it."""
    styles = _get_styles(content)
    percent_ids = _find_percent_formats(styles, is_xlsb=content.startswith(b"PK"))
    numbers = _read_restyled(content, sheet_name, time_ids=())
    marked = _read_restyled(content, sheet_name, time_ids=percent_ids)
    overrides: dict[Position, Cell] = {}
    for row, values in enumerate(numbers):
        for column, value in enumerate(values):
            is_time = isinstance(cells[row][column], timedelta)
            if type(value) not in (int, float):
                if is_time:
                    problem = "the sign of this time is unknown, since its style cannot be read."
                    raise LineError(row + 1, f"{problem} Save the workbook as xlsx.")
            elif is_time:
                overrides[row, column] = timedelta(days=value)
            elif isinstance(marked[row][column], timedelta):
                overrides[row, column] = convert_to_percentage(value)
    return overrides


def _get_styles(content: bytes) -> bytes:
    """Return the bytes that hold the format and style records."""
    if not content.startswith(b"PK"):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    return archive.read(_XLSB_STYLES) if _XLSB_STYLES in archive.namelist() else b""


def _find_percent_formats(styles: bytes, is_xlsb: bool) -> set[int]:
    format_ids = set(BUILTIN_PERCENT_FORMATS)
    for record in (_XLSB_FORMAT if is_xlsb else _XLS_FORMAT).finditer(styles):
        is_narrow = not is_xlsb and record[3] is not None
        encoding, size = ("latin-1", 1) if is_narrow else ("utf-16-le", 2)
        code = styles[record.end() : record.end() + size * record["length"][0]]
        if is_percent_format(code.decode(encoding, errors="replace")):
            format_ids.add(int.from_bytes(record["id"], "little"))
    return format_ids


def _iter_format_ids(styles: bytes, is_xlsb: bool) -> Iterator[slice]:
    """Yield the location of each style's number format id."""
    offset = _XLSB_ID_OFFSET if is_xlsb else _XLS_ID_OFFSET
    for table in (_XLSB_STYLE_TABLE if is_xlsb else _XLS_STYLE_TABLE).finditer(styles):
        for end in range(table.end(1), table.end() + 1, len(table[1])):
            yield slice(end - offset, end - offset + 2)


def _read_restyled(content: bytes, sheet_name: str, time_ids: Collection[int]) -> list[list[Any]]:
    """Read a sheet as if the formats `time_ids` were times, and all others General."""
    is_xlsb = content.startswith(b"PK")
    styles = bytearray(original := _get_styles(content))
    for location in _iter_format_ids(original, is_xlsb):
        is_time = int.from_bytes(styles[location], "little") in time_ids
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
