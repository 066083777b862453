"""What Metaculus's rules need to know of each question and forecaster, from data of any source."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints
from brierkit.data import Forecasts, Note, plural
from brierkit.engine import BatchScorer, Protocol
from brierkit.engine.groups import find_forecaster
from brierkit.engine.moments import standing
from brierkit.engine.steps import Spans
from brierkit.engine.timing import Clock, Timing, checkpoint, parse_timing, window_clock
from brierkit.engine.windows import NEVER, Windows, microseconds
from brierkit.errors import UsageError, quote
from brierkit.platforms import PlatformOptions, reshape
from brierkit.platforms.metaculus.community import LEAST
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import times

TAIL = 0.05  # the baseline's chance beyond an open bound


@dataclass(frozen=True)
class MetaculusContext:
    """The dates, baselines and pool that Metaculus scores by.

    Each array has an entry for each question, except `bot` and `outsider`, which have one for each
    forecaster. Times are microseconds. The pool is the forecasters who make up the crowd.
    """

    opens: Ints
    planned: Ints  # the scheduled close
    closes: Ints  # the actual close
    spot: Ints
    timed: Flags  # forecasts have times and the question an end, so time can be averaged over
    uniform: Floats  # the baseline's mass at a number's outcome; NaN for other questions
    takes_bots: Flags
    pooled: Flags  # someone in the pool has a forecast
    bot: Flags
    outsider: Flags

    @classmethod
    def of(cls, data: Forecasts, options: PlatformOptions) -> tuple[Self, Forecasts]:
        """Build the context, and widen the data's windows to every moment that can count."""
        windows, earliest = reshape.windows_of(data), reshape.first_forecast_times(data)
        ended = windows.end < NEVER
        closes = np.where(ended, windows.end, windows.horizon + 1)
        planned = np.where(windows.closes == NEVER, closes, windows.closes)
        takes_bots = _flags(
            reshape.find_question_column(data, "include_bots_in_aggregates"), len(closes)
        )
        question, who = (data.forecasts[name].to_numpy() for name in ("question", "forecaster"))
        bot, pooled = np.zeros(len(data.forecasters), np.bool_), np.zeros(len(closes), np.bool_)
        if marked := reshape.find_header(["is_bot"], data.forecast_columns.columns):
            bot[who[_flags(data.forecast_columns[marked], len(who))]] = True
        named = [find_forecaster(data.forecasters, name, "--outsider") for name in options.outsider]
        outsider = data.forecasters.is_in(named).fill_null(False).to_numpy()
        context = cls(
            windows.opens,
            planned,
            closes,
            np.minimum(_spot_times(data, windows, options.spot), closes),
            ended & ("time" in data.forecasts),
            _uniform_mass(data),
            takes_bots,
            pooled,
            bot,
            outsider,
        )
        pooled[question[context.in_pool(question, who)]] = True
        data = reshape.drop_questions(data, planned < windows.opens, "closes_before_opens")
        # A forecast may be withdrawn before the opening, or be made at the very close.
        origin = np.minimum(np.minimum(windows.opens, earliest), closes)
        return context, reshape.with_windows(data, origin, closes + 1)

    def in_pool(self, question: Ints, forecaster: Ints) -> Flags:
        """Flag the pairs of question and forecaster that belong to the pool."""
        if not (self.bot.any() or self.outsider.any()):
            return np.ones(len(question), dtype=np.bool_)
        return ~self.outsider[forecaster] & (~self.bot[forecaster] | self.takes_bots[question])


def timeline(scorer: BatchScorer) -> tuple[Clock, Spans]:
    """Return a batch's continuous clock and everyone's spans on it, even without times."""
    clock = window_clock(Timing("every"), scorer.batch.windows)
    return clock, standing(scorer.batch, Timing("every"), clock)


