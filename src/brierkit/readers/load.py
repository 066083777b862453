"""The whole way from a source to `Forecasts`: find the tables, settle them, and build."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note
from brierkit.errors import InputError, Problem, UsageError, listing
from brierkit.readers import cells, layouts
from brierkit.readers.build import build
from brierkit.readers.filters import kept_rows
from brierkit.readers.finish import EXCLUDED, listed_rows
from brierkit.readers.ledger import Part
from brierkit.readers.plain import read_plain
from brierkit.readers.ragged import Ragged
from brierkit.readers.reading import Reading
from brierkit.readers.roles import Named
from brierkit.readers.rows import NOT_A_PROBABILITY
from brierkit.readers.settle import settle, settle_files
from brierkit.readers.shapes import recast
from brierkit.readers.sources import expand
from brierkit.readers.tables import Sheet, Table, as_text, stack, tidy_text

_NO_ROWS = {"q": pl.String, "p": pl.Float64}


@dataclass(frozen=True)
class Found:
    """The input's tables with their roles, before any cell is parsed."""

    forecasts: list[Table]
    questions: list[Table]
    exports: dict[str, layouts.Export]
    notes: list[Note]
    files: tuple[str, ...]


def read(
    source: Any,
    reading: Reading | None = None,
    *,
    name_by_file: bool = False,
    unfinished: bool = False,
) -> Forecasts:
    """Read and check forecasts. `name_by_file` calls an unnamed forecaster by their file.

    An `unfinished` input needs no outcomes, and may be a table of questions alone.
    """
    reading = reading or Reading()
    found = find_tables(source, reading, name_by_file=name_by_file, unfinished=unfinished)
    forecasts, questions, left_out, filtered_ids = _filtered(found, reading)
    parts = [
        [part for table in some for part in settle_files(table, reading)]
        for some in (forecasts, questions)
    ]
    data = build(parts[0], parts[1], reading, filtered_ids)
    settled = [how for _, how in parts[0] + parts[1]]
    notes = [*found.notes, *(note for how in settled for note in how.notes), *data.notes]
    if unsure := next((how.unsure_date for how in settled if how.unsure_date), None):
        notes.append(_unsure_dates(data, parts, reading, filtered_ids, unsure))

    excluded = Counter(filtered=sum(_rows_in(table) for table in left_out))
    attachments = dict(data.attachments)
    if left_out:
        listed = [listed_rows(table, "filtered") for table in left_out]
        attachments[EXCLUDED] = stack([*listed, *attachments.values()])
    for export in found.exports.values():
        excluded.update(export.excluded)
        attachments |= export.attachments
    data = replace(
        data,
        counts=data.counts + Counts(excluded.total(), excluded),
        roles=_roles(found),
        notes=tuple(dict.fromkeys(notes)),
        files=found.files,
        timezone=settled[0].reading.timezone,
        layout=next(iter(found.exports), None),
        attachments=attachments,
    )
    if data.counts.excluded.get("no_question") and data.forecasts.is_empty():
        unmatched = next(note.message for note in notes if note.code == "no_question")
        raise InputError(f"{unmatched} No forecast is left. Check --col question=COLUMN.")
    return data


def find_tables(
    source: Any, reading: Reading, *, name_by_file: bool = False, unfinished: bool = False
) -> Found:
    files = expand(source)
    listed = [] if reading.questions is None else expand(reading.questions, "the questions")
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
    names = tuple(file.name for file in files + listed if file in claimed or file not in done)
    files, listed = ([file for file in some if file not in done] for some in (files, listed))
    sheets = [Sheet.of(table.name, table.own) for table in forecasts + questions]
    if reading.columns:
        forecasts, questions = recast(forecasts, questions, reading)
    if files or listed:
        plain = read_plain(files, listed, reading, forecasts + questions, name_by_file, unfinished)
        sheets += plain.sheets
        forecasts, questions = plain.forecasts + forecasts, plain.questions + questions
        notes += plain.notes
    Named.of(reading).check(sheets)
    if unfinished and not forecasts and questions:
        forecasts = [
            Table.of(Sheet.of(names[0], pl.DataFrame(schema=_NO_ROWS)), question="q", p="p")
        ]
        forecasts = [replace(forecasts[0], own=pl.DataFrame(), columns={})]
    elif not any(map(len, forecasts)):
        raise InputError(f"There are no forecasts in {listing(names)}, only headers or questions.")
    _check_roles(forecasts, questions, reading, unfinished)
    return Found(forecasts, questions, exports, notes, names)


