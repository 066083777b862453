"""The whole way from a source to `Forecasts`: find the tables, settle them, and build."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note
from brierkit.errors import InputError, Problem, UsageError, listing
from brierkit.readers import layouts
from brierkit.readers.files.sources import File, expand
from brierkit.readers.filters import kept_rows
from brierkit.readers.infer.given import GivenColumns
from brierkit.readers.infer.plain import Purpose, read_plain
from brierkit.readers.infer.shapes import recast
from brierkit.readers.offers import read_or_offer
from brierkit.readers.options import AmbiguityError, ReadOptions
from brierkit.readers.parse.cleanup import oldest_first
from brierkit.readers.parse.dialect import Dialect, infer_dialects
from brierkit.readers.parse.outcomes import check_verdicts, read_outcomes
from brierkit.readers.parse.output import EXCLUDED, EXCLUDED_COLUMNS, finish, listed_rows
from brierkit.readers.parse.questions import (
    Facts,
    exclude_invalid_questions,
    exclude_unlisted,
    forecast_questions,
)
from brierkit.readers.parse.rows import (
    Ledger,
    Part,
    raise_if_invalid,
    read_details,
    read_forecasts,
    reject_untimed,
)
from brierkit.readers.parse.times import DATE_ORDERS
from brierkit.readers.parse.vectors import assemble
from brierkit.readers.tables import Sheet, Table, stack, tidy_text

_PRICE_LAYOUTS = ("football", "kalshi", "manifold", "polymarket")


@dataclass(frozen=True)
class InputTables:
    """The input's tables with their roles, before any cell is parsed."""

    forecasts: list[Table]
    questions: list[Table]
    exports: dict[str, layouts.Export]
    notes: list[Note]
    files: tuple[str, ...]


def read(
    source: Any, reading: ReadOptions | None = None, purpose: Purpose | None = None
) -> Forecasts:
    """Read and check forecasts in memory. Where the input is ambiguous, offer its readings."""
    reading = reading or ReadOptions()
    # Opened once, so that each reading that is tried finds the files loaded.
    files = expand(source, reading=reading)
    if reading.questions is not None:
        reading = replace(reading, questions=expand(reading.questions, "the questions", reading))
    return read_or_offer(lambda options: read_in_memory(files, options, purpose), reading)


def read_in_memory(source: Any, options: ReadOptions, purpose: Purpose | None) -> Forecasts:
    """Read a source in one way. Raise `AmbiguityError` if that leaves something in doubt."""
    return build_found(find_tables(source, options, purpose), options)


def build_found(
    found: InputTables, reading: ReadOptions, settled: Sequence[Dialect] | None = None
) -> Forecasts:
    """Filter, settle and build. For a part of a larger input, `settled` says how to read each of
    its tables, forecasts first, and the part may then come to nothing."""
    whole = settled is None
    forecasts, questions, left_out, filtered_ids = apply_where(found, reading, whole)
    if settled is None:
        parts = [
            [part for table in some for part in infer_dialects(table, reading)]
            for some in (forecasts, questions)
        ]
        settled = [how for _, how in parts[0] + parts[1]]
    else:
        paired = list(zip(forecasts + questions, settled, strict=True))
        parts = [paired[: len(forecasts)], paired[len(forecasts) :]]
    built = partial(
        build, reading=reading, filtered=filtered_ids, typed=whole and not found.exports
    )
    data = built(*parts)
    if not found.exports and not reading.keep_row_order:
        data = oldest_first(data)
    notes = [*found.notes, *(note for how in settled for note in how.notes), *data.notes]
    if unsure := next((how.unsure_date for how in settled if how.unsure_date), None):
        notes.append(_unsure_dates(data, parts, built, unsure))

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
        reading=replace(reading, questions=None),
        timezone=settled[0].reading.timezone,
        layout=next(iter(found.exports), None),
        attachments=attachments,
        priced=any(name.startswith(_PRICE_LAYOUTS) for name in found.exports)
        or any(_holds_prices(table, how) for table, how in parts[0]),
    )
    if whole and data.counts.excluded.get("no_question") and data.forecasts.is_empty():
        unmatched = next(note.message for note in notes if note.code == "no_question")
        raise InputError(f"{unmatched} No forecast is left. Check --col question=COLUMN.")
    return data


