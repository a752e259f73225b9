"""Sample files, and ways to make more."""

import io
import zipfile
from pathlib import Path

import openpyxl

CASES = Path(__file__).with_name("cases")
SHEET = "xl/worksheets/sheet1.xml"


def case(name):
    return (CASES / name).read_bytes()


def stata(frame, **options):
    frame.to_stata(file := io.BytesIO(), write_index=False, **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, part, old, new):
    """A workbook with some of one part's bytes replaced."""
    source = zipfile.ZipFile(io.BytesIO(content))
    assert old in source.read(part)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            data = source.read(name)
            target.writestr(name, data.replace(old, new) if name == part else data)
    return file.getvalue()
