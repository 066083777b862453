"""Text files of rows: CSV in any dialect, and Markdown tables."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import polars as pl

from brierkit.errors import InputError
from brierkit.files import FORMULA_START
from brierkit.readers import limits
from brierkit.readers.infer.headers import is_known
from brierkit.readers.tables import Sheet

HEADER_ROWS = 40  # a header is looked for among this many
_SAMPLE_BYTES = 2**16
_LARGE_BYTES = 2**18  # from here Polars is quicker than the csv module
# Offered other one-byte code pages, the detector takes tables in French or Spanish for them.
_SAVED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp932", "cp949", "gb18030"),
)
_DELIMITERS = ",;\t|"
_FORMULA_GUARD = f"^'{FORMULA_START}"
_RULE = re.compile(r"\s*+\|?(?:\s*+:?-++:?\s*+\|)++(?:\s*+:?-++:?)?\s*+")


def in_utf8(name: str, content: bytes) -> bytes:
    import chardet

    found = chardet.detect(content, max_bytes=2**22, include_encodings=_SAVED)["encoding"]
    encoding = "utf-8" if found is None or found == "ascii" else found
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            f"{name} is not text in one known encoding, or a known kind of file. "
            "Save it as CSV (UTF-8), a workbook, JSON or Parquet."
        ) from None
    return content if encoding == "utf-8" else text.encode()  # spares a large file a copy


def read_text(name: str, content: bytes) -> list[Sheet]:
    """The tables in UTF-8 text."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    sample = content[: max(_SAMPLE_BYTES, content.find(b"\n", _SAMPLE_BYTES, 2**22))]
    lines = sample.decode(errors="ignore").splitlines()
    rule = next((n for n, line in enumerate(lines[:200]) if _RULE.fullmatch(line)), 0)
    # A CSV file may hold a Markdown table inside a quoted cell.
    if name.lower().endswith(".md") or (rule and not "".join(lines[:rule]).count('"') % 2):
        return list(_markdown(name, content.decode()))
    try:
        delimiter = _delimiter(sample.decode(errors="ignore"))
        sheet = _read_large(name, content, sample, delimiter)
        sheet = sheet or from_rows(name, _records(name, content.decode(), delimiter))
    except csv.Error:
        raise InputError(
            f"{name} is past the limit of {limits.CELL_CHARACTERS:,} characters in a cell. "
            "Look for a quotation mark that is never closed."
        ) from None
    if b"'" in content:
        frame = sheet.frame.select(pl.all().str.replace(_FORMULA_GUARD, "${1}"))
        sheet = replace(sheet, frame=frame)
    return [sheet]


