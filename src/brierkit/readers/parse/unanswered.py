"""Refusals and unparsed answers: count them, and under --unanswered uniform fill them in."""

import numpy as np
import polars as pl

from brierkit.arrays import Flags, marked
from brierkit.data.accounts import UnansweredNote
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.dialect import Dialect
from brierkit.readers.parse.questions import BINARY, OPTIONS
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import ForecastRows, RowStatus
from brierkit.readers.tables import Positions, Table


def set_aside(row_status: RowStatus, rows: ForecastRows, options: ReadOptions) -> Positions | None:
    """Leave out the rows of forecasts that were not given, and return each row's forecast.

    A forecast is named by its first row, and the rows of given ones get -1. Where each option has
    a row, a blank is only an option left out, unless all are blank or one cannot be read.
    """
    if rows.unanswered is None:
        return None
    unanswered, first = rows.unanswered, np.arange(len(row_status))
    if "option" in row_status:
        keys = {"question": rows.question, "forecaster": rows.forecaster, **rows.times}
        frame = pl.DataFrame(
            {**keys, "first": first, "missing": unanswered, "bad": row_status.unreadable}
        )
        whole = frame.select(
            pl.col("first").min().over(*keys),
            missing=(pl.col("missing").all() | pl.col("bad").any()).over(*keys),
        )
        first = whole["first"].to_numpy()
        unanswered = whole["missing"].to_numpy()
    # Rows that are still in use wait to be filled. The others are only counted.
    to_fill = options.unanswered == "uniform"
    counted = row_status.live if to_fill else np.ones(len(row_status), bool)
    if options.unanswered is not None:
        row_status.exclude(unanswered | rows.unanswered, "blank")
    return np.where(unanswered & counted, first, -1)


def _fill_with_equal_chances(
    row_status: RowStatus, rows: ForecastRows, vectors: Vectors, forecast: Positions
) -> Flags:
    """Bring back the forecasts that were set aside, with equal chances. Mark the rows filled."""
    kind = vectors.kinds.take(rows.question)
    width = vectors.labels.counts.take(rows.question)
    binary = kind == BINARY
    filled: Flags = (forecast >= 0) & (binary | ((kind == OPTIONS) & (width > 1)))
    row_status.reasons[filled] = 0
    if (filled & binary).any():
        rows.numbers["p"] = np.where(filled & binary, 0.5, rows.numbers.get("p", np.nan))
    if vectors.leader is not None:
        vectors.leader = np.where(filled, forecast, vectors.leader)
    leads = filled & ~binary & (forecast == np.arange(len(row_status)))
    if leads.any():
        equal = Ragged(np.repeat(1 / width[leads], width[leads]), np.where(leads, width, 0))
        vectors.values = interleaved([equal, vectors.values] if vectors.values else [equal])
    return filled


def fill_and_count(
    row_status: RowStatus,
    rows: ForecastRows,
    vectors: Vectors,
    forecast: Positions | None,
    options: ReadOptions,
) -> None:
    """Fill in the forecasts that were set aside, if asked, and note each forecaster's count."""
    if forecast is None:
        return
    scored = options.unanswered == "uniform"
    counted = forecast >= 0
    if scored:
        counted = _fill_with_equal_chances(row_status, rows, vectors, forecast)
    elif options.unanswered is None and "forecaster" not in row_status:
        return  # the count of blank rows says it all
    firsts = marked(forecast[counted], len(row_status))
    counts = np.bincount(rows.forecaster[firsts], minlength=len(rows.names))
    named = {name: int(n) for name, n in zip(rows.names, counts, strict=True) if n}
    if named:
        rows.notes.append(UnansweredNote.of(named, scored))


def refused_questions(
    row_status: RowStatus, rows: ForecastRows, forecast: Positions | None, size: int
) -> Flags:
    """Mark the questions of which an outcome would only say whether a refusal was right.

    Where `p` is the plain chance of yes there are none, and a blank outcome is an open question.
    """
    if forecast is None:
        return np.zeros(size, bool)
    live = row_status.live
    filled = (forecast >= 0) & row_status.per_row(_is_marked)
    return marked(rows.question[live & filled], size) & ~marked(rows.question[live & ~filled], size)


def _is_marked(table: Table, dialect: Dialect) -> bool:
    """Say whether a table's outcomes mark its answers as right or wrong."""
    return dialect.options.verdict == "correct" or bool(table.claim and table.claim.marked)