def _check_roles(
    forecasts: Sequence[Table], questions: Sequence[Table], reading: Reading, unfinished: bool
) -> None:
    waived = unfinished or Named.of(reading).given.get("outcome") == ""
    if not waived and not any("outcome" in table for table in (*forecasts, *questions)):
        table = (questions or forecasts)[0]
        raise InputError(
            f"No column of {table.name} is clearly the outcome. Name it with --col "
            "outcome=COLUMN, or give a table of outcomes with --questions FILE. "
            f"The columns are {listing(table.own.columns, 20)}."
        )
    if reading.verdict == "correct" and not any("outcome" in table for table in forecasts):
        raise UsageError("--verdict correct needs each verdict in the row of its forecast.")
    for name, role in (("max_spread", "bid"), ("min_liquidity", "liquidity")):
        if getattr(reading, name) is not None and not any(role in table for table in forecasts):
            raise UsageError(
                f"{reading.flag(name)} needs a {role} column. Name it with --col {role}=COLUMN."
            )


def _filtered(
    found: Found, reading: Reading
) -> tuple[list[Table], list[Table], list[Table], pl.Series | None]:
    """The tables after --where, the forecasts that it left out, and the questions that it did."""
    if not reading.where:
        return found.forecasts, found.questions, [], None
    tables, count = found.forecasts + found.questions, len(found.forecasts)
    masks = kept_rows(tables, reading.where)
    kept = [table.take(np.flatnonzero(keep)) for table, keep in zip(tables, masks, strict=True)]
    out = [table.take(np.flatnonzero(~keep)) for table, keep in zip(tables, masks, strict=True)]
    if any(map(len, found.forecasts)) and not any(map(len, kept[:count])):
        raise UsageError(f"No forecast passes every --where: {listing(reading.where)}.")
    ids = [tidy_text(table.cells["question"]) for table in out[count:]]
    return kept[:count], kept[count:], out[:count], pl.concat(ids) if ids else None


def _rows_in(table: Table) -> int:
    return int(table.cells["rows"].fill_null(1).sum()) if "rows" in table else len(table)


def _roles(found: Found) -> dict[str, str]:
    roles: dict[str, dict[str, None]] = {}
    for table in found.forecasts + found.questions:
        for role, column in table.columns.items():
            roles.setdefault(role, {})[column] = None
    return {role: " or ".join(list(columns)[:4]) for role, columns in roles.items()}


def _unsure_dates(
    data: Forecasts,
    parts: list[list[Part]],
    reading: Reading,
    filtered: pl.Series | None,
    date: Problem,
) -> Note:
    """Dates that nothing settles are let through only if both readings put events in one order."""
    flipped = [
        [(table, replace(how, day_first=True) if how.unsure_date else how) for table, how in some]
        for some in parts
    ]
    if not _order_of_events(data).equals(
        _order_of_events(build(flipped[0], flipped[1], reading, filtered))
    ):
        raise InputError("The order of day and month cannot be told, and it matters here.", [date])
    return Note("date_order", f"No date tells day from month; the month is taken as first. {date}")


def _order_of_events(data: Forecasts) -> pl.DataFrame:
    """What a score of each first forecast depends on. Updates depend on the times themselves."""
    ends = data.questions.select("opens", end=pl.min_horizontal("closes", "resolves"))
    events = ends[data.forecasts["question"]].hstack(data.forecasts)
    events = events.with_columns(time=pl.col("time") if "time" in events else pl.col("opens"))
    updated = pl.struct("question", "forecaster").is_duplicated()
    return events.select(
        late=pl.col("time") >= pl.col("end"),
        backwards=pl.col("opens") >= pl.col("end"),
        updates=pl.when(updated).then("time"),
    )


def parse_probabilities(
    column: pl.Series, data: Forecasts, rows: pl.Series | None = None
) -> pl.Series:
    """Another column of the input as probabilities, or as lists of them. Blanks are null.

    Its unit is told from its own cells. `rows` are its cells' row numbers, for messages.
    """
    name = data.files[0] if data.files else "the data"
    some = column.drop_nulls().head(20).to_list() if column.dtype == pl.String else []
    listed = column.dtype.is_nested() or any(text.lstrip().startswith("[") for text in some)
    sheet = Sheet.of(name, column.to_frame())
    if rows is not None:
        sheet = replace(sheet, places=sheet.places.with_columns(row=rows))
    table = Table.of(sheet, **{"probabilities" if listed else "p": column})
    unit = settle(table, Reading()).unit
    lists = cells.number_lists(column) if listed else None
    flat = column if lists is None else lists.explode(empty_as_null=False, keep_nulls=False)
    read = cells.probabilities(flat, unit)
    sizes = None if lists is None else lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    bad = read.bad if sizes is None else Ragged(read.values, sizes).any(read.bad)
    if bad.any():
        places = np.flatnonzero(bad)[:10]
        problems = [
            Problem(
                name,
                None if rows is None else rows[int(place)],
                column.name,
                text,
                *NOT_A_PROBABILITY,
            )
            for place, text in zip(places, as_text(column.gather(places)), strict=True)
        ]
        raise InputError(f"The column {column.name!r} cannot be read as probabilities.", problems)
    if sizes is None:
        return pl.Series(column.name, read.values, nan_to_null=True)
    filled = Ragged(read.values, sizes).any(~np.isnan(read.values))
    return (
        Ragged(np.nan_to_num(read.values), sizes)
        .filter(filled, blank=True)
        .series()
        .rename(column.name)
    )
