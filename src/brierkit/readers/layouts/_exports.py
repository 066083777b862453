"""What the readers of platforms' exports share: finding their files, and refusing damaged ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from brierkit.data import Note, plural
from brierkit.errors import SHOWN_PROBLEMS, InputError, Problem, quote
from brierkit.readers.files.records import sheet_of_records
from brierkit.readers.files.sources import File
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.dialect import infer_dialect
from brierkit.readers.parse.times import times
from brierkit.readers.tables import Sheet, Table, as_text, find_column, fold, tidy_text

AGAIN = "Export the file again, unedited."
CUT_OFF = "is empty, so the row is cut off or altered"


def with_headers(files: Sequence[File], telling: Collection[str], least: int) -> list[File]:
    """Return the files that have at least `least` of the `telling` headers.

    An export that lost a column is then still recognised, and gets an error that names the column.
    """
    wanted = set(map(fold, telling))
    return [file for file in files if len(wanted.intersection(map(fold, file.headers))) >= least]


def with_keys(files: Sequence[File], *keys: str) -> list[File]:
    """Return the JSON files that have all these keys near their start."""
    marks = [f'"{key}"'.encode() for key in keys]
    return [
        file
        for file in files
        if file.format == "json" and all(file.utf8.find(mark, 0, 8192) >= 0 for mark in marks)
    ]


def stack_files(
    files: Sequence[File],
    required: Sequence[str],
    optional: Sequence[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Sheet:
    """Stack files into one sheet, after applying `require_columns` to each."""
    return Sheet.stack([require_columns(file.sheet, required, optional, renamed) for file in files])


def require_columns(
    sheet: Sheet,
    required: Sequence[str],
    optional: Sequence[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Sheet:
    """Give a sheet these columns as text, or raise if a required one is missing.

    Headers match whatever their case. A missing optional column is added as nulls. `renamed` maps
    an older export's headers to today's.
    """
    frame = sheet.frame
    for old, name in [*((n, n) for n in (*required, *optional)), *(renamed or {}).items()]:
        if name not in frame and (found := find_column(old, frame.columns)):
            frame = frame.rename({found: name})
    for name in required:
        if name not in frame:
            raise InputError(f"{sheet.name} has no column {quote(name)}. {AGAIN}")
    absent = pl.Series(dtype=pl.String).clear(frame.height)
    columns = (_text(frame.get_column(n, default=absent)).alias(n) for n in (*required, *optional))
    return Sheet(sheet.name, frame.with_columns(columns), sheet.places)


def _text(column: pl.Series) -> pl.Series:
    """Convert a column to trimmed text, unless it holds dates or times."""
    return column if column.dtype.is_temporal() else tidy_text(column)


def require_records(name: str, items: Any, key: str) -> list[dict[str, Any]]:
    """Return the value of a JSON key, or raise if it is not a list of objects."""
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"In {name}, {quote(key)} is not a list of records. {AGAIN}")
    return items


def sheet_of(name: str, items: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> Sheet:
    """Make a sheet of text from these keys of JSON records."""
    if not items:
        return Sheet.of(name, pl.DataFrame(schema=dict.fromkeys(keys, pl.String)))
    chosen = [{key: item.get(key) for key in keys} for item in items]
    return require_columns(sheet_of_records(name, chosen, dotted=False), keys)


@dataclass(frozen=True)
class Fault:
    """What is wrong with a column in the marked rows."""

    rows: pl.Series | pl.Expr
    column: str
    reason: str


def blank(*columns: str) -> list[Fault]:
    """Return a fault for each of these columns, in the rows where it is empty."""
    return [Fault(pl.col(column).is_null(), column, CUT_OFF) for column in columns]


def partly_blank(sheet: Sheet, column: str, expected: pl.Expr | bool = True) -> Fault:
    """Return a fault for the empty cells of a column that is filled elsewhere in their file.

    Some exports leave the column out, but none fills it in only some of the `expected` rows.
    """
    cell = pl.col(column)
    return Fault(
        cell.is_null() & cell.is_not_null().any().over(sheet.places["file"]) & expected,
        column,
        CUT_OFF,
    )


def check_rows(sheet: Sheet, faults: Sequence[Fault], skip: bool = False) -> pl.Series:
    """Flag the rows that have none of these faults. Raise if any has one, unless `skip`."""
    sound, problems = pl.repeat(True, sheet.frame.height, eager=True), []
    if "overflow" in sheet.places:
        shifted = sheet.places["overflow"].is_not_null()
        faults = [Fault(shifted, sheet.frame.columns[-1], "has cells after it"), *faults]
    for fault in faults:
        marked = sheet.frame.with_columns(_bad=fault.rows)["_bad"].fill_null(False) & sound
        sound &= ~marked
        shown = sheet.take(marked.arg_true().head(SHOWN_PROBLEMS))
        places, values = shown.places.select("file", "row"), as_text(shown.frame[fault.column])
        problems += [
            Problem(file, row, fault.column, value, fault.reason, AGAIN)
            for (file, row), value in zip(places.iter_rows(), values, strict=True)
        ]
    if problems and not skip:
        problems.sort(key=lambda problem: (problem.file, problem.row))
        raise InputError(f"{plural(int((~sound).sum()), 'row')} cannot be read.", problems)
    return sound


def parse_numbers(sheet: Sheet, column: str) -> pl.Series:
    """Parse a column of numbers, raising on a cell that is not one."""
    read = cells.numbers(sheet.frame[column])
    check_rows(sheet, [Fault(pl.Series(read.bad), column, "is not a number")])
    return pl.Series(column, read.values, nan_to_null=True)


def parse_flags(sheet: Sheet, column: str) -> pl.Series:
    """Parse a column of true and false, raising on a cell that is neither."""
    said = pl.Series(column, cells.meanings(sheet.frame[column], {}), nan_to_null=True)
    check_rows(sheet, [Fault(said.is_infinite(), column, "is neither true nor false")])
    return said == 1


def parse_times(
    sheet: Sheet, reading: ReadOptions, *columns: str, ends: Collection[str] = ()
) -> pl.DataFrame:
    """Parse up to five columns of times, with one order of day and month for all of them.

    In the columns named in `ends`, a bare date means its last instant.
    """
    roles = dict(zip(("time", "until", "opens", "closes", "resolves"), columns, strict=False))
    how = infer_dialect(Table.of(sheet, **roles), reading)
    if how.unsure_date:
        raise InputError("The order of day and month cannot be told.", [how.unsure_date])
    read = {
        name: times(sheet.frame[name], reading.timezone, day_first=how.day_first, end=name in ends)
        for name in columns
    }
    check_rows(
        sheet, [Fault(pl.Series(t.bad), name, "is not a whole date") for name, t in read.items()]
    )
    return pl.DataFrame({name: found.values for name, found in read.items()})


def row_count_note(count: int, code: str, message: str) -> list[Note]:
    """Return a note about `count` rows, or none if there are none. `{}` stands for "3 rows"."""
    if not count:
        return []
    return [Note(code, message.format(plural(count, "row")))]


def display_name(name: str, user: str) -> pl.Expr:
    """Select each user's name, adding their id where two share a name or it is missing."""
    shared = pl.when(pl.col(user).n_unique().over(name) > 1).then(pl.format("{} ({})", name, user))
    return pl.coalesce(shared, name, user).alias(name)
