"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib

import polars as pl

from brierkit.errors import InputError
from brierkit.readers import limits
from brierkit.readers.files.delimited import HEADER_ROWS, column_names, header_row, without_empty
from brierkit.readers.tables import Sheet, as_text

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]{0,200}>""")
_ROW_OR_CELL = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b([^<>]*)")
_REPEATS = re.compile(rb"""-repeated\s*=\s*["'](\d{1,18})""")


def read_workbook(name: str, content: bytes) -> list[Sheet]:
    """Every sheet that has cells, each named like "book.xlsx (Sheet1)"."""
    import fastexcel

    sheets = []
    try:
        _check_extent(name, content)
        book = fastexcel.read_excel(content)
        for title in book.sheet_names:
            whole = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            grid = pl.DataFrame(whole) if whole.width else pl.DataFrame()
            filled = grid.select(pl.any_horizontal(pl.all().is_not_null())) if grid.width else grid
            if filled.is_empty() or not filled.to_series().any():
                continue
            skipped = filled.to_series().arg_true()[0]
            start = skipped + header_row(grid.slice(skipped, HEADER_ROWS).rows())
            numbers = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float")
            header = [cell and cell.removesuffix(" 00:00:00") for cell in grid.row(start)]
            columns = map(_column, grid[start + 1 :], pl.DataFrame(numbers)[start + 1 :])
            frame = pl.DataFrame(dict(zip(column_names(name, header), columns, strict=True)))
            sheets.append(without_empty(Sheet.of(f"{name} ({title})", frame, start + 2), header))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged or has a password. "
            "Save it again as .xlsx or CSV."
        ) from None
    if not sheets:
        raise InputError(f"{name} is empty. It needs a header and a row for each forecast.")
    return sheets


def _check_extent(name: str, content: bytes) -> None:
    """The library lays out a sheet's whole grid, and ends the process if it cannot."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        for part in book.namelist():
            if part == "xl/workbook.bin":
                raise InputError(f"{name} is a binary workbook. Save it as .xlsx or CSV.")
            if part == "content.xml":
                limits.check_grid(name, *_open_document_cells(book.read(part)))
            elif part.endswith(".xml") and (found := _FILLED_CELL.findall(book.read(part))):
                letters = max({column for column, _ in found}, key=lambda text: (len(text), text))
                width = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
                limits.check_grid(name, width * max(int(row) for _, row in found), len(found))


def _open_document_cells(content: bytes) -> tuple[int, int]:
    """The grid out to the last filled cell, and the cells stored. One may stand for a long run."""
    row = column = height = width = stored = 0
    for kind, attributes in _ROW_OR_CELL.findall(content):
        repeats = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
        row, column = (row + repeats, 0) if kind == b"row" else (row, column + repeats)
        if b"value" in attributes:
            height, width, stored = row, max(width, column), stored + 1
    return height * width, stored


def _column(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Numbers keep every digit. A spreadsheet stores a bare date as that day's midnight."""
    plain = text.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?$")
    if plain.all() and numbers.null_count() == text.null_count():
        return numbers
    plain &= numbers.is_not_null()
    text = as_text(numbers).zip_with(plain.fill_null(False), text)  # as text it has nine decimals
    if text.str.contains(r"^\d{4}-\d\d-\d\d (?:[^0]|0[^0]|00:[^0]|00:0[^0])").any():
        return text
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
