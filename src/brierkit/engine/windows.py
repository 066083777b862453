"""Each question's window of time, in microseconds, and why a question cannot be scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import polars as pl

from brierkit.arrays import Floats, Ints, constant, count_by
from brierkit.data import Forecasts, values_in
from brierkit.runtime import Columns, blocks, in_threads

NEVER = 2**60  # later than any date, with room to add and subtract
DAY = 86_400_000_000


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
        """Select some questions."""
        # Arrays that are one and the same stay so.
        taken = {id(values): values for values in vars(self).values()}
        taken = {key: values[rows] for key, values in taken.items()}
        return type(self)(*(taken[id(values)] for values in vars(self).values()))


def microseconds(times: pl.Series, unknown: int = NEVER) -> Ints:
    """Convert times to microseconds since 1970, with `unknown` for a null."""
    if not times.count():
        return np.full(len(times), unknown)
    ticks = times.cast(pl.Int64)
    return (ticks.fill_null(unknown) if ticks.has_nulls() else ticks).to_numpy()


def option_counts(questions: pl.DataFrame, otherwise: int = 2) -> Ints:
    """Count each question's options, with `otherwise` where it lists none."""
    if values_in(questions["kind"]) <= {"binary"}:
        return constant(otherwise, questions.height)
    # An expression, since taking the column would spell out a list that all questions share.
    counts = questions.select(pl.col("options").list.len().fill_null(otherwise))
    return counts.to_series().to_numpy().astype(np.int64)


def activity(data: Forecasts) -> pl.DataFrame:
    """Count each question's `forecasts` and input `rows`, and find its widest vector.

    The times of the `earliest` and `latest` forecasts are added if some question lacks an opening
    or an end, for which they stand in.
    """
    forecasts, questions = data.forecasts, data.questions
    question, size = forecasts["question"].to_numpy(), questions.height
    parts = blocks(len(question), 4 * size)
    counts = in_threads(lambda rows: count_by(question[rows], size).astype(np.uint32), parts)
    count, width = reduce(np.add, counts), option_counts(questions, 1).astype(np.uint32)
    found: Columns = {"forecasts": count, "rows": count, "width": width}
    if "rows" in forecasts:
        rows = np.bincount(question, forecasts["rows"].fill_null(1), size)
        found["rows"] = rows.astype(np.uint32)
    if "values" in forecasts:
        lengths = forecasts["values"].list.len().fill_null(1).cast(pl.UInt32)
        np.maximum.at(width, question, lengths.to_numpy())
    if "time" in forecasts and questions["opens"].has_nulls():
        found["earliest"] = np.full(size, NEVER)
        np.minimum.at(found["earliest"], question, microseconds(forecasts["time"]))
    if (
        "time" in forecasts
        and (questions["closes"].is_null() & questions["resolves"].is_null()).any()
    ):
        found["latest"] = np.full(size, -NEVER)
        np.maximum.at(found["latest"], question, microseconds(forecasts["time"], -NEVER))
    return pl.DataFrame(found)


def windows(
    questions: pl.DataFrame, active: pl.DataFrame, bare_dates: bool, deadline: int = NEVER
) -> Windows:
    """Work out each question's window from its dates and `activity`, closed by `deadline`.

    Arrays that come out equal are shared, as there may be millions of questions.
    """
    dates, size = [questions[name] for name in ("opens", "closes", "resolves")], questions.height
    if not size or "earliest" in active or any(column.count() for column in dates):
        times = _window_times(dates, active, bare_dates, deadline)
    else:  # with no dates or times at all, every window is like the first
        first = _window_times([column.head(1) for column in dates], active, bare_dates, deadline)
        times = [constant(time, size) for time in first]
    opens, closes, resolves, end, horizon = times
    outcome, weight = questions["outcome"].to_numpy(), questions["weight"].to_numpy()
    return Windows(np.arange(size), opens, closes, resolves, end, horizon, outcome, weight)


def _window_times(
    dates: list[pl.Series], active: pl.DataFrame, bare_dates: bool, deadline: int
) -> list[Ints]:
    """Complete the questions' openings, closes and resolutions, and add their ends and horizons."""
    opens, closes, resolves = map(microseconds, dates)
    if deadline < NEVER:
        closes = np.minimum(closes, deadline)
    end = np.minimum(closes, resolves) if (resolves < NEVER).any() else closes
    if "earliest" in active:
        opens = np.where(opens == NEVER, microseconds(active["earliest"]), opens)
    if (timeless := opens == NEVER).any():  # such a question lasts one moment
        opens = np.where(timeless, np.where(end == NEVER, 0, end - 1), opens)
        closes = np.where(timeless & (closes < NEVER), end, closes)
    horizon = np.maximum(end, opens) if (end < opens).any() else end
    if (endless := end == NEVER).any():
        last = microseconds(active["latest"], -NEVER) if "latest" in active else -NEVER
        if bare_dates:  # a forecast with only a date stands for the rest of that day
            last = last + (DAY - 1)
        horizon = np.where(endless, np.maximum(last, opens + 1), horizon)
    return [opens, closes, resolves, end, horizon]


def exclusions(questions: pl.DataFrame, kinds: tuple[str, ...]) -> Iterator[tuple[str, pl.Series]]:
    """Yield each reason to leave questions out, with those that it marks. The first one counts."""
    status, kind = questions["status"], questions["kind"]
    if values_in(status) != {"resolved"}:
        yield "unresolved", status == "unresolved"
        yield "annulled", status == "annulled"
    present = values_in(kind)
    if not present.issubset(kinds):
        yield "other_kind", ~kind.is_in(kinds)
    if "options" in present:
        unlisted = (pl.col("kind") == "options") & pl.col("options").is_null()
        yield "other_kind", questions.select(unlisted).to_series()
    if questions["closes"].count():
        yield "closes_before_opens", (questions["closes"] < questions["opens"]).fill_null(False)
