"""The whole way from a source to `Forecasts`: find the tables, settle them, and build."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note
from brierkit.errors import InputError, Problem, UsageError, listing
from brierkit.readers.files.sources import expand
from brierkit.readers.filters import kept_rows
from brierkit.readers.found import Found, find_tables
from brierkit.readers.infer.plain import Purpose
from brierkit.readers.offers import read_or_offer
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.build import build
from brierkit.readers.parse.finish import EXCLUDED, listed_rows
from brierkit.readers.parse.ledger import Part
from brierkit.readers.parse.order import oldest_first
from brierkit.readers.parse.settle import DATE_ORDERS, Settled, UnsettledError, settle_files
from brierkit.readers.tables import Table, stack, tidy_text

__all__ = ["Found", "build_found", "find_tables", "read"]

_PRICE_LAYOUTS = ("football", "kalshi", "manifold", "polymarket")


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
    """Read a source in one way. Raise `UnsettledError` if that leaves something in doubt."""
    return build_found(find_tables(source, options, purpose), options)


def build_found(
    found: Found, reading: ReadOptions, settled: Sequence[Settled] | None = None
) -> Forecasts:
    """Filter, settle and build. For a part of a larger input, `settled` says how to read each of
    its tables, forecasts first, and the part may then come to nothing."""
    whole = settled is None
    forecasts, questions, left_out, filtered_ids = apply_where(found, reading, whole)
    if settled is None:
        parts = [
            [part for table in some for part in settle_files(table, reading)]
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
    found: Found, reading: ReadOptions, whole: bool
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


def _holds_prices(table: Table, how: Settled) -> bool:
    if "bid" in table or how.unit not in ("fraction", "percent"):
        return True
    return "p" in table and "¢" in str(table.cells["p"].head(20).to_list())


def _rows_in(table: Table) -> int:
    return int(table.cells["rows"].fill_null(1).sum()) if "rows" in table else len(table)


def _roles(found: Found) -> dict[str, str]:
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
        raise UnsettledError(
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