def as_probabilities(data: Forecasts) -> tuple[Forecasts, list[Note]]:
    """Convert forecasts to the probabilities that the site would score.

    A download's numeric forecast becomes the probability of the bin that the outcome fell in.
    Probabilities from elsewhere are brought within the site's limits, with a note.
    """
    table = data.forecasts
    if (
        slot := reshape.find_question_column(data, "outcome_bin")
    ) is not None and "levels" in table:
        at, levels = slot.cast(pl.Int64).gather(table["question"]), table["levels"].list
        ones = pl.repeat(1.0, len(slot), eager=True)
        data = reshape.as_yes_no(
            data, slot.is_not_null(), levels.get(at + 1) - levels.get(at), ones
        )
    if data.layout == "metaculus":
        return data, []
    columns, moved = {}, 0
    if "p" in table:
        columns["p"] = table["p"].clip(LEAST, 1 - LEAST)
        moved += int((columns["p"] != table["p"]).sum())
    if "values" in table:
        values, chosen = pl.col("values"), (data.questions["kind"] == "options")
        low = table.select(chosen.gather(table["question"]) & (values.list.min() < LEAST - 1e-12))
        if count := int(low.to_series().sum()):
            spare = values.list.eval((pl.element() - LEAST).clip(0))
            free_mass = (1 - LEAST * values.list.len()).clip(0)
            limited = spare / spare.list.sum() * free_mass + LEAST
            kept = pl.when(low.to_series()).then(limited).otherwise(values)
            columns["values"], moved = table.select(kept).to_series(), moved + count
    message = f"Metaculus takes 0.1% to 99.9%, which moves {plural(moved, 'forecast')} inside."
    limited_data = replace(data, forecasts=table.with_columns(**columns))
    return limited_data, [Note("input_limits", message)] if moved else []


def _flags(column: pl.Series | None, size: int) -> Flags:
    """Read a column of yes/no values. A missing column is all false."""
    return np.zeros(size, np.bool_) if column is None else cells.meanings(column, {}) == 1


def _spot_times(data: Forecasts, windows: Windows, when: str | None) -> Ints:
    """Return each question's spot time, or NEVER where it is simply the close.

    It is `when` if given, or else the column `spot_scoring_time`, or else `cp_reveal_time`.
    """
    if when is not None:
        try:
            timing = parse_timing(Protocol(at=when), data.timezone)
        except UsageError as error:
            raise UsageError(str(error).replace("--at", "--spot")) from None
        if timing.picks or "time" not in data.forecasts:
            raise UsageError("--spot needs a moment, such as 24h or 50%, and forecasts with times.")
        return checkpoint(timing, windows)
    own, reveal = (_time_column(data, name) for name in ("spot_scoring_time", "cp_reveal_time"))
    return np.where(own < NEVER, own, np.where(reveal > windows.opens, reveal, NEVER))


def _time_column(data: Forecasts, name: str) -> Ints:
    """Read a column of question times as microseconds, refusing ambiguous dates."""
    if (column := reshape.find_question_column(data, name)) is None:
        return np.full(data.questions.height, NEVER)
    one, other = (times(column, data.timezone, day_first=day) for day in (False, True))
    if (unclear := one.bad | one.values.ne_missing(other.values).to_numpy()).any():
        raise UsageError(
            f"The column {quote(column.name)} holds {quote(column[int(unclear.argmax())])}, which "
            "is not clearly a time. Write it like 2025-01-31 14:00."
        )
    return microseconds(one.values)


def _uniform_mass(data: Forecasts) -> Floats:
    """Return the baseline's probability of the outcome's bin, or NaN if it is not numeric.

    The baseline gives 5% to the tail beyond each open bound, and spreads the rest evenly.
    """
    size, table = data.questions.height, data.forecasts
    if (
        column := reshape.find_question_column(data, "outcome_bin")
    ) is None or "levels" not in table:
        return np.full(size, np.nan)
    slot, bins = column.cast(pl.Float64).to_numpy(), np.full(size, np.nan)
    bins[table["question"]] = table["levels"].list.len().cast(pl.Float64).to_numpy() - 3
    sides = (
        reshape.find_question_column(data, f"open_{side}_bound") for side in ("lower", "upper")
    )
    inside = (1 - TAIL * np.sum([_flags(side, size) for side in sides], axis=0)) / bins
    return np.where((slot == 0) | (slot == bins + 1), TAIL, inside)
