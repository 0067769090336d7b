"""Read a sheet of a workbook. Its layout is inferred as that of text is."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY
from itertools import islice
from typing import IO
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from bayesnorm.data.dataset import ExcludedRange
from bayesnorm.errors import LineError, NoDataError, Refusal, format_names, format_option
from bayesnorm.numerics.arrays import Ints, array_dataclass
from bayesnorm.reading.formats.binary_workbook import read_binary_formats
from bayesnorm.reading.formats.cell_formats import (
    MergedRange,
    Position,
    find_last_cell,
    read_ods_formats,
    read_sheet_xml,
    read_xlsx_formats,
)
from bayesnorm.reading.formats.records import FormattedNumber, RecordReader, convert_value
from bayesnorm.reading.inference.header import HeaderHints, locate_table, locate_text_table
from bayesnorm.reading.inference.layout import (
    Layout,
    exclude_rows,
    find_notes,
    infer_layout,
    suggest_options,
)
from bayesnorm.reading.inference.rows import MAX_PREAMBLE_LINES, Row
from bayesnorm.reading.names import find_index
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, Cell, CellKind, format_cell, parse_cell
from bayesnorm.reading.table import (
    SAMPLE_ROW_COUNT,
    Column,
    ErrorHint,
    ReadTask,
    Schema,
    TableReader,
)
from bayesnorm.reading.text.blocks import TAIL_LINE_COUNT
from bayesnorm.reading.text.tokenizer import Dialect, LineRole
from bayesnorm.units import is_unit

_MAX_FILE_SIZE = 100 << 20
_MAX_UNPACKED_SIZE = 1 << 30
_MAX_CELL_COUNT = 30_000_000
# Empty cells cost time too, so a sheet may span only this many more cells than it has bytes.
_MAX_EMPTY_CELL_COUNT = 200_000
# The sample of a wide sheet stops at this many cells.
_MAX_SAMPLE_CELLS = 100_000

_SIZE_ADVICE = "Export the sheet as CSV, which has no limit."
_LAYOUT_OPTIONS = frozenset({"skip", "skip_footer", "header", "decimal", "sheet"})
_DIALECT = Dialect("\t")
_HIDDEN_ROW = re.compile(rb'row [^>]*(?:hidden="[1t]|visibility="[cf])')
_CORRUPTION_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    ElementTree.ParseError,
    LookupError,
    ValueError,
    ArithmeticError,
)


@array_dataclass
class _SheetReader(RecordReader):
    """The rows of a sheet, whose layout gives the hints for a malformed one."""

    _: KW_ONLY
    layout: Layout
    tail: Sequence[Row]
    options: ReadOptions

    def get_hint(self, line: int, last_task: ReadTask | None) -> ErrorHint:
        return suggest_options(line, self.layout, self.tail, self.options)


def open_workbook(stream: IO[bytes], options: ReadOptions) -> TableReader:
    """Open the sheet that `options.sheet` names, or the only visible one with values."""
    content = stream.read(_MAX_FILE_SIZE + 1)
    if len(content) > _MAX_FILE_SIZE:
        raise Refusal(
            f"the workbook is over the limit of {_MAX_FILE_SIZE >> 20} MB. {_SIZE_ADVICE}"
        )
    name, cells, merged_ranges, has_hidden_rows = _load_sheet(content, options.sheet)
    roles = list(map(_classify_row, cells))
    end = max((number for number, role in enumerate(roles, 1) if role != "empty"), default=0)
    indices = range(options.skip, end - (options.skip_footer or 0))
    if not indices:
        raise NoDataError(
            "nothing is left after the skipped lines." if end else "the sheet is empty."
        )

    def create_row(index: int) -> Row:
        row = list(map(_append_unit, cells[index]))
        if roles[index] == "comment":
            row[0] = format_cell(row[0]).lstrip("# ")
        return Row(index + 1, row, roles[index], options.na)

    layout = _infer_sheet_layout(map(create_row, indices[:MAX_PREAMBLE_LINES]), options)
    skipped = [(1, options.skip), (indices.stop + 1, end)]
    excluded = [ExcludedRange(first, last, "skipped") for first, last in skipped if first <= last]
    indices = range(max(layout.first_line - 1, indices.start), indices.stop)
    tail = list(map(create_row, indices[-TAIL_LINE_COUNT:]))
    notes = find_notes(tail, layout, options)
    header_cells = [row.cells for row in layout.header_rows]
    body, dropped = [], []
    for index in indices[: len(indices) - len(notes)]:
        is_header = cells[index] in header_cells and layout.is_repeated_header(create_row(index))
        if roles[index] == "content" and not is_header:
            body.append(index)
        else:
            dropped.append(index)
    excluded += [*layout.excluded_ranges, *exclude_rows(notes, "notes")]
    excluded += exclude_rows(list(map(create_row, dropped)), "repeated header")
    errors = _fill_merged_cells(cells, merged_ranges, indices)
    columns, rows = layout.columns, [cells[index] for index in body]
    is_table = layout.header_rows or options.by or options.stats
    if len(rows) == 1 and len(layout.numeric_indices) > 1 and not is_table:
        # Values along one row are a column, as they are in text.
        rows = [[cell] for cell in rows[0] if cell != ""]
        columns, body = [Column(None, [_append_unit(cell) for [cell] in rows])], body * len(rows)
    lines = np.array(body) + 1
    errors |= _find_literal_errors(rows, lines)
    hidden = ["it has hidden rows; those in the table are included."] if has_hidden_rows else []
    schema = Schema(columns, "a workbook", _LAYOUT_OPTIONS, excluded, sheet=name, notes=hidden)
    return _SheetReader(
        schema,
        rows,
        range(len(columns)),
        lines,
        errors=errors,
        layout=layout,
        tail=tail,
        options=options,
    )


def _append_unit(cell: Cell) -> Cell:
    return f"{cell}{cell.unit}" if isinstance(cell, FormattedNumber) and cell.unit else cell


def _find_literal_errors(rows: Sequence[Sequence[Cell]], lines: Ints) -> dict[int, LineError]:
    """Return errors for columns whose number formats mark limits, or differ beyond their units."""
    errors = {}
    for index, column in enumerate(zip(*rows, strict=True)):
        if FormattedNumber not in (types := list(map(type, column))):
            continue
        literals = {getattr(cell, "literal", "") for cell in column if isinstance(cell, float)}
        is_mixed = len(literals) > 1 and not all(map(is_unit, literals))
        if is_mixed or re.search("[<>≤≥;]", "".join(literals)):
            errors[index] = LineError(
                lines[types.index(FormattedNumber)],
                f"a number format adds {format_names(sorted(filter(None, literals)))} to values "
                "in this column, which may change their meaning. Type such values as text, as in "
                "<0.5 or 980 ms, or export the sheet as CSV.",
            )
    return errors


def _classify_row(cells: Sequence[Cell]) -> LineRole:
    if float in map(type, cells) and not str(cells[0]).startswith("#"):
        return "content"
    return _DIALECT.classify_line("\t".join(map(format_cell, cells)))


def _infer_sheet_layout(rows: Iterator[Row], options: ReadOptions) -> Layout:
    sample, numeric_count = [], 0
    for row in rows:
        sample.append(row)
        numeric_count += row.has_number
        if numeric_count >= min(SAMPLE_ROW_COUNT, _MAX_SAMPLE_CELLS / row.width):
            break
    hints = HeaderHints.from_options(options, sample[0].width)
    candidate = locate_table(sample, _DIALECT, hints) or locate_text_table(sample, _DIALECT, hints)
    return infer_layout(candidate, options)


def _fill_merged_cells(
    cells: list[list[Cell]], merged_ranges: Sequence[MergedRange], body: range
) -> dict[int, LineError]:
    """Copy each merged cell of the body down its rows. Return errors for columns of numbers."""
    errors: dict[int, LineError] = {}
    for (top, column), (bottom, _) in sorted(merged_ranges):
        if top in body and bottom > top and column < len(cells[top]):
            for row in cells[top + 1 : bottom + 1]:
                row[column] = cells[top][column]
            if parse_cell(cells[top][column]).kind in NUMERIC_KINDS:
                problem = "this number is merged over several rows."
                advice = "Unmerge it, and enter it in each row to which it applies."
                errors.setdefault(column, LineError(top + 1, f"{problem} {advice}"))
    return errors


def _load_sheet(
    content: bytes, sheet_name: str | None
) -> tuple[str, list[list[Cell]], Sequence[MergedRange], bool]:
    """Return the sheet's name, rows and merged ranges, and whether any row is hidden."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        size = sum(member.file_size for member in archive.infolist()) if archive else len(content)
        if size > _MAX_UNPACKED_SIZE:
            raise Refusal(f"the workbook unpacks to more than the limit of 1 GB. {_SIZE_ADVICE}")
        member_names = archive.namelist() if archive else []
        is_ods = "content.xml" in member_names
        is_xlsx = "xl/workbook.xml" in member_names
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))

        def load_sheet(name: str) -> CalamineSheet:
            if archive and is_xlsx:  # calamine allocates the whole rectangle.
                _require_cell_count(find_last_cell(read_sheet_xml(archive, name)), size)
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            _require_cell_count(sheet.end or (0, 0), size)
            return sheet

        sheet = _choose_sheet(book, sheet_name, load_sheet)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        cells = [list(map(_convert_cell, row)) for row in values]
        merged_ranges = [] if is_ods else sheet.merged_cell_ranges or []
        xml = b""
        if archive and is_ods:
            xml = archive.read("content.xml")
            overrides, merged_ranges = read_ods_formats(xml, sheet.name)
        elif archive and is_xlsx:
            xml = read_sheet_xml(archive, sheet.name)
            overrides = read_xlsx_formats(archive, xml, values)
        else:
            overrides = read_binary_formats(content, sheet.name, values)
    except BaseException as error:
        # A panic in calamine is not an Exception, and its class cannot be imported.
        is_corrupt = (
            isinstance(error, _CORRUPTION_ERRORS) or type(error).__name__ == "PanicException"
        )
        if isinstance(error, Refusal) or not is_corrupt:
            raise
        raise Refusal(
            f"this is not a workbook that can be read ({error}). Save it again as xlsx or CSV; "
            "unpack a zip archive first."
        ) from None
    # A formula without a value may be outside the area that calamine reports.
    last_row, last_column = np.max([sheet.end or (0, 0), *overrides], axis=0).tolist()
    _require_cell_count((last_row, last_column), size)
    cells += [[] for _ in range(last_row + 1 - len(cells))]
    for row in cells:
        row += [""] * (last_column + 1 - len(row))
    for (row_index, column_index), cell in overrides.items():
        cells[row_index][column_index] = cell
    return sheet.name, cells, merged_ranges, bool(_HIDDEN_ROW.search(xml))


