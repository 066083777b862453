"""Text pasted into the grid, cut into cells. The cells are read later, like typed ones."""

import re
from typing import Any

from brierkit.errors import BrierkitError
from brierkit.readers import ReadOptions, Upload
from brierkit.readers.options import AmbiguityError
from brierkit.readers.pipeline import InputTables, find_tables
from brierkit.readers.tables import as_text
from brierkit.web.calculator import COLUMNS, MOST_ROWS, check_length

# Perhaps a question, then a number, then an outcome that may be blank: "It rains, 70%, yes".
LINE = re.compile(r"(?:(.*?)[,;|\s])??\s?([\d.]+(?:,\d+(?=[%;\s]))?\s?%?)[,;|\s]+([01]|[^\W\d]*)")
LONGEST_LINE = 300
AS_FILE = {"file": True}


def pasted(content: bytes) -> dict[str, Any]:
    """Cut pasted text into `rows` for the grid, which start at its `first` column.

    Return `file` instead if the grid cannot hold the text.
    """
    lines = content.decode(errors="replace").rstrip("\r\n").splitlines()
    try:
        found = find_tables(Upload("pasted", content), ReadOptions())
        if not any(note.code == "no_header" for note in found.notes):
            return _under_header(found)
    except AmbiguityError:
        # A table with a header is asked about as a file would be.
        if not re.search(r"\d", lines[0]):
            return AS_FILE
    except BrierkitError:
        pass
    return _from_lines(lines)


def _from_lines(lines: list[str]) -> dict[str, Any]:
    """Cut lines without a header into cells: at tabs, or else by the pattern `LINE`."""
    check_length(lines)
    if any("\t" in line for line in lines):
        rows = [[cell.strip() for cell in line.split("\t")] for line in lines]
        if (width := max(map(len, rows))) > len(COLUMNS):
            return AS_FILE
        numbers = sum(row[0].lstrip(".")[:1].isdigit() for row in rows)
        return {"rows": rows, "first": int(width == 2 and 2 * numbers > len(rows))}
    lines = [" ".join(line.split()) for line in lines]
    found = [LINE.fullmatch(line) if len(line) <= LONGEST_LINE else None for line in lines]
    if 2 * sum(map(bool, found)) <= sum(map(bool, lines)):
        return {"rows": [[line] for line in lines]}  # one column, for wherever the cursor is
    return {
        "rows": [
            [(match[1] or "").strip('",;| '), match[2], match[3]] if match else ["", line, ""]
            for line, match in zip(lines, found, strict=True)
            if line
        ]
    }


def _under_header(found: InputTables) -> dict[str, Any]:
    """Take the rows of a table with a header, if it is simple enough for the grid."""
    table = found.forecasts[0]
    cells = table.cells
    simple = not found.exports and table.columns.keys() <= {*COLUMNS, "title"}
    repeats = "question" in table and not cells["question"].is_unique().all()
    if not simple or repeats or "overflow" in cells or len(table) > MOST_ROWS:
        return AS_FILE
    wording = next((cells[role] for role in ("title", "question") if role in table.columns), None)
    columns = [wording, cells["p"], cells["outcome"]]
    texts = [[""] * len(table) if c is None else as_text(c).fill_null("") for c in columns]
    return {"rows": list(zip(*texts, strict=True))}
