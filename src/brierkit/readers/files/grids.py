"""Turn rows of cells into a sheet: find the header, if there is one, and name the columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.files import FORMULA_START
from brierkit.readers import limits
from brierkit.readers.infer.headers import is_known, ranks
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet

HEADER_ROWS = 40  # a header is looked for among this many
FORMULA_GUARD = f"^'{FORMULA_START}"
ROW_NAME = "row name"

Row = Sequence[str | None]


def find_header(name: str, rows: Sequence[Row], notes: list[Note]) -> tuple[Row, int]:
    """Find the header among a table's first rows, and the position of its first record.

    A table with no header gets one of blanks. R leaves out the header of its row names.
    """
    first = next((n for n, row in enumerate(rows) if _filled(row)), None)
    if first is None:
        raise InputError(f"{name} is empty. It needs a header and a row for each forecast.")
    top = rows[first : first + HEADER_ROWS]
    if _has_row_names(top[0], [row for row in top[1:] if _filled(row)]):
        text = f"The header of {name} is one cell short, so each row starts with a {ROW_NAME}."
        notes.append(Note("row_names", text))
        return [ROW_NAME, *top[0]], first + 1
    start = _header_row(top)
    # A first record that lacks a cell or two must not pass for a title.
    for position in range(start + 1):
        if _is_record(top[position], top[position + 1 :]):
            text = f"{name} has no header, so its columns are called 'column 1' and so on."
            notes.append(Note("no_header", text))
            return [None] * max(map(len, top[position:])), first + position
    return top[start], first + start + 1


def _filled(row: Row) -> int:
    """Count a row's cells that are not blank."""
    return sum(bool(cell and cell.strip()) for cell in row)


def known_names(row: Row) -> int:
    """Count the different cells of a row that are usual headers."""
    return len({cell for cell in row[:200] if cell and len(cell) < 60 and is_known(cell)})


