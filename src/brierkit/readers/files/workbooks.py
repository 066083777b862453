"""Read Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.readers.files.grids import HEADER_ROWS, column_names, find_header, without_empty
from brierkit.readers.files.workbook_xls import inspect_xls
from brierkit.readers.files.workbook_xml import WorkbookDetails, inspect_workbook
from brierkit.readers.tables import Sheet, as_text

if TYPE_CHECKING:
    import fastexcel

_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, RuntimeError, EOFError)


def read_workbook(
    name: str, content: bytes, notes: list[Note], *, values_only: bool = False
) -> list[Sheet]:
    """Read every sheet that has cells, and name each like "book.xlsx (Sheet1)".

    With `values_only`, merged cells and percent formats are ignored, and an error is a blank.
    """
    import fastexcel

    try:
        inspect = inspect_workbook if content.startswith(b"PK") else inspect_xls
        details = inspect(name, content)
        if values_only:
            details = WorkbookDetails(content, details.charts)
        book = fastexcel.read_excel(details.content)
        found = [
            _read_sheet(book, title, f"{name} ({title})", details, notes)
            for title in book.sheet_names
            if title not in details.charts
        ]
    except (fastexcel.FastExcelError, *_DAMAGE):
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged or has a password. "
            "Save it again as .xlsx or CSV."
        ) from None
    if not (sheets := [sheet for sheet in found if sheet is not None]):
        raise InputError(f"{name} is empty. It needs a header and a row for each forecast.")
    return sheets


def _read_sheet(
    book: "fastexcel.ExcelReader",
    title: str,
    name: str,
    details: WorkbookDetails,
    notes: list[Note],
) -> Sheet | None:
    """Read one sheet as text and as numbers, and combine the two. Return None if it is empty."""
    whole = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    if not whole.width:
        return None
    left = whole.selected_columns[0].absolute_index
    merged = [(column - left, first, last) for column, first, last in details.merged.get(title, ())]
    grid = pl.DataFrame(whole)
    for column, errors in details.errors.get(title, {}).items():
        position = column - left
        grid.replace_column(position, grid[:, position].scatter([*errors], [*errors.values()]))
    grid = _filled_down(grid, merged)
    filled = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.any():
        return None
    skipped = filled.arg_true()[0]
    labels, start = find_header(name, grid.slice(skipped, HEADER_ROWS).rows(), notes)
    header = [cell and cell.removesuffix(" 00:00:00") for cell in labels]
    start += skipped
    numbers = pl.DataFrame(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float"))
    numbers = _filled_down(numbers, merged)
    for column, rows in details.percent.get(title, {}).items():
        if 0 <= (position := column - left) < grid.width:
            grid.replace_column(
                position, _with_percent_signs(grid[:, position], numbers[:, position], rows)
            )
    columns = map(_best_column, _filled_down(grid, merged)[start:], numbers[start:])
    frame = pl.DataFrame(dict(zip(column_names(name, header), columns, strict=True)))
    return without_empty(Sheet.of(name, frame, start + 1), header)


def _filled_down(grid: pl.DataFrame, merged: Sequence[tuple[int, int, int]]) -> pl.DataFrame:
    """Give a merged cell's value to each row that it spans."""
    sources: dict[int, np.ndarray] = {}
    for column, first, last in merged:
        if 0 <= column < grid.width:
            if column not in sources:
                sources[column] = np.arange(grid.height)
            sources[column][first : last + 1] = first
    return grid.with_columns(grid.to_series(n).gather(rows) for n, rows in sources.items())


def _with_percent_signs(text: pl.Series, numbers: pl.Series, rows: Sequence[int]) -> pl.Series:
    """Write the numbers in these rows as they are shown, 0.7 as 70%, so they keep their unit."""
    shown = as_text((numbers * 100).round_sig_figs(15)) + "%"
    chosen = pl.int_range(len(text), eager=True).is_in(rows) & numbers.is_not_null()
    return shown.zip_with(chosen, text).rename(text.name)


def _best_column(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return a column as numbers if it holds only those, and otherwise as text.

    Numbers keep every digit. Times that are all midnight become dates, which a spreadsheet stores
    so.
    """
    plain = text.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?$")
    if plain.all() and numbers.null_count() == text.null_count():
        return numbers
    plain &= numbers.is_not_null()
    text = as_text(numbers).zip_with(plain.fill_null(False), text)  # as text it has nine decimals
    if text.str.contains(r"^\d{4}-\d\d-\d\d (?:[^0]|0[^0]|00:[^0]|00:0[^0])").any():
        return text
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
