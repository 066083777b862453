"""The driver that turns a source into `Forecasts`.

1. `find_tables` opens the files and gives each column its role.
2. `apply_where` filters the rows.
3. `infer_dialects` decides each table's unit, decimal mark and order of day and month.
4. `parse_tables` parses and checks the cells.

`build_forecasts` runs steps 2 to 4. `brierkit.large` runs the same steps: the first on a sample,
the third on a few rows of evidence, and the last on each partition.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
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
from brierkit.readers.parse.dialect import Dialect, TableAndDialect, infer_dialects
from brierkit.readers.parse.outcomes import check_verdicts, read_outcomes
from brierkit.readers.parse.output import EXCLUDED, EXCLUDED_COLUMNS, list_excluded, to_forecasts
from brierkit.readers.parse.questions import (
    QuestionData,
    exclude_invalid_questions,
    exclude_unlisted,
    questions_with_forecasts,
)
from brierkit.readers.parse.rows import (
    RowStatus,
    raise_if_invalid,
    read_details,
    read_forecasts,
    reject_untimed,
)
from brierkit.readers.parse.times import DATE_ORDERS
from brierkit.readers.parse.unanswered import fill_and_count, refused_questions, set_aside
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


@dataclass(frozen=True)
class FilteredTables:
    """The tables after --where, and what it removed."""

    forecasts: list[Table]
    questions: list[Table]
    removed_forecasts: list[Table]
    removed_ids: pl.Series | None  # of the rows that it removed from the questions tables


def read(
    source: Any, options: ReadOptions | None = None, purpose: Purpose | None = None
) -> Forecasts:
    """Read and check forecasts in memory. Where the input is ambiguous, offer its readings."""
    options = options or ReadOptions()
    # Opened once, so that each reading that is tried finds the files loaded.
    files = expand(source, "the data", options)
    if options.questions is not None:
        options = replace(options, questions=expand(options.questions, "the questions", options))
    return read_or_offer(lambda tried: read_in_memory(files, tried, purpose), options)


def read_in_memory(source: Any, options: ReadOptions, purpose: Purpose | None) -> Forecasts:
    """Read a source with these options. Raise `AmbiguityError` if they leave a choice open."""
    return build_forecasts(find_tables(source, options, purpose), options)


def find_tables(source: Any, options: ReadOptions, purpose: Purpose | None = None) -> InputTables:
    """Open a source and give each column its role, by a known layout or else by inference."""
    purpose = purpose or Purpose()
    files, question_files = _open_files(source, options)

    exports = layouts.claim(files + question_files, options)
    forecasts = [table for export in exports.values() for table in export.forecasts]
    questions = [table for export in exports.values() for table in export.questions]
    notes = [note for export in exports.values() for note in export.notes]
    claimed = {file for export in exports.values() for file in export.claimed}
    ignored = _others_in_export_folders(files, claimed, notes)
    used = [file for file in files + question_files if file not in ignored]
    names = tuple(file.name for file in used)
    headers = [table.own.columns for table in forecasts + questions]
    if options.columns:
        forecasts, questions = recast(forecasts, questions, options)

    files = [file for file in files if file not in claimed and file not in ignored]
    question_files = [file for file in question_files if file not in claimed]
    if files or question_files:
        plain = read_plain(files, question_files, options, forecasts + questions, purpose)
        headers += [sheet.frame.columns for sheet in plain.sheets]
        forecasts = _with_export_ids(plain.forecasts, exports, identify=True) + forecasts
        questions = _with_export_ids(plain.questions, exports, identify=False) + questions
        notes += plain.notes

    GivenColumns.of(options).check(names[0], headers)
    if purpose.unfinished and not forecasts and questions:
        forecasts = [_empty_forecasts(names[0])]
    elif not any(map(len, forecasts)):
        raise InputError(f"There are no forecasts in {listing(names)}, only headers or questions.")
    _check_roles(forecasts, questions, options, purpose.unfinished)
    applied = {name for export in exports.values() for name in export.applied}
    _check_market_options(forecasts, options, applied)
    notes += [note for file in used for note in file.notes]
    return InputTables(forecasts, questions, exports, notes, names)


def build_forecasts(
    tables: InputTables, options: ReadOptions, dialects: Sequence[Dialect] | None = None
) -> Forecasts:
    """Filter the tables, infer their dialects, parse them, and record how they were read.

    A partition of a large input comes with `dialects`, one for each table, forecasts first. It
    may have no rows left, which for a whole input is an error.
    """
    whole = dialects is None
    kept = apply_where(tables, options, whole)
    if dialects is None:
        forecasts = infer_dialects(kept.forecasts, options)
        questions = infer_dialects(kept.questions, options)
        dialects = [dialect for _, dialect in forecasts + questions]
    else:
        paired = list(zip(kept.forecasts + kept.questions, dialects, strict=True))
        forecasts, questions = paired[: len(kept.forecasts)], paired[len(kept.forecasts) :]

    merge_spellings = whole and not tables.exports
    data = parse_tables(forecasts, questions, options, kept.removed_ids, merge_spellings)
    if not tables.exports and not dialects[0].options.keep_row_order:
        data = oldest_first(data)
    notes = [*tables.notes, *(note for dialect in dialects for note in dialect.notes), *data.notes]
    if unsure := next((dialect.unsure_date for dialect in dialects if dialect.unsure_date), None):
        day_first = parse_tables(
            _day_first(forecasts), _day_first(questions), options, kept.removed_ids, merge_spellings
        )
        notes.append(_check_date_order(data, day_first, unsure))

    data = _count_earlier_exclusions(data, kept.removed_forecasts, tables.exports.values())
    data = replace(
        data,
        roles=_roles(tables),
        notes=tuple(dict.fromkeys(notes)),
        files=tables.files,
        read_options=replace(options, questions=None),
        timezone=dialects[0].options.timezone,
        layout=next(iter(tables.exports), None),
        priced=any(name.startswith(_PRICE_LAYOUTS) for name in tables.exports)
        or any(_holds_prices(table, dialect) for table, dialect in forecasts),
    )
    if whole and data.forecasts.is_empty():
        raise_if_none_matched(data.counts, notes)
    return data


def apply_where(tables: InputTables, options: ReadOptions, whole: bool) -> FilteredTables:
    """Filter the tables by --where. If they are the `whole` input, some forecast must pass."""
    if not options.where:
        return FilteredTables(tables.forecasts, tables.questions, [], None)
    every, count = tables.forecasts + tables.questions, len(tables.forecasts)
    masks = kept_rows(every, options.where, strict=whole)
    kept = [table.take(np.flatnonzero(keep)) for table, keep in zip(every, masks, strict=True)]
    removed = [table.take(np.flatnonzero(~keep)) for table, keep in zip(every, masks, strict=True)]
    if whole and any(map(len, tables.forecasts)) and not any(map(len, kept[:count])):
        raise UsageError(f"No forecast passes every --where: {listing(options.where)}.")
    ids = [tidy_text(table.cells["question"]) for table in removed[count:]]
    return FilteredTables(
        kept[:count], kept[count:], removed[:count], pl.concat(ids) if ids else None
    )


def parse_tables(
    forecast_tables: Sequence[TableAndDialect],
    question_tables: Sequence[TableAndDialect],
    options: ReadOptions,
    removed_ids: pl.Series | None,
    merge_spellings: bool,
) -> Forecasts:
    """Parse and check every cell, and lay the result out as `Forecasts`.

    Nothing is inferred here and questions are independent, so any set of whole questions can be
    parsed alone. `removed_ids` are the questions that --where took out of the questions tables.
    `merge_spellings` treats names that differ only in case or spacing as one.
    """
    row_status = RowStatus(forecast_tables)
    listings = [table for table, _ in question_tables] if merge_spellings else None
    rows = read_forecasts(row_status, options, listings)
    questions = QuestionData(row_status, rows, question_tables, options)
    if question_tables:
        exclude_unlisted(row_status, rows, questions, removed_ids)
    read_details(row_status, rows)

    questions.check_only(questions_with_forecasts(row_status, rows, questions))
    questions.read()
    exclude_invalid_questions(row_status, rows, questions)

    unanswered = set_aside(row_status, rows, options)
    vectors = assemble(row_status, rows, questions, options)
    fill_and_count(row_status, rows, vectors, unanswered, options)
    reject_untimed(row_status, rows, vectors.leader)

    questions.check_only(questions_with_forecasts(row_status, rows, questions))
    wide = [table for table, _ in forecast_tables if table.headers]
    refused = refused_questions(row_status, rows, unanswered, questions.size)
    read_outcomes(questions, vectors, wide, refused)
    exclude_invalid_questions(row_status, rows, questions)
    check_verdicts(row_status, rows, questions, vectors)

    if not options.skip_invalid:
        raise_if_invalid(questions.row_status, row_status)
    return to_forecasts(row_status, rows, questions, vectors)


def raise_if_none_matched(counts: Counts, notes: Iterable[Note]) -> None:
    """Raise, for an input with no forecast left, if some matched no question."""
    if counts.excluded.get("no_question"):
        unmatched = next(note.message for note in notes if note.code == "no_question")
        raise InputError(f"{unmatched} No forecast is left. Check --col question=COLUMN.")


def _open_files(source: Any, options: ReadOptions) -> tuple[list[File], list[File]]:
    """Return the source's files, and the files that are known to hold questions."""
    files = [file for file in expand(source, "the data", options) if not _lists_exclusions(file)]
    if not files:
        raise InputError("This is the list of rows that tidy left out. Give its whole folder.")
    question_files = []
    if options.questions is not None:
        question_files = expand(options.questions, "the questions", options)
    tidied = [file for file in files if file.is_tidy_questions and len(files) > 1]
    return [file for file in files if file not in tidied], question_files + tidied


