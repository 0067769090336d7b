"""Helpers that the tests of several formats share."""

import openpyxl


def save_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")


def read_summary(cli, *arguments, **options):
    return cli.run_json("summary", *arguments, **options)["data"]