def _header_row(rows: Sequence[Row]) -> int:
    """Find the header's position among the first rows. Titles and notes may stand above it."""
    filled = [_filled(row) for row in rows]
    if filled[0] == max(filled):
        return 0
    if _is_record(rows[0], rows[1:]):
        return 0
    known = [known_names(row) for row in rows]
    if max(known) >= 2:
        return known.index(max(known))
    counts = sorted(count for count in filled if count)
    usual = counts[len(counts) // 2]
    least = usual - 1 if usual > 3 else usual  # a wide header may leave one cell blank
    return next(n for n, count in enumerate(filled) if count >= least)


def _kind(cell: str | None) -> str | None:
    """Classify a cell as fraction, percent (up to 100), number, answer, text, or None if blank."""
    value, spelling = cells.number(cell or "")
    if spelling == cells.BAD:
        return "text" if cells.meaning(cell, {}) == cells.UNKNOWN else "answer"
    if math.isnan(value):
        return None
    if 0 <= value <= 1:
        return "fraction"
    return "percent" if 0 <= value <= 100 else "number"


def _column(rows: Sequence[Row], position: int) -> list[str]:
    """Return the cells at one position of the rows, without the blanks."""
    found = (row[position] for row in rows if position < len(row))
    return [cell.strip() for cell in found if cell and _kind(cell)]


def _is_record(row: Row, below: Sequence[Row]) -> bool:
    """Say whether a row is a forecast like those below it, and so no header."""
    row = [(cell or "").strip() for cell in row[:200]]
    kinds = [_kind(cell) for cell in row]
    if not {"fraction", "percent"}.intersection(kinds) or _filled(row) < 2:
        return False
    if known_names([cell for cell, kind in zip(row, kinds, strict=True) if kind == "text"]):
        return False
    whole = [int(cell) for cell in row if cell and re.fullmatch(r"[0-9]{1,9}", cell)]
    has_decimals = len(whole) < sum(kind in ("fraction", "percent") for kind in kinds)
    if not has_decimals and len(whole) > 1 and all(b == a + 1 for a, b in pairwise(whole)):
        return False  # numbered columns
    has_outcome = False
    for position, kind in enumerate(kinds):
        column = _column(below, position)
        others = set(map(_kind, column))
        if kind is None or not others or "text" in others:
            continue
        if kind == "percent" and "percent" in others:
            others.discard("number")  # a slip, such as 600 for 60, makes no header of the row
        if kind == "text" or (kind == "number") != ("number" in others):
            return False
        if kind == "percent" and others == {"fraction"}:
            return False
        has_outcome |= _are_outcomes([row[position], *column])
    values = [value for value, _ in map(cells.number, row) if not math.isnan(value)]
    like_levels = len(values) > 1 and all(a < b for a, b in pairwise(values))  # of quantiles
    return has_outcome or (has_decimals and not like_levels)


def _are_outcomes(column: Row) -> bool:
    """Say whether every cell is a known outcome, or blank."""
    return all(cells.meaning(cell, {}) != cells.UNKNOWN for cell in column)


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Say whether each row's extra cell comes before the first header, not after the last."""
    if len(header) < 2 or not body or any(len(row) != len(header) + 1 for row in body):
        return False
    names = _column(body, 0)
    if len(set(names)) < len(names) or not _column(body, len(header)):
        return False
    if _is_record(header, body) or known_names(body[0]) > 1:
        return False
    misfits = [0, 0]  # as the cells stand, and with each moved one place to the left
    for position, label in enumerate(header[:200]):
        roles = ranks(label or "")
        columns = _column(body, position), _column(body, position + 1)
        if "p" in roles and position and all(map(str.isdigit, columns[0] + columns[1])):
            return False  # a decimal comma has split each probability in two
        for shift, column in enumerate(columns):
            if "outcome" in roles:
                misfits[shift] += not _are_outcomes(column)
            elif "p" in roles:
                misfits[shift] += not {*map(_kind, column)} <= {"fraction", "percent"}
    return misfits[1] < misfits[0] or not known_names(header)


def column_names(name: str, header: Row) -> list[str]:
    """Make a distinct, printable name for each column."""
    limits.check_columns(name, len(header))
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        text = re.sub(FORMULA_GUARD, r"\1", cell or "")
        text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ufeff\u200b]", " ", text).split())
        # Polars would take these for patterns of names.
        text = f"'{text}'" if text == "*" or (text[:1], text[-1:]) == ("^", "$") else text
        text = text or f"column {number}"
        while text in names:
            text = f"{text} (column {number})"
        names[text] = None
    return list(names)


def from_rows(name: str, header: Row, body: Sequence[Row], first_row: int) -> Sheet:
    """Make a sheet from rows of text, which may be ragged. `first_row` numbers the first."""
    names, width = column_names(name, header), len(header)
    limits.check_grid(name, width * len(body), sum(map(len, body)))
    overflow = [", ".join(c for c in row[width:] if c and c.strip()) or None for row in body]
    columns = zip_longest(*(row[:width] for row in [header, *body]))
    frame = pl.DataFrame(
        {
            label: pl.Series([cell or None for cell in column[1:]], dtype=pl.String)
            for label, column in zip(names, columns, strict=True)
        }
    )
    sheet = Sheet.of(name, frame, first_row)
    if any(overflow):
        sheet = replace(sheet, places=sheet.places.with_columns(overflow=pl.Series(overflow)))
    return without_empty(sheet, header)


def without_empty(sheet: Sheet, header: Row) -> Sheet:
    """Drop empty rows, and empty columns that have no header."""
    frame = sheet.frame
    unused = [
        column.name
        for column, cell in zip(frame, header, strict=True)
        if not (cell or "").strip() and column.null_count() == frame.height
    ]
    if unused:
        sheet = replace(sheet, frame=frame.drop(unused))
    if sheet.frame.width and all(column.has_nulls() for column in sheet.frame):
        return sheet.filter(pl.any_horizontal(pl.all().is_not_null()))
    return sheet