def _lists_exclusions(file: File) -> bool:
    """Say whether a file is the list of rows that `tidy` left out, which is no input."""
    return file.stem == "excluded" and file.headers[: len(EXCLUDED_COLUMNS)] == EXCLUDED_COLUMNS


def _others_in_export_folders(
    files: list[File], claimed: set[File], notes: list[Note]
) -> set[File]:
    """Find the files that lie in an export's folder but are no part of it, and note them."""
    folders = {file.name.partition("/")[0] for file in claimed if file.member}
    others = [
        file
        for file in files
        if file.member and file not in claimed and file.name.partition("/")[0] in folders
    ]
    if shown := [file.name for file in others if file.suffix not in (".md", ".txt")]:
        notes.append(
            Note("unread_files", f"No part of the export, and unread: {listing(shown, 5)}.")
        )
    return set(others)


def _with_export_ids(
    tables: list[Table], exports: dict[str, layouts.Export], *, identify: bool
) -> list[Table]:
    """Restate the question ids of plain tables as the exports beside them spell them.

    With `identify`, a table that names no questions first gets ids from its other columns.
    """
    for export in exports.values():
        if identify and export.identify:
            tables = [_identified(table, export.identify) for table in tables]
    for export in exports.values():
        if export.link:
            tables = [_linked(table, export.link) for table in tables]
    return tables