def _require_cell_count(last_cell: Position, unpacked_size: int) -> None:
    row_count, column_count = last_cell[0] + 1, last_cell[1] + 1
    limit = min(_MAX_CELL_COUNT, _MAX_EMPTY_CELL_COUNT + unpacked_size)
    if row_count * column_count > limit:
        raise Refusal(
            f"a sheet spans {row_count:,} rows and {column_count:,} columns, over the limit of "
            f"{limit:,} cells for a workbook of this size. Delete any stray cell far from the "
            "table, or export the sheet as CSV."
        )


def _convert_cell(value: object) -> Cell:
    if type(value) is float:
        return value
    cell = convert_value(getattr(value, "value", value))  # An error's value is its text.
    return " ".join(cell.split()) if isinstance(cell, str) else cell


def _choose_sheet(
    book: CalamineWorkbook, name: str | None, load_sheet: Callable[[str], CalamineSheet]
) -> CalamineSheet:
    if name is None:
        visible = SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
    else:
        names = [book.sheet_names[find_index(book.sheet_names, name, "sheet", "sheet")]]
    sheets = list(map(load_sheet, names))
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        sheets = list(filter(_has_values, sheets)) or sheets
    if len(sheets) > 1:
        listed = format_names(sheet.name for sheet in sheets)
        raise Refusal(
            f"several sheets hold data: {listed}. Choose one with {format_option('sheet')}."
        )
    if not sheets:
        raise NoDataError("the workbook is empty.")
    return sheets[0]


def _has_values(sheet: CalamineSheet) -> bool:
    """Return whether a sheet has two numbers anywhere, even malformed ones."""
    cells = (_convert_cell(cell) for row in sheet.iter_rows() for cell in row if cell != "")
    values = (
        cell for cell in cells if parse_cell(cell).kind in {*NUMERIC_KINDS, CellKind.MALFORMED}
    )
    return len(list(islice(values, 2))) == 2