def _reader(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(sample: str) -> str:
    lines = sample.splitlines(keepends=True)[:HEADER_ROWS]
    top = "".join(lines)
    marks = [mark for mark in _DELIMITERS if mark in top] or [","]
    # The detector takes 0.2 s to load and can fail on a short file, so a known header comes first.
    named = [mark for mark in marks if max(map(_known_names, _reader(top, mark)), default=0) > 1]
    if len(marks := named or marks) == 1:
        return marks[0]
    import clevercsv

    below_any_title = "".join(lines[len(lines) // 3 :])
    dialect = clevercsv.Detector().detect(below_any_title, delimiters=marks)
    return str((dialect and dialect.delimiter) or marks[0])


def _records(name: str, text: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(text, delimiter, strict=True))
    except csv.Error:
        # A typed quotation mark is harmless unless it swallows the rows below it.
        start, rows = len(rows), list(_reader(text, delimiter))
        for number, row in enumerate(rows[start:], start + 1):
            if any("\n" in cell or "\r" in cell for cell in row):
                raise InputError(
                    f"{name}, row {number}: a quotation mark is not closed at the end of its "
                    'cell. Close it, and double ("") any that is part of the text.'
                ) from None
    return rows


def _read_large(name: str, content: bytes, sample: bytes, delimiter: str) -> Sheet | None:
    """A large and regular file, read by Polars. None leaves it to the slower, lenient reader."""
    if len(content) < _LARGE_BYTES:
        return None
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        return None
    top = list(islice(_reader(sample.decode(errors="ignore"), delimiter), HEADER_ROWS))
    start = header_row(top)
    names = column_names(name, top[start])
    if len(names) > 20:
        limits.check_grid(name, len(names) * content.count(b"\n"), len(content))
    try:
        frame = pl.read_csv(
            content,
            has_header=False,
            skip_rows=start + 1,
            separator=delimiter,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None
    longest = frame.select(pl.all().str.len_bytes().max()).row(0)
    if max(length or 0 for length in longest) > limits.CELL_CHARACTERS:
        return None
    # Polars does not see a quotation mark that follows a space.
    if b'"' in content and any(frame.select(pl.all().str.starts_with(' "').any()).row(0)):
        return None
    return without_empty(Sheet.of(name, frame, start + 2), top[start])


def _markdown(name: str, text: str) -> Iterator[Sheet]:
    lines = text.splitlines()
    rules = [n for n, line in enumerate(lines) if n and _RULE.fullmatch(line)]
    if not rules:
        raise InputError(
            f"{name} holds no table, and forecasts in prose or a list cannot be read reliably. "
            "Put them in a table with the columns question, p and outcome."
        )
    for count, rule in enumerate(rules, 1):
        end = next((n for n in range(rule, len(lines)) if "|" not in lines[n]), len(lines))
        rows = [_markdown_cells(line) for line in lines[rule - 1 : end]]
        rows[1] = []
        label = name if len(rules) == 1 else f"{name} (table {count})"
        yield from_rows(label, rows, first_row=rule)


def _markdown_cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [re.sub(r"^(\*\*?|__|`)(.+)\1$", r"\2", c.strip()).replace(r"\|", "|") for c in cells]


def _known_names(row: Sequence[str | None]) -> int:
    return len({cell for cell in row[:200] if cell and len(cell) < 60 and is_known(cell)})


def header_row(rows: Sequence[Sequence[str | None]]) -> int:
    """Which of the first rows is the header. Titles and notes may stand above it."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    if filled[0] == max(filled):
        return 0
    known = [_known_names(row) for row in rows]
    if max(known) >= 2:
        return known.index(max(known))
    usual = sorted(filter(None, filled))[sum(map(bool, filled)) // 2]
    return next(n for n, count in enumerate(filled) if count >= usual - (usual > 3))


def column_names(name: str, header: Sequence[str | None]) -> list[str]:
    """A distinct, printable name for each column."""
    limits.check_columns(name, len(header))
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        text = re.sub(_FORMULA_GUARD, r"\1", cell or "")
        text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ufeff\u200b]", " ", text).split())
        # Polars would take these for patterns of names.
        text = f"'{text}'" if text == "*" or (text[:1], text[-1:]) == ("^", "$") else text
        text = text or f"column {number}"
        while text in names:
            text = f"{text} (column {number})"
        names[text] = None
    return list(names)


def from_rows(name: str, rows: Sequence[Sequence[str]], first_row: int = 1) -> Sheet:
    """A sheet from rows of text, which may be ragged."""
    skipped = next((n for n, row in enumerate(rows) if any(map(str.strip, row))), None)
    if skipped is None:
        raise InputError(f"{name} is empty. It needs a header and a row for each forecast.")
    start = skipped + header_row(rows[skipped : skipped + HEADER_ROWS])
    header, body = rows[start], rows[start + 1 :]
    names, width = column_names(name, header), len(header)
    limits.check_grid(name, width * len(body), sum(map(len, body)))
    overflow = [", ".join(filter(str.strip, row[width:])) or None for row in body]
    columns = zip_longest(*(row[:width] for row in [header, *body]))
    frame = pl.DataFrame(
        {
            label: pl.Series([cell or None for cell in column[1:]], dtype=pl.String)
            for label, column in zip(names, columns, strict=True)
        }
    )
    sheet = Sheet.of(name, frame, first_row + start + 1)
    if any(overflow):
        sheet = replace(sheet, places=sheet.places.with_columns(overflow=pl.Series(overflow)))
    return without_empty(sheet, header)


def without_empty(sheet: Sheet, header: Sequence[str | None]) -> Sheet:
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
