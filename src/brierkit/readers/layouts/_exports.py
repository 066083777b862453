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
from brierkit.readers.parse.settle import settle
from brierkit.readers.parse.times import times
from brierkit.readers.tables import Sheet, Table, as_text, find_column, fold, tidy_text

AGAIN = "Export the file again, unedited."
CUT_OFF = "is empty, so the row is cut off or altered"


def with_headers(files: Sequence[File], telling: Collection[str], least: int) -> list[File]:
    """The files with enough of an export's headers. One that lost a column is still the export."""
    wanted = set(map(fold, telling))
    return [file for file in files if len(wanted.intersection(map(fold, file.headers))) >= least]


def with_keys(files: Sequence[File], *keys: str) -> list[File]:
    """The JSON files that have all these keys near their start."""
    marks = [f'"{key}"'.encode() for key in keys]
    return [
        file
        for file in files
        if file.format == "json" and all(file.utf8.find(mark, 0, 8192) >= 0 for mark in marks)
    ]


def stacked(
    files: Sequence[File],
    required: Sequence[str],
    optional: Sequence[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Sheet:
    """Files as one sheet of text, under today's headers. `renamed` maps older ones to those."""
    return Sheet.stack([shaped(file.sheet, required, optional, renamed) for file in files])


def shaped(
    sheet: Sheet,
    required: Sequence[str],
    optional: Sequence[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Sheet:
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
    return column if column.dtype.is_temporal() else tidy_text(column)


def records(name: str, items: Any, key: str) -> list[dict[str, Any]]:
    """The value of a JSON key that must hold a list of objects."""
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"In {name}, {quote(key)} is not a list of records. {AGAIN}")
    return items


def sheet_of(name: str, items: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> Sheet:
    """Some keys of JSON records, as columns of text."""
    if not items:
        return Sheet.of(name, pl.DataFrame(schema=dict.fromkeys(keys, pl.String)))
    chosen = [{key: item.get(key) for key in keys} for item in items]
    return shaped(sheet_of_records(name, chosen, dotted=False), keys)


@dataclass(frozen=True)
class Fault:
    """What is wrong with a column in the marked rows."""

    rows: pl.Series | pl.Expr
    column: str
    reason: str


def blank(*columns: str) -> list[Fault]:
    return [Fault(pl.col(column).is_null(), column, CUT_OFF) for column in columns]


def lacking(sheet: Sheet, column: str, expected: pl.Expr | bool = True) -> Fault:
    """A column that some exports leave out, but none fills in for only some of these rows."""
    cell = pl.col(column)
    return Fault(
        cell.is_null() & cell.is_not_null().any().over(sheet.places["file"]) & expected,
        column,
        CUT_OFF,
    )


def check(sheet: Sheet, faults: Sequence[Fault], skip: bool = False) -> pl.Series:
    """Mark the sound rows. Any other stops the run, unless `skip`."""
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


def numbers(sheet: Sheet, column: str) -> pl.Series:
    read = cells.numbers(sheet.frame[column])
    check(sheet, [Fault(pl.Series(read.bad), column, "is not a number")])
    return pl.Series(column, read.values, nan_to_null=True)


def truths(sheet: Sheet, column: str) -> pl.Series:
    said = pl.Series(column, cells.meanings(sheet.frame[column], {}), nan_to_null=True)
    check(sheet, [Fault(said.is_infinite(), column, "is neither true nor false")])
    return said == 1


def moments(
    sheet: Sheet, reading: ReadOptions, *columns: str, ends: Collection[str] = ()
) -> pl.DataFrame:
    """Columns of times that a reader must compare. In `ends`, a bare date is its last instant."""
    roles = dict(zip(("time", "until", "opens", "closes", "resolves"), columns, strict=False))
    how = settle(Table.of(sheet, **roles), reading)
    if how.unsure_date:
        raise InputError("The order of day and month cannot be told.", [how.unsure_date])
    read = {
        name: times(sheet.frame[name], reading.timezone, day_first=how.day_first, end=name in ends)
        for name in columns
    }
    check(sheet, [Fault(pl.Series(t.bad), name, "is not a whole date") for name, t in read.items()])
    return pl.DataFrame({name: found.values for name, found in read.items()})


def noted(count: int, code: str, message: str) -> list[Note]:
    """A note about some rows, if there are any. `{}` in the message stands for their number."""
    return [Note(code, message.format(plural(count, "row")))] if count else []


def person(name: str, user: str) -> pl.Expr:
    """A display name, with the user's id where two share it or there is none."""
    shared = pl.when(pl.col(user).n_unique().over(name) > 1).then(pl.format("{} ({})", name, user))
    return pl.coalesce(shared, name, user).alias(name)
