"""Read text files of rows: CSV in any dialect, and columns that are separated by spaces."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.readers import limits
from brierkit.readers.files import grids
from brierkit.readers.files.grids import HEADER_ROWS, Row, known_names
from brierkit.readers.infer.headers import ranks
from brierkit.readers.tables import Sheet

_SAMPLE_BYTES = 2**16
_LARGE_BYTES = 2**18  # from here Polars is quicker than the csv module
# Offered other one-byte code pages, the detector takes tables in French or Spanish for them.
_SAVED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp932", "cp949", "gb18030"),
)
_DELIMITERS = ",;\t|"
_NUMBER = r" *[-+]?[0-9.]*[0-9]%? *"
# Markdown's line under a table's header, and the start of a list item.
MARKDOWN_RULE = re.compile(r"\s*+\|?(?:\s*+:?-++:?\s*+\|)++(?:\s*+:?-++:?)?\s*+")
MARKDOWN_BULLET = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s+\S")


def in_utf8(
    name: str, content: bytes, encoding: str | None = None, notes: list[Note] | None = None
) -> bytes:
    """Convert text to UTF-8 from the given encoding, or else from the one that chardet detects."""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError:
            raise InputError(f"{name} is not {encoding} text. Check --encoding.") from None
    import chardet

    found = chardet.detect(content, max_bytes=2**22, include_encodings=_SAVED)["encoding"]
    encoding = "utf-8" if found is None or found == "ascii" else found
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            f"{name} is not text in one known encoding, or a known kind of file. Name its "
            "encoding with --encoding, or save it as CSV (UTF-8), a workbook, JSON or Parquet."
        ) from None
    if notes is not None and not encoding.lower().startswith("utf"):
        message = (
            f"{name} is not Unicode, and is read as {encoding}. If its letters look wrong, "
            "give --encoding, such as cp1250 (Central European) or cp1251 (Cyrillic)."
        )
        notes.append(Note("encoding", message))
    return content if encoding == "utf-8" else text.encode()  # spares a large file a copy


def _first_lines(content: bytes) -> str:
    """Decode enough of the start of UTF-8 text to tell its format."""
    end = max(_SAMPLE_BYTES, content.find(b"\n", _SAMPLE_BYTES, 2**22))
    return content[:end].decode(errors="ignore")


def is_markdown(suffix: str, content: bytes) -> bool:
    """Say whether a text file is named as Markdown, or starts with a table or a list."""
    if suffix == ".md":
        return True
    lines = _first_lines(content).splitlines()[:200]
    if rule := next((n for n, line in enumerate(lines) if MARKDOWN_RULE.fullmatch(line)), 0):
        return not "".join(lines[:rule]).count('"') % 2  # a CSV file may quote a table in a cell
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    return suffix != ".csv" and bool(lines) and all(MARKDOWN_BULLET.match(line) for line in lines)


def read_text(name: str, content: bytes, notes: list[Note]) -> Sheet:
    """Read the table in UTF-8 text, whether delimiters or spaces separate its columns."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    sample = _first_lines(content)
    try:
        if _is_spaced(sample):
            return _read_spaced(name, content.decode(), notes)
        sheet = _read_delimited(name, content, sample, notes)
    except csv.Error:
        raise InputError(
            f"{name} is past the limit of {limits.CELL_CHARACTERS:,} characters in a cell. "
            "Look for a quotation mark that is never closed."
        ) from None
    if b"'" in content:
        frame = sheet.frame.select(pl.all().str.replace(grids.FORMULA_GUARD, "${1}"))
        sheet = replace(sheet, frame=frame)
    return sheet


def _read_delimited(name: str, content: bytes, sample: str, notes: list[Note]) -> Sheet:
    """Read a CSV file: detect its delimiter and header, parse it, and check for damage."""
    delimiter = _detect_delimiter(sample)
    top = list(islice(_reader(sample, delimiter), 10 * HEADER_ROWS))
    if len(top) > 2 and len(content) > len(sample.encode()):
        top.pop()  # the sample may end inside it
    header, start = grids.find_header(name, top, notes)
    sheet = _read_large(name, content, delimiter, header, start)
    if sheet is None:
        records = _records(name, content.decode(), delimiter)
        sheet = grids.from_rows(name, header, records[start:], start + 1)
    if b'"' in content:
        _check_swallowed_rows(sheet, delimiter)
    if not content.endswith((b"\n", b"\r")) and sheet.frame.height > 1:
        sheet = _marked_if_cut(sheet, content, delimiter, header, top[start:], notes)
    return sheet