def apply_where(
    found: InputTables, reading: ReadOptions, whole: bool
) -> tuple[list[Table], list[Table], list[Table], pl.Series | None]:
    """The tables after --where, the forecasts that it left out, and the questions that it did."""
    if not reading.where:
        return found.forecasts, found.questions, [], None
    tables, count = found.forecasts + found.questions, len(found.forecasts)
    masks = kept_rows(tables, reading.where, strict=whole)
    kept = [table.take(np.flatnonzero(keep)) for table, keep in zip(tables, masks, strict=True)]
    out = [table.take(np.flatnonzero(~keep)) for table, keep in zip(tables, masks, strict=True)]
    if whole and any(map(len, found.forecasts)) and not any(map(len, kept[:count])):
        raise UsageError(f"No forecast passes every --where: {listing(reading.where)}.")
    ids = [tidy_text(table.cells["question"]) for table in out[count:]]
    return kept[:count], kept[count:], out[:count], pl.concat(ids) if ids else None


def _holds_prices(table: Table, how: Dialect) -> bool:
    if "bid" in table or how.unit not in ("fraction", "percent"):
        return True
    return "p" in table and "¢" in str(table.cells["p"].head(20).to_list())


def _rows_in(table: Table) -> int:
    return int(table.cells["rows"].fill_null(1).sum()) if "rows" in table else len(table)


def _roles(found: InputTables) -> dict[str, str]:
    roles: dict[str, dict[str, None]] = {}
    for table in found.forecasts + found.questions:
        for role, column in table.columns.items():
            roles.setdefault(role, {})[column] = None
    return {role: " or ".join(list(columns)[:4]) for role, columns in roles.items()}


def _unsure_dates(
    data: Forecasts, parts: list[list[Part]], built: Callable[..., Forecasts], date: Problem
) -> Note:
    """Dates that nothing settles are let through only if both readings put events in one order."""
    flipped = [
        [(table, replace(how, day_first=True) if how.unsure_date else how) for table, how in some]
        for some in parts
    ]
    if not _order_of_events(data).equals(_order_of_events(built(*flipped))):
        raise AmbiguityError(
            "The order of day and month cannot be told, and it matters here.",
            [date],
            DATE_ORDERS,
        )
    return Note("date_order", f"No date tells day from month; the month is taken as first. {date}")


def _order_of_events(data: Forecasts) -> pl.DataFrame:
    """What a score of each first forecast depends on. Updates depend on the times themselves."""
    ends = data.questions.select("opens", end=pl.min_horizontal("closes", "resolves"))
    events = ends[data.forecasts["question"]].hstack(data.forecasts)
    events = events.with_columns(time=pl.col("time") if "time" in events else pl.col("opens"))
    updated = pl.struct("question", "forecaster").is_duplicated()
    when = pl.col("time").to_physical()
    if "record" in events:  # a form or samples depend only on the order of an answer's rows
        turn = when.rank("ordinal").over("question", "forecaster").cast(pl.Int64)
        when = pl.when(pl.col("record").is_in(["form", "samples"])).then(turn).otherwise(when)
    return events.select(
        late=pl.col("time") >= pl.col("end"),
        backwards=pl.col("opens") >= pl.col("end"),
        updates=pl.when(updated).then(when),
    )


_NO_ROWS = {"q": pl.String, "p": pl.Float64}


def find_tables(source: Any, reading: ReadOptions, purpose: Purpose | None = None) -> InputTables:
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
    return InputTables(forecasts, questions, exports, notes, names)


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


def build(
    forecasts: Sequence[Part],
    questions: Sequence[Part],
    reading: ReadOptions,
    filtered: pl.Series | None,
    typed: bool,
) -> Forecasts:
    """`filtered` holds the ids of the questions that --where took out of the questions tables.

    `typed` says that names may have been typed by hand, and that every row is here to compare.
    """
    ledger = Ledger(forecasts)
    rows = read_forecasts(ledger, reading, [table for table, _ in questions] if typed else None)
    facts = Facts(ledger, rows, questions, reading)
    if questions:
        exclude_unlisted(ledger, rows, facts, filtered)
    read_details(ledger, rows)
    facts.require(forecast_questions(ledger, rows, facts))
    facts.read()
    exclude_invalid_questions(ledger, rows, facts)
    vectors = assemble(ledger, rows, facts, reading)
    reject_untimed(ledger, rows, vectors.leader)
    facts.require(forecast_questions(ledger, rows, facts))
    read_outcomes(facts, vectors, [table for table, _ in forecasts if table.headers])
    exclude_invalid_questions(ledger, rows, facts)
    check_verdicts(ledger, rows, facts, vectors)
    if not reading.skip_invalid:
        raise_if_invalid(facts.ledger, ledger)
    return finish(ledger, rows, facts, vectors)
