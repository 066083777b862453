"""From a source to its tables: those of recognised exports, and plain ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, listing
from brierkit.readers import layouts
from brierkit.readers.files.sources import File, expand
from brierkit.readers.infer.given import GivenColumns
from brierkit.readers.infer.plain import Purpose, read_plain
from brierkit.readers.infer.shapes import recast
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.finish import EXCLUDED_COLUMNS
from brierkit.readers.tables import Sheet, Table

_NO_ROWS = {"q": pl.String, "p": pl.Float64}


@dataclass(frozen=True)
class Found:
    """The input's tables with their roles, before any cell is parsed."""

    forecasts: list[Table]
    questions: list[Table]
    exports: dict[str, layouts.Export]
    notes: list[Note]
    files: tuple[str, ...]


def find_tables(source: Any, reading: ReadOptions, purpose: Purpose | None = None) -> Found:
    """Open a source, and find each table's roles."""
    purpose = purpose or Purpose()
    unfinished = purpose.unfinished
    files = [file for file in expand(source, reading=reading) if not _lists_exclusions(file)]
    if not files:
        raise InputError("This is the list of rows that tidy left out. Give its whole folder.")
    listed = (
        [] if reading.questions is None else expand(reading.questions, "the questions", reading)
    )
    if tidied := [file for file in files if file.is_tidy_questions and len(files) > 1]:
        files, listed = [file for file in files if file not in tidied], listed + tidied
    exports = layouts.claim(files + listed, reading)
    claimed = {file for export in exports.values() for file in export.claimed}
    forecasts = [table for export in exports.values() for table in export.forecasts]
    questions = [table for export in exports.values() for table in export.questions]
    notes = [note for export in exports.values() for note in export.notes]
    folders = {file.name.partition("/")[0] for file in claimed if file.member}
    passed = [
        f for f in files if f.member and f not in claimed and f.name.partition("/")[0] in folders
    ]
    if shown := [file.name for file in passed if file.suffix not in (".md", ".txt")]:
        notes.append(
            Note("unread_files", f"No part of the export, and unread: {listing(shown, 5)}.")
        )
    done = claimed.union(passed)
    used = [file for file in files + listed if file in claimed or file not in done]
    names = tuple(file.name for file in used)
    files, listed = ([file for file in some if file not in done] for some in (files, listed))
    sheets = [table.own.columns for table in forecasts + questions]
    if reading.columns:
        forecasts, questions = recast(forecasts, questions, reading)
    if files or listed:
        plain = read_plain(files, listed, reading, forecasts + questions, purpose)
        sheets += [sheet.frame.columns for sheet in plain.sheets]
        for identify in filter(None, (export.identify for export in exports.values())):
            plain.forecasts = [_identified(table, identify) for table in plain.forecasts]
        for link in filter(None, (export.link for export in exports.values())):
            plain.forecasts = [_linked(table, link) for table in plain.forecasts]
            plain.questions = [_linked(table, link) for table in plain.questions]
        forecasts, questions = plain.forecasts + forecasts, plain.questions + questions
        notes += plain.notes
    GivenColumns.of(reading).check(names[0], sheets)
    if unfinished and not forecasts and questions:
        forecasts = [
            Table.of(Sheet.of(names[0], pl.DataFrame(schema=_NO_ROWS)), question="q", p="p")
        ]
        forecasts = [replace(forecasts[0], own=pl.DataFrame(), columns={})]
    elif not any(map(len, forecasts)):
        raise InputError(f"There are no forecasts in {listing(names)}, only headers or questions.")
    _check_roles(forecasts, questions, reading, unfinished)
    _check_market_options(forecasts, reading, {n for e in exports.values() for n in e.applied})
    notes += [note for file in used for note in file.notes]
    return Found(forecasts, questions, exports, notes, names)


def _lists_exclusions(file: File) -> bool:
    """The rows that `tidy` left out are no input, though they keep their columns."""
    return file.stem == "excluded" and file.headers[: len(EXCLUDED_COLUMNS)] == EXCLUDED_COLUMNS


def _linked(table: Table, link: Callable[[pl.Series], pl.Series]) -> Table:
    return replace(table, cells=table.cells.with_columns(question=link(table.cells["question"])))


def _identified(table: Table, identify: Callable[[pl.DataFrame], pl.Series | None]) -> Table:
    """Give a table that names no questions the ids of an export's."""
    if "question" in table.columns or (ids := identify(table.own)) is None:
        return table
    columns = {**table.columns, "question": ids.name}
    return replace(table, cells=table.cells.with_columns(question=ids), columns=columns)


def _check_roles(
    forecasts: Sequence[Table], questions: Sequence[Table], reading: ReadOptions, unfinished: bool
) -> None:
    waived = unfinished or GivenColumns.of(reading).given.get("outcome") == ""
    if not waived and not any("outcome" in table for table in (*forecasts, *questions)):
        table = (questions or forecasts)[0]
        raise InputError(
            f"No column of {table.name} is clearly the outcome. Name it with --col "
            "outcome=COLUMN, work it out as in --col 'outcome=COLUMN > 0', or give a table of "
            "outcomes with --questions FILE. "
            f"The columns are {listing(table.own.columns, 20)}."
        )
    if reading.verdict == "correct" and not any("outcome" in table for table in forecasts):
        raise UsageError("--verdict correct needs each verdict in the row of its forecast.")


def _check_market_options(
    forecasts: Sequence[Table], reading: ReadOptions, applied: set[str]
) -> None:
    wanted = {name for name in reading.specs() if getattr(reading, name) is not None} - applied
    if "stale_days" in wanted:
        raise UsageError(
            "--stale-days is for market folders and replies. For a table, use --max-age."
        )
    for name, role in (("max_spread", "bid"), ("min_liquidity", "liquidity")):
        if name in wanted and not any(role in table for table in forecasts):
            raise UsageError(
                f"{reading.flag(name)} needs a {role} column. Name it with --col {role}=COLUMN."
            )