def _identified(table: Table, identify: Callable[[pl.DataFrame], pl.Series | None]) -> Table:
    """Give a table that names no questions the ids of an export's."""
    if "question" in table.columns or (ids := identify(table.own)) is None:
        return table
    columns = {**table.columns, "question": ids.name}
    return replace(table, cells=table.cells.with_columns(question=ids), columns=columns)


def _linked(table: Table, link: Callable[[pl.Series], pl.Series]) -> Table:
    """Map a table's question ids through an export's `link`."""
    return replace(table, cells=table.cells.with_columns(question=link(table.cells["question"])))


def _empty_forecasts(name: str) -> Table:
    """Make a table of forecasts with no rows, for an input that so far has only questions."""
    sheet = Sheet.of(name, pl.DataFrame(schema={"q": pl.String, "p": pl.Float64}))
    return replace(Table.of(sheet, question="q", p="p"), own=pl.DataFrame(), columns={})


def _check_roles(
    forecasts: Sequence[Table], questions: Sequence[Table], options: ReadOptions, unfinished: bool
) -> None:
    """Raise if no table has an outcome, or if --verdict cannot apply to it."""
    waived = unfinished or GivenColumns.of(options).given.get("outcome") == ""
    if not waived and not any("outcome" in table for table in (*forecasts, *questions)):
        table = (questions or forecasts)[0]
        raise InputError(
            f"No column of {table.name} is clearly the outcome. Name it with --col "
            "outcome=COLUMN, work it out as in --col 'outcome=COLUMN > 0', or give a table of "
            "outcomes with --questions FILE. "
            f"The columns are {listing(table.own.columns, 20)}."
        )
    if options.verdict == "correct" and not any("outcome" in table for table in forecasts):
        raise UsageError("--verdict correct needs each verdict in the row of its forecast.")


