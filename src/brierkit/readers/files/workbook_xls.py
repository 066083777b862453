"""Read what an .xls file says of its cells and the workbook library leaves out."""

import io
import struct
from collections.abc import Iterator

import xlrd

from brierkit.errors import InputError
from brierkit.readers.files.workbook_xml import WorkbookDetails, shows_percent

_LIBREOFFICE = "Calc"  # what it gives as the last user
_BEGINNING, _FORMULA = 0x0809, 0x0006  # kinds of record
_WORKSHEET = b"\x10\x00"


def inspect_xls(name: str, content: bytes) -> WorkbookDetails:
    """Find each sheet's errors, percentages and merged cells. Raise if the file is damaged."""
    try:
        return _details(name, content)
    except InputError:
        raise
    except Exception as error:  # on a damaged file, xlrd raises whatever its parser trips over
        raise RuntimeError(error) from error


def _details(name: str, content: bytes) -> WorkbookDetails:
    """Find the cells of each sheet that are formatted as percentages, or hold errors."""
    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    if book.user_name == _LIBREOFFICE:
        _check_zeros(name, content, book)
    formats = {key for key, form in book.format_map.items() if shows_percent(form.format_str or "")}
    styles = {style.xf_index for style in book.xf_list if style.format_key in formats}
    details = WorkbookDetails(content)
    for sheet in book.sheets():
        percent = details.percent[sheet.name] = {}
        errors = details.errors[sheet.name] = {}
        for row in range(sheet.nrows):
            for column, kind in enumerate(sheet.row_types(row)):
                if kind == xlrd.XL_CELL_ERROR:
                    code = sheet.cell_value(row, column)
                    errors.setdefault(column, {})[row] = xlrd.error_text_from_code[code]
                elif kind == xlrd.XL_CELL_NUMBER and sheet.cell_xf_index(row, column) in styles:
                    percent.setdefault(column, []).append(row)
        details.merged[sheet.name] = [
            (column, first, end - 1) for first, end, column, _ in sheet.merged_cells
        ]
    return details


def _check_zeros(name: str, content: bytes, book: xlrd.Book) -> None:
    """Raise if a formula's result is 0, which is also what LibreOffice stores for any text.

    A "yes" would be read as no. A cell that is formatted as TRUE or FALSE holds no text.
    """
    sheet = -1
    for kind, record in _records(content):
        if kind == _BEGINNING and record[2:4] == _WORKSHEET:
            sheet += 1
        elif kind == _FORMULA and record[6:14] == bytes(8):
            row, column, style = struct.unpack_from("<3H", record)
            if "FALSE" not in book.format_map[book.xf_list[style].format_key].format_str:
                raise InputError(
                    f"{name} ({book.sheet_names()[sheet]}), cell {xlrd.cellname(row, column)}: "
                    "this formula's 0 may stand for text, which LibreOffice does not keep in an "
                    ".xls file. Save the workbook as .xlsx or .ods."
                )


def _records(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the kind and the body of each record. xlrd does not say which cells are formulas."""
    stream = xlrd.compdoc.CompDoc(content, io.StringIO()).get_named_stream("Workbook") or b""
    start = 0
    while start + 4 <= len(stream):
        kind, length = struct.unpack_from("<2H", stream, start)
        yield kind, stream[start + 4 : start + 4 + length]
        start += 4 + length
