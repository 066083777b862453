"""Figures through time: the running score, and one question's forecasts."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.said import described, stated
from brierkit.analyses.scorecard import Scorecard, on_scale
from brierkit.arrays import Floats, Ints, dense, marked, sum_by, weighted
from brierkit.data import TIME
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Grouping, labelled
from brierkit.engine.windows import DAY, NEVER
from brierkit.errors import UsageError, listing, quote

CALENDAR = (-719_161 * DAY, 2_932_896 * DAY)  # 0001-01-02 and 9999-12-31
MOST_MOMENTS = 200
MOST_NAMED = 6  # forecasters; more are summed up as a crowd


# What the questions' dates are. One with no end is dated by its only, or its last, forecast.
Dating = Literal["ended", "made", "last forecast", "mixed"]


@dataclass(frozen=True)
class RunningFacts:
    """What the dates of a running score are."""

    dating: Dating


def running_score(card: Scorecard) -> Findings:
    """Compute each row's score on the questions ended so far. The last is the scorecard's.

    Without dates `time` is null, and questions come in the order of the input.
    """
    prepared = card.prepared
    own, matched, row = card.cells.own, card.cells.matched, card.rows.code
    question = own["question"].to_numpy()
    order, dated = _ending_order(prepared, question)
    # A point is a row of the scorecard at a moment when one of its questions ended.
    moments, moment = dense(order - order.min(initial=0))
    keys, point = dense(row * len(moments) + moment[question])
    row_at, at = np.divmod(keys, max(len(moments), 1))
    points = pl.DataFrame({"row": row_at, "order": moments[at] + order.min(initial=0)})

    def point_of(question: Ints, row: Ints) -> Ints:
        """Find the point of each cell, given its question and row."""
        wanted, code = dense(row * len(moments) + moment[question])
        return np.searchsorted(keys, wanted)[code]

    def running_mean(cells: pl.DataFrame | None, name: str, point: Ints) -> pl.Series:
        """Average a column of the cells, by weight, up to each point."""
        if cells is None:
            return pl.Series(dtype=pl.Float64).extend_constant(None, len(keys))
        weight = cells["weight"].to_numpy()
        weight = weight / (weight.max(initial=0) or 1)
        total = sum_by(point, weighted(cells[name].to_numpy(), weight), len(keys))
        return (so_far(total) / so_far(sum_by(point, weight, len(keys)))).fill_nan(None)

    def so_far(values: Floats | Ints) -> pl.Series:
        """Accumulate the values of the points within each row."""
        return points.with_columns(x=values).select(pl.col("x").cum_sum().over("row")).to_series()

    matched_point = point
    if matched is not None and matched.height < own.height:
        asked = matched["question"].to_numpy()
        matched_point = point_of(asked, card.rows.of(asked, matched["entrant"].to_numpy()))
    firsts = point_of(*card.rows.questions(question, row, True)) if card.pooled else point
    figures = points.select(
        time=local_time(pl.when(dated).then("order"), prepared),
        n=so_far(np.bincount(firsts, minlength=len(keys))).cast(pl.Int32),
        score=running_mean(own, "score", point),
        matched_score=running_mean(matched, "score", matched_point),
        reference_score=running_mean(matched, "reference", matched_point),
    )
    rows = labelled(card.rows.labels[points["row"]], on_scale(figures, prepared.protocol))
    facts = RunningFacts(_dating(prepared, question))
    return Findings("running_score", rows, prepared.protocol, card.cells.counts, [], facts=facts)


def _dating(prepared: Prepared, scored: Ints) -> Dating:
    """Find whether the scored questions are dated by their ends, or by their forecasts."""
    windows = prepared.windows
    has_end = (np.minimum(windows.resolves, windows.end) < NEVER)[marked(scored, len(windows))]
    if has_end.all() or not prepared.timed:
        return "ended"
    if has_end.any():
        return "mixed"
    return (
        "made" if prepared.pairs == len(has_end) and not prepared.updated_pairs else "last forecast"
    )


def _ending_order(prepared: Prepared, scored: Ints) -> tuple[Ints, bool]:
    """Return when each question ended, and True; or, if dates are lacking, its place and False.

    They are lacking too if one is still to come, as where a question resolved before it was due.
    """
    windows = prepared.windows
    ended = np.where(windows.resolves == NEVER, windows.end, windows.resolves)
    if prepared.timed:
        ended = np.where(ended == NEVER, windows.horizon, ended)
    now = time.time_ns() // 1000
    if prepared.data.unsure_dates is None and (ended[marked(scored, len(windows))] <= now).all():
        return ended, True
    return windows.id, False


def history(prepared: Prepared, question: str) -> Findings:
    """Trace what stood on one resolved question, each time that it changed (or at even steps).

    `said` is as in `calls`. For a crowd it is the median, and `low` to `high` the middle half.
    """
    if not prepared.timed:
        raise UsageError(
            "A question's chart needs to know when each forecast was made, and no column says. "
            "Name one with --col time=COLUMN."
        )
    prepared.data.require_dates()
    questions = prepared.data.questions
    named = [(questions[name] == question).fill_null(False) for name in ("question", "title")]
    found = np.concatenate([np.flatnonzero(each.to_numpy() & prepared.in_play) for each in named])
    parts = [part for part in prepared.map(_standing_forecasts, found[:1]) if part is not None]
    if not parts:
        known = questions["question"].filter(prepared.in_play).to_list()
        raise UsageError(
            f"{quote(question)} is not a resolved question with a forecast made in time. "
            f"Choose from {listing(known)}."
        )
    names = entrant_names(prepared.grouping).gather(parts[0]["entrant"])
    rows = parts[0].select(
        names.alias("forecaster"), local_time(pl.col("time"), prepared), "said", "low", "high"
    )
    about = questions[found[:1]]
    details = {"question": described(about).with_columns(value=about["outcome"])}
    return Findings("history", rows, prepared.protocol, prepared.counts, [], details=details)


def entrant_names(grouping: Grouping) -> pl.Series:
    """Name each entrant, adding its `--by` labels where a forecaster has several series."""
    entrants, name = grouping.entrants, pl.col("name")
    if not entrants["name"].is_duplicated().any():
        return entrants["name"]
    labels = grouping.entrant_labels[entrants["group"]].select(
        pl.concat_str(pl.all().cast(pl.String).fill_null("(blank)"), separator=", ")
    )
    longer = pl.concat_str(name, labels.to_series(), separator=" · ", ignore_nulls=True)
    return entrants.select(pl.when(name.is_duplicated()).then(longer).otherwise(name)).to_series()


def local_time(time: pl.Expr, prepared: Prepared) -> pl.Expr:
    """Convert the engine's times to dates in the user's time zone."""
    # A placeholder such as 9999-12-31 must stay within the years that Python holds, in any zone.
    return time.clip(*CALENDAR).cast(TIME).dt.convert_time_zone(prepared.data.timezone)


def _standing_forecasts(scorer: BatchScorer, wanted: Ints) -> pl.DataFrame | None:
    """Tabulate the quartiles of what stood at each moment, if this batch has the question."""
    batch, windows = scorer.batch, scorer.batch.windows
    asked = np.isin(windows.id, wanted)
    own = np.flatnonzero(asked[batch.question] & scorer.shown[batch.entrant])
    if not len(own):
        return None
    said, entrant, start = stated(scorer, own), batch.entrant[own], batch.time[own]
    stop = np.minimum(batch.stop[own], start + scorer.timing.max_age)
    end = max(windows.horizon[asked][0] - 1, start.max())
    moments = np.unique(np.concatenate([start, stop[stop < end], [end]]))
    if len(moments) > MOST_MOMENTS:
        moments = moments[0] + np.linspace(0, end - moments[0], MOST_MOMENTS).astype(np.int64)
    entrants = np.unique(entrant)
    series: dict[int | None, Ints]
    if len(entrants) > MOST_NAMED:
        series = {None: np.arange(len(own))}
    else:
        series = {who: np.flatnonzero(entrant == who) for who in entrants}
    rows = []
    for who, members in series.items():
        values, starts, stops = said[members], start[members], stop[members]
        for moment in moments:
            standing = values[(starts <= moment) & (moment < stops)]
            quartiles = np.quantile(standing, [0.5, 0.25, 0.75]) if len(standing) else [None] * 3
            rows.append((who, moment, *quartiles))
    figures = dict.fromkeys(["said", "low", "high"], pl.Float64)
    return pl.DataFrame(rows, {"entrant": pl.Int64, "time": pl.Int64, **figures}, orient="row")
