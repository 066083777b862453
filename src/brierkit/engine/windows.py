"""Each question's window of time, in microseconds, and why a question cannot be scored."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from brierkit.arrays import Floats, Ints, association, blocks, count_by, in_threads
from brierkit.data import Forecasts

NEVER = 2**60  # later than any date, with room to add and subtract
DAY = 86_400_000_000
SIGNIFICANT = 0.005  # strict, since several checks run on every result


@dataclass(frozen=True)
class Windows:
    """Parallel arrays with an entry for each question. A time that is unknown is NEVER."""

    id: Ints  # the row of the questions table
    opens: Ints
    closes: Ints
    resolves: Ints
    end: Ints  # forecasts from here on are late
    horizon: Ints  # the end; or, where there is none, the last forecast
    outcome: Floats
    weight: Floats

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def microseconds(times: pl.Series) -> Ints:
    ticks = times.to_physical()
    return (ticks.fill_null(NEVER) if ticks.has_nulls() else ticks).to_numpy()


def option_counts(questions: pl.DataFrame, otherwise: int = 2) -> Ints:
    options = questions["options"]
    if options.null_count() == len(options):
        return np.full(len(options), otherwise)
    return options.list.len().fill_null(otherwise).to_numpy().astype(np.int64)


def activity(data: Forecasts) -> pl.DataFrame:
    """For each question: its forecasts, input rows, earliest and latest times and widest vector."""
    forecasts, size = data.forecasts, data.questions.height
    question = forecasts["question"].to_numpy()
    parts = blocks(len(question), 4 * size)
    count = np.sum(in_threads(lambda rows: count_by(question[rows], size), parts), axis=0)
    rows = count
    width = option_counts(data.questions, 1)
    earliest, latest = np.full(size, NEVER), np.full(size, -NEVER)
    if "rows" in forecasts:
        rows = np.bincount(question, forecasts["rows"].fill_null(1), size).astype(np.int64)
    if "values" in forecasts:
        lengths = forecasts["values"].list.len().fill_null(1).cast(pl.Int64)
        np.maximum.at(width, question, lengths.to_numpy())
    # The times stand in for the ends of a window, and are not needed where both are given.
    if "time" in forecasts and data.questions["opens"].has_nulls():
        np.minimum.at(earliest, question, microseconds(forecasts["time"]))
    if (
        "time" in forecasts
        and (data.questions["closes"].is_null() & data.questions["resolves"].is_null()).any()
    ):
        np.maximum.at(
            latest, question, forecasts["time"].to_physical().fill_null(-NEVER).to_numpy()
        )
    return pl.DataFrame(
        {"forecasts": count, "rows": rows, "width": width, "earliest": earliest, "latest": latest}
    )


def windows(questions: pl.DataFrame, active: pl.DataFrame, bare_dates: bool) -> Windows:
    opens, closes, resolves = (microseconds(questions[c]) for c in ("opens", "closes", "resolves"))
    end = np.minimum(closes, resolves)
    opens = np.where(opens == NEVER, active["earliest"].to_numpy(), opens)
    # A question with no times at all lasts one moment.
    timeless = opens == NEVER
    opens = np.where(timeless, np.where(end == NEVER, 0, end - 1), opens)
    closes = np.where(timeless & (closes < NEVER), end, closes)
    last = active["latest"].to_numpy() + (DAY - 1 if bare_dates else 0)
    horizon = np.where(end == NEVER, np.maximum(last, opens + 1), np.maximum(end, opens))
    outcome, weight = questions["outcome"].to_numpy(), questions["weight"].to_numpy()
    return Windows(np.arange(len(opens)), opens, closes, resolves, end, horizon, outcome, weight)


def telling_runs(windows: Windows, binary: Ints) -> tuple[float, float] | None:
    """The median days that these questions ran when they resolved yes, and no, among those with
    no scheduled close. None unless the two clearly differ."""
    open_ended = binary[((windows.closes == NEVER) & (windows.end < NEVER)).take(binary)]
    days = (windows.end[open_ended] - windows.opens[open_ended]) / DAY
    yes = windows.outcome[open_ended] == 1
    if association(days, yes) >= SIGNIFICANT:
        return None
    return float(np.median(days[yes])), float(np.median(days[~yes]))


def exclusions(kinds: tuple[str, ...]) -> dict[str, pl.Expr]:
    """Why a question is left out whole. The first reason that holds is the one counted."""
    return {
        "unresolved": pl.col("status") == "unresolved",
        "annulled": pl.col("status") == "annulled",
        "other_kind": ~pl.col("kind").is_in(kinds)
        | (pl.col("kind") == "options") & pl.col("options").is_null(),
        "closes_before_opens": (pl.col("closes") < pl.col("opens")).fill_null(False),
    }
