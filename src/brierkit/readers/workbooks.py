"""Excel and OpenDocument workbooks."""

import polars as pl

from brierkit.errors import InputError
from brierkit.readers.delimited import HEADER_ROWS, column_names, header_row, without_empty
from brierkit.readers.tables import Sheet


def read_workbook(name: str, content: bytes) -> list[Sheet]:
    """Every sheet that has cells, each named like "book.xlsx (Sheet1)"."""
    import fastexcel

    sheets = []
    try:
        book = fastexcel.read_excel(content)
        for title in book.sheet_names:
            whole = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            grid = pl.DataFrame(whole) if whole.width else pl.DataFrame()
            filled = grid.select(pl.any_horizontal(pl.all().is_not_null())) if grid.width else grid
            if filled.is_empty() or not filled.to_series().any():
                continue
            skipped = filled.to_series().arg_true()[0]
            start = skipped + header_row(grid.slice(skipped, HEADER_ROWS).rows())
            typed = book.load_sheet(
                title, header_row=None, skip_rows=start + 1, schema_sample_rows=None
            )
            body = pl.DataFrame(typed) if start + 1 < grid.height else grid.clear()
            header = [cell and cell.removesuffix(" 00:00:00") for cell in grid.row(start)]
            columns = map(_column, grid.slice(start + 1), body)
            frame = pl.DataFrame(dict(zip(column_names(name, header), columns, strict=True)))
            sheets.append(without_empty(Sheet.of(f"{name} ({title})", frame, start + 2), header))
    except fastexcel.FastExcelError:
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged or has a password. "
            "Save it again as .xlsx or CSV."
        ) from None
    if not sheets:
        raise InputError(f"{name} is empty. It needs a header and a row for each forecast.")
    return sheets


def _column(text: pl.Series, typed: pl.Series) -> pl.Series:
    """Numbers keep every digit. A spreadsheet stores a bare date as that day's midnight."""
    if typed.dtype.is_float() and typed.null_count() == text.null_count():
        return typed
    if text.str.contains(r"^\d{4}-\d\d-\d\d (?:[^0]|0[^0]|00:[^0]|00:0[^0])").any():
        return text
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