def _check_market_options(
    forecasts: Sequence[Table], options: ReadOptions, applied: set[str]
) -> None:
    """Raise if a market option was given that no layout applied and no column supports."""
    wanted = {name for name in options.specs() if getattr(options, name) is not None} - applied
    if "stale_days" in wanted:
        raise UsageError(
            "--stale-days is for market folders and replies. For a table, use --max-age."
        )
    for name, role in (("max_spread", "bid"), ("min_liquidity", "liquidity")):
        if name in wanted and not any(role in table for table in forecasts):
            raise UsageError(
                f"{options.flag(name)} needs a {role} column. Name it with --col {role}=COLUMN."
            )


def _day_first(tables: Sequence[TableAndDialect]) -> list[TableAndDialect]:
    """Switch the tables whose order of day and month is unknown to day first."""
    return [
        (table, replace(dialect, day_first=True) if dialect.unsure_date else dialect)
        for table, dialect in tables
    ]


def _check_date_order(month_first: Forecasts, day_first: Forecasts, example: Problem) -> Note:
    """Raise if the order of day and month changes the order of events. Else return a note."""
    if not _order_of_events(month_first).equals(_order_of_events(day_first)):
        raise AmbiguityError(
            "The order of day and month cannot be told, and it matters here.",
            [example],
            DATE_ORDERS,
        )
    text = f"No date tells day from month; the month is taken as first. {example}"
    return Note("date_order", text)


def _order_of_events(data: Forecasts) -> pl.DataFrame:
    """Tabulate what scores depend on among the times.

    For a single forecast that is whether it came late. For updates it is the times themselves.
    """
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


def _count_earlier_exclusions(
    data: Forecasts, filtered: list[Table], exports: Iterable[layouts.Export]
) -> Forecasts:
    """Add the rows that --where or a layout removed before parsing to the counts."""
    excluded = Counter(filtered=sum(_rows_in(table) for table in filtered))
    attachments = dict(data.attachments)
    if filtered:
        listed = [list_excluded(table, "filtered") for table in filtered]
        attachments[EXCLUDED] = stack([*listed, *attachments.values()])
    for export in exports:
        excluded.update(export.excluded)
        attachments |= export.attachments
    counts = data.counts + Counts(excluded.total(), excluded)
    return replace(data, counts=counts, attachments=attachments)


def _rows_in(table: Table) -> int:
    """Count the input rows that a table stands for."""
    return int(table.cells["rows"].fill_null(1).sum()) if "rows" in table else len(table)


def _roles(tables: InputTables) -> dict[str, str]:
    """Name the column that plays each role, or up to four if the tables differ."""
    roles: dict[str, dict[str, None]] = {}
    for table in tables.forecasts + tables.questions:
        for role, column in table.columns.items():
            roles.setdefault(role, {})[column] = None
    return {role: " or ".join(list(columns)[:4]) for role, columns in roles.items()}


def _holds_prices(table: Table, dialect: Dialect) -> bool:
    """Say whether a table's forecasts are quotes, odds or cents."""
    if "bid" in table or dialect.unit not in ("fraction", "percent"):
        return True
    return "p" in table and "¢" in str(table.cells["p"].head(20).to_list())