def _reader(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _detect_delimiter(sample: str) -> str:
    """Choose the delimiter that gives known headers, or else ask CleverCSV."""
    lines = sample.splitlines(keepends=True)[:HEADER_ROWS]
    top = "".join(lines)
    marks = [mark for mark in _DELIMITERS if mark in top] or [","]
    # The detector takes 0.2 s to load and can fail on a short file, so a known header comes first.
    named = [mark for mark in marks if max(map(known_names, _reader(top, mark)), default=0) > 1]
    if len(marks := named or marks) == 1:
        return marks[0]
    import clevercsv

    below_any_title = "".join(lines[len(lines) // 3 :])
    dialect = clevercsv.Detector().detect(below_any_title, delimiters=marks)
    return str((dialect and dialect.delimiter) or marks[0])


def _records(name: str, text: str, delimiter: str) -> list[list[str]]:
    """Split text into rows of cells. Raise if an unclosed quotation mark swallows rows."""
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


def _read_large(name: str, content: bytes, delimiter: str, header: Row, start: int) -> Sheet | None:
    """Read a large, regular file with Polars. Return None to leave it to the lenient reader."""
    if len(content) < _LARGE_BYTES:
        return None
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        return None
    names = grids.column_names(name, header)
    if len(names) > 20:
        limits.check_grid(name, len(names) * content.count(b"\n"), len(content))
    try:
        frame = pl.read_csv(
            content,
            has_header=False,
            skip_rows=start,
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
    return grids.without_empty(Sheet.of(name, frame, start + 1), header)


def _check_swallowed_rows(sheet: Sheet, delimiter: str) -> None:
    """Raise if two stray quotation marks have made one cell of the rows between them.

    Its row then starts with a whole row of the table and holds another: a line with the table's
    number of cells, and numbers where the table has them.
    """
    frame = sheet.frame
    if frame.width < 2 or frame.width > 200:
        return
    broken = frame.select(pl.any_horizontal(pl.all().str.contains("\n", literal=True))).to_series()
    if not broken.any():
        return
    number = _NUMBER if delimiter == "," else _NUMBER.replace(".", ".,")
    numeric = frame.head(HEADER_ROWS).select(pl.all().str.contains(f"^{number}$").mean() > 0.5)
    if not any(numeric.row(0)):
        return
    mark = re.escape(delimiter) if delimiter == "|" else delimiter
    line = mark.join(
        f"(?:{number})?" if is_number else f"[^{mark}\n]*" for is_number in numeric.row(0)
    )
    suspects = sheet.filter(broken.fill_null(False))
    retyped = pl.concat_str(pl.all().fill_null(""), separator=delimiter)
    second_row = retyped.str.extract(f"(?ms)\\A{line}.*?\n({line})\r?$")
    found = suspects.filter(second_row.str.contains("[0-9]"))
    if found.frame.height:
        raise InputError(
            f"{sheet.name}, row {found.places['row'][0]}: a quotation mark opens a cell that holds "
            "lines like the table's own rows. Remove the mark, or close it on its own line."
        )


def _marked_if_cut(
    sheet: Sheet, content: bytes, delimiter: str, header: Row, top: Sequence[Row], notes: list[Note]
) -> Sheet:
    """Mark a last row that has no line end and too few cells, where the others are whole.

    Its text goes into the place `cut`, which makes the row invalid. If its outcome is among
    the missing cells, it is not scored anyway, and a note is enough.
    """
    line = content[-_SAMPLE_BYTES:].splitlines()[-1].decode(errors="ignore")
    last = next(_reader(line, delimiter), [])
    if not 1 < len(last) < len(header) or line.count('"') % 2:
        return sheet
    if last[0] != sheet.frame[-1, 0] or any(0 < len(row) < len(header) for row in top[:-1]):
        return sheet  # the end of a cell of several lines, or a writer who leaves out blank cells
    row = sheet.places["row"][-1]
    if _names_outcome(header[len(last) :]) and not _names_outcome(header[: len(last)]):
        text = f"{sheet.name} ends before the outcome in row {row}. Check that it is not cut off."
        notes.append(Note("last_row", text))
        return sheet
    cut = pl.when(pl.col("row") == row).then(pl.lit(line))
    return replace(sheet, places=sheet.places.with_columns(cut=cut))


def _names_outcome(header: Row) -> bool:
    """Say whether any of these headers could name the outcome."""
    return any("outcome" in ranks(cell or "") for cell in header)


def _spaced_cells(line: str) -> list[str]:
    """Split a line at spaces. A comment has no cells."""
    if line.lstrip().startswith("#"):
        return []
    if '"' in line:
        return next(_reader(line.strip(), " "))
    return line.split()


def _is_spaced(sample: str) -> bool:
    """Say whether the lines have no delimiter but spaces, and yet are rows of one width."""
    lines = sample.splitlines()[: 10 * HEADER_ROWS]
    rows = [row for row in map(_spaced_cells, lines[:-1] or lines) if row][:HEADER_ROWS]
    data = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    if not rows or re.search(f"[{_DELIMITERS}]", re.sub(r'"[^"\n]*"', "", data)):
        return False
    width = len(rows[-1])
    regular = all(len(row) == width for row in rows[1:]) and len(rows[0]) in (width - 1, width)
    return width > 1 and regular and bool(re.search(f"(?m)(^| ){_NUMBER}( |$)", data))


def _read_spaced(name: str, text: str, notes: list[Note]) -> Sheet:
    """Read a table whose columns are separated by spaces. Raise if a row is short."""
    lines = text.splitlines()
    rows = [_spaced_cells(line) for line in lines]
    first = next(n for n, row in enumerate(rows) if row)
    for position in reversed(range(first)):  # NumPy writes the header as a comment
        labels = lines[position].lstrip("# ").split()
        if len(labels) == len(rows[first]) and known_names(labels) > known_names(rows[first]):
            rows[position] = labels
            break
    header, start = grids.find_header(name, rows, notes)
    # With a cell missing, nothing tells which column each of the others belongs to.
    for number, row in enumerate(rows[start:], start + 1):
        if 0 < len(row) < len(header):
            raise InputError(
                f"{name}, row {number}: it has {len(row)} of {len(header)} cells. "
                "Where spaces separate the columns, write NA for a blank."
            )
    return grids.from_rows(name, header, rows[start:], start + 1)
