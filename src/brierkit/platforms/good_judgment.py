"""Good Judgment Open and other Cultivate Labs sites: the forecast standing as each day ends."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import TIME, Forecasts, Note, plural
from brierkit.engine import BatchScorer
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Overlap
from brierkit.engine.windows import DAY, NEVER, microseconds
from brierkit.platforms import reshape
from brierkit.platforms.scores import (
    Figure,
    Part,
    Request,
    Scores,
    beside_ours,
    part,
    reproduced,
    study_notes,
    sweep,
)
from brierkit.rules import probability

TITLE = "Good Judgment"
ACCEPTS = ("ordinal", "whole_first_day", "first_of_day")
BOARDS = ("sum", "mean", "days")
FIGURES = (
    Figure(
        "score",
        "Brier score",
        "0 to 2",
        "Sums over all options, and averages the whole days on which you had a forecast.",
    ),
    Figure(
        "relative",
        "relative score",
        "summed; 0 is the median",
        "Your daily score less the median, scaled by participation and summed over questions.",
        relative=True,
    ),
)
TOLERANCE = 1e-4  # how many digits the sites keep is unknown
MEAN_RELATIVE = replace(FIGURES[1], title="mean relative score", scale="-2 to 2")


def score(request: Request) -> Scores:
    options, questions = request.options, request.data.questions
    data = _by_day(reshape.dated(request.data, TITLE), options.whole_first_day)
    data = _first_of_day(data) if options.first_of_day else data
    # Knowing the options' order does not make a question an ordered one on the site.
    ordered = (questions["ordered"] & (questions["options"].list.len() > 2)).fill_null(False)
    stated = options.ordinal or "ordered" in data.roles
    prepared = reshape.study_of(data, TITLE, every="1d", scale="0-2")
    cells, counts = sweep(prepared, _cells, ordered.to_numpy() & stated)

    checks, details = reproduced(_checked(cells, request.data))
    notes = [*checks, *study_notes(prepared, "probabilities")]
    if not stated and ordered.any():
        message = (
            f"The options of {plural(int(ordered.sum()), 'question')} are scored as unordered. "
            "If near misses should count, add --ordinal, or an `ordered` column."
        )
        notes.append(Note("unordered", message))
    averaged, relative = options.board == "mean", pl.col("relative")
    unit = "days" if options.board == "days" else "questions"
    weight = pl.col("days") if unit == "days" else pl.col("days").sign()
    chosen = (
        "Each day's first forecast, or else the one standing as it ends"
        if options.first_of_day
        else "The forecast standing as each day ends"
    )
    words = {
        "rule": "Good Judgment's Brier score, from 0 to 2, summed over options, or averaged over "
        f"the splits of ordered ones; lower is better. Scores are averaged over {unit}, and "
        f"relative scores are {'too' if averaged else 'summed'}.",
        "timing": f"{chosen} ({data.timezone}), from one's first to "
        "the last whole day of the question.",
        "reference": "The median of each day's scores, one's own included.",
    }
    totals = {
        **{name: pl.col(name).dot(weight) / weight.sum() for name in ("score", "median")},
        "relative": relative.mean() if averaged else relative.sum(),
        "participation": pl.col("participation").mean(),
        "n": pl.len(),
    }
    headline = FIGURES[0] if not request.ranked else MEAN_RELATIVE if averaged else FIGURES[1]
    return Scores(cells, data.forecasters, counts, notes, words, totals, headline, details=details)


def _checked(cells: pl.DataFrame, data: Forecasts) -> pl.DataFrame:
    if (exported := data.attachments.get("cultivate scores")) is None:
        return pl.DataFrame()
    gap = (pl.col("exported") - pl.col("computed")).abs()
    return beside_ours(exported, cells, data.forecasters, data).with_columns(agree=gap <= TOLERANCE)


def _by_day(data: Forecasts, whole_first_day: bool) -> Forecasts:
    """Times as the local clock shows them, and windows whose grid points end each day."""
    if data.timezone != "UTC":
        local = pl.col(TIME).dt.convert_time_zone(data.timezone).dt.replace_time_zone("UTC")
        forecasts, questions = (t.with_columns(local) for t in (data.forecasts, data.questions))
        data = replace(data, forecasts=forecasts, questions=questions)
    windows = reshape.windows_of(data)
    end = windows.end + 1  # a bare date ends at its last instant, and its day is whole
    if data.layout == "good-judgment":
        # The project's files count days up to the one before a question closed, even past its plan.
        end = np.where(windows.resolves == NEVER, end, microseconds(data.questions["resolves"]))
    first_day = (windows.opens + (DAY - 1) * whole_first_day) // DAY
    return reshape.with_windows(
        data, (first_day + 1) * DAY - 1, np.minimum(end // DAY * DAY, NEVER)
    )


def _first_of_day(data: Forecasts) -> Forecasts:
    """A day's first forecast moves to its last instant, and the others just past that."""
    time, instant = pl.col("time"), pl.duration(microseconds=1)
    day = time.dt.truncate("1d")
    same_day = ("question", "forecaster", day)
    place = time.rank("ordinal").over(same_day).cast(pl.Int64)
    moved = {"time": day + pl.duration(days=1) + instant * (place - 2)}
    if "until" in data.forecasts:
        moved["until"] = pl.when(place == pl.len().over(same_day)).then("until")
    return replace(data, forecasts=data.forecasts.with_columns(**moved))


def _cells(scorer: BatchScorer, ordered: Flags) -> Part:
    batch, spans, clock = scorer.batch, scorer.spans, scorer.moments.clock
    losses = scorer.happened(scorer.losses(spans), spans.question)
    if (in_order := ordered[batch.windows.id][spans.question]).any():
        splits = probability.rps(scorer.predictions(spans))
        ranked = scorer.happened(splits, spans.question) * 2 / (len(splits) - 1)
        losses = np.where(in_order, ranked, losses)
    crowd, days = Crowd(clock, spans, least=1), spans.end - spans.start
    medians = crowd.over_own_spans(crowd.median(losses[None])).total[0]
    tally = scorer.tally((spans, Overlap(days, spans.start, np.stack([losses * days, medians]))))
    (own, median), participation = tally.mean, tally.ticks / clock.ticks[tally.question]
    return part(
        batch,
        spans.forecast,
        tally.question,
        tally.entrant,
        score=own,
        median=median,
        relative=(own - median) * participation,
        participation=participation,
        days=tally.ticks,
    )
