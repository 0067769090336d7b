"""Percentages and times in xls and xlsb workbooks, which are built record by record."""

import struct
import zipfile
from pathlib import Path

import pytest

from tests.reading.formats.support import read_summary

CUSTOM_FORMAT_ID = 164
END_OF_CHAIN = -2


def save_xls(values, code):
    def pack_record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def pack_globals(sheet_offset):
        styles = (struct.pack("<HH16x", 0, format_id) for format_id in (0, CUSTOM_FORMAT_ID))
        return b"".join(
            [
                pack_record(0x809, struct.pack("<HH12x", 0x600, 5)),
                pack_record(
                    0x41E, struct.pack("<HHx", CUSTOM_FORMAT_ID, len(code)) + code.encode()
                ),
                *(pack_record(0xE0, style) for style in styles),
                pack_record(0x85, struct.pack("<I2xBx", sheet_offset, 1) + b"S"),
                pack_record(0x0A),
            ]
        )

    stream = pack_globals(len(pack_globals(0)))
    stream += pack_record(0x809, struct.pack("<HH12x", 0x600, 0x10))
    for row, value in enumerate(values):
        stream += pack_record(0x203, struct.pack("<HHHd", row, 0, 1, value))
    Path("book.xls").write_bytes(pack_compound_file(stream + pack_record(0x0A)))
    return "book.xls"


def pack_compound_file(stream):
    """Sector 0 is the allocation table, 1 the directory, and 2 to 9 the stream."""

    def pack_entry(name, kind, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBx3i36xiQ", encoded, len(encoded), kind, -1, -1, child, start, size
        )

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x2i4x6i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 4096, END_OF_CHAIN, 0, END_OF_CHAIN, 0, 0
    )
    table = struct.pack("<10i", -3, END_OF_CHAIN, *range(3, 10), END_OF_CHAIN)
    directory = pack_entry("Root Entry", 5, 1, END_OF_CHAIN, 0)
    directory += pack_entry("Workbook", 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0")
    return sectors + stream.ljust(4096, b"\0")


def save_xlsb(values, code):
    def pack_record(kind, body=b""):
        prefix = [kind] if kind < 0x80 else [kind & 0x7F | 0x80, kind >> 7]
        return bytes([*prefix, len(body)]) + body

    def pack_text(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    book = pack_record(0x9C, bytes(8) + pack_text("rId1") + pack_text("S"))
    book += pack_record(0x90) + pack_record(0x84)
    styles = pack_record(0x267, struct.pack("<I", 1))
    styles += pack_record(0x2C, struct.pack("<H", CUSTOM_FORMAT_ID) + pack_text(code))
    styles += pack_record(0x269, struct.pack("<I", 2))
    for format_id in (0, CUSTOM_FORMAT_ID):
        styles += pack_record(0x2F, struct.pack("<HH12x", 0, format_id))
    sheet = pack_record(0x94, struct.pack("<4I", 0, len(values) - 1, 0, 0)) + pack_record(0x91)
    for row, value in enumerate(values):
        sheet += pack_record(0, struct.pack("<I21x", row))
        sheet += pack_record(5, struct.pack("<IId", 0, 1, value))
    link = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
    with zipfile.ZipFile("book.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", link)
        archive.writestr("xl/styles.bin", styles)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + pack_record(0x92) + pack_record(0x82))
    return "book.xlsb"


@pytest.mark.parametrize("save_workbook", [save_xls, save_xlsb])
@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("0.0%", [0.069, -0.02, 0.071], (-2, 7.1, "%")),
        ('0.0"%"', [6.9, -2, 7.1], (-2, 7.1, "%")),
        ('0.0" ms"', [6.9, -2, 7.1], (-2, 7.1, "ms")),
        ("h:mm", [0.5, 1.5, 0.25], (21_600, 129_600, "s")),
        ("mm:ss.0", [seconds / 86_400 for seconds in (5, -3, 12.0004)], (-3, 12.0004, "s")),
        ("[h]:mm", [0.5, -1.25, 2], (-108_000, 172_800, "s")),
    ],
)
def test_reads_cells_as_displayed(cli, save_workbook, code, values, expected):
    data = read_summary(cli, save_workbook(values, code))
    assert (data["min"], data["max"], data.get("unit")) == expected


@pytest.mark.parametrize("save_workbook", [save_xls, save_xlsb])
def test_refuses_limit_sign_in_number_format(cli, save_workbook):
    path = save_workbook([0.5, 1.5, 2.5], '"<"0.0')
    assert "number format adds '<'" in cli.run_expecting_error("summary", path)
